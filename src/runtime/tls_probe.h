/* Tells a hook how to find a binary's thread-local variables: see bpf/runtime/thread_locals.h. */
#pragma once

#include "runtime/runtime.h"

/* Its ->size is 0 if the file has none, or gives no way to them. Its ->slot is the file's own. */
struct thread_locals tls_probe__read(const struct elf_file *file);

/* The same for one process. */
static inline struct thread_locals thread_locals__in(struct thread_locals locals,
						     const struct runtime_process *process)
{
	locals.slot -= process->mapped.bias;
	return locals;
}
