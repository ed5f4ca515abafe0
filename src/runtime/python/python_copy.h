/* Copies the Python stack of a thread that is waiting, as the hook would have. */
#pragma once

#include "runtime/runtime.h"

/* The runtime's ->copy_waiting(). */
uint32_t python_copy__append(struct buffer *out, const struct waiting_thread *thread,
			     const struct runtime_entry *entry);
