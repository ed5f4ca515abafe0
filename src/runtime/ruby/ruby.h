/* What Ruby's files share: what a binary says about the CRuby in it, even if it is stripped. */
#pragma once

#include "bpf/runtime/ruby/ruby_layouts.h"
#include "runtime/copied_stack.h"
#include "runtime/eval_loop.h"

struct ruby_binary {
	struct ruby_entry entry; /* with the binary's own addresses */
	struct eval_loop loop; /* rb_vm_exec(), with vm_exec_core() as its handler */
	struct buffer literals; /* .rodata */
	uint64_t literals_at;
};

/* The runtime's operations. */
int ruby_binary__probe(const struct build_files *files, struct runtime_build *build);
void ruby_binary__free(void *binary);

extern const struct copy_format ruby_format;
