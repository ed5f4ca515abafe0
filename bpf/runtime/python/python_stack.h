/* Adds the current thread's Python stack to its sample. */
#pragma once

#include "bpf/sample/stack_copy.h"

#include "bpf/runtime/python/python_walk.h"

_Static_assert(sizeof(struct python_walk) <= STACK_STEP, "every room has this much to spare");

/* It lies where the native stack is copied afterwards. */
static __always_inline struct python_walk *python_walk(void)
{
	struct sample_message *sample =
		settings.runtimes >> LANGUAGE_PYTHON & 1 ? sample_room() : NULL;

	return sample ? (void *)(sample + 1) + most_frame_bytes() : NULL;
}

static __always_inline void *copy_end(struct python_walk *w, __u64 size)
{
	struct sample_message *sample = sample_room();
	__u64 at = (__u64)w->start + size;

	KEEP(at);
	return sample && at <= most_frame_bytes() - PYTHON_TABLE_MAX ? (void *)(sample + 1) + at
								     : NULL;
}

/* Adds the copy after @at bytes of frames, and returns its size. It shrinks as the ring fills. */
static __always_inline __u32 add_python_stack(__u64 at, const struct runtime_entry *entry)
{
	struct python_walk *w = python_walk();

	if (!w)
		return 0;
	w->start = at;
	return copy_python_stack(w, thread_pointer(CURRENT_TASK), entry,
				 (__u32)free_ring_bytes() / 4);
}
