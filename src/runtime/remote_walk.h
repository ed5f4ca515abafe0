/* Runs a hook's walk in the recorder, for a thread that is waiting. */
#pragma once

#include "bpf/runtime/frame_copy.h"
#include "runtime/runtime.h"

static _Thread_local struct {
	void *state;
	char *bytes;
} remote_walk;

static __always_inline void *walk_state(enum language language)
{
	return remote_walk.state;
}

static __always_inline void *copy_at(const struct frame_copy *copy, __u64 size)
{
	return size <= COPY_ROOM ? remote_walk.bytes + size : NULL;
}

/* Defines KEY_copy_waiting(), the runtime's ->copy_waiting(). */
#define DEFINE_COPY_WAITING(key)                                                         \
	static inline uint32_t key##_copy_waiting(struct buffer *out,                    \
						  const struct waiting_thread *thread,   \
						  const struct runtime_entry *entry)     \
	{                                                                                \
		struct key##_walk walk = {.copy.room = COPY_ROOM};                       \
		uint32_t size = 0;                                                       \
                                                                                         \
		walked_thread = thread->tid;                                             \
		remote_walk.state = &walk;                                               \
		remote_walk.bytes = buffer__reserve(out, BLOB_ROOM);                     \
		if (remote_walk.bytes)                                                   \
			size = copy_##key##_stack(&walk, thread->thread_pointer, entry); \
		remote_walk.state = NULL;                                                \
		out->size += size;                                                       \
		return size;                                                             \
	}
