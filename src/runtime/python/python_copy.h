/* Copies the Python stack of a thread that is waiting, as the hook would have. */
#pragma once

#include "runtime/runtime.h"

/* The runtime's ->copy_waiting(). */
uint32_t python_copy__append(struct buffer *out, uint32_t tid, uint64_t thread_pointer,
			     const struct runtime_entry *entry);
