/* Finds a thread's block of one binary's thread-local variables, as the binary's own code does. */
#pragma once

#include "bpf/runtime/user_memory.h"

/* A static block lies nearer than this to the thread pointer, and no pointer is so small. */
#define STATIC_TLS_MAX (1 << 22)

/* Returns where the block starts. The result may be nonsense until the binary has been relocated.
 */
static __always_inline __u64 find_thread_locals(const struct thread_locals *locals,
						__u64 thread_pointer)
{
	__u64 value = locals->kind == TLS_FIXED ? 0 : read_word(locals->slot);
	__u64 vector;

	if (locals->kind == TLS_DESCRIPTOR && value + STATIC_TLS_MAX >= 2ULL * STATIC_TLS_MAX)
		value = read_word(value);
	else if (locals->kind != TLS_MODULE)
		return thread_pointer + value + locals->offset;
	vector = read_word(thread_pointer + locals->vector_at);
	return read_word(vector + value * locals->vector_step);
}
