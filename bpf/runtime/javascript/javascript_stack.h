/* Adds the current thread's JavaScript frames to its sample. */
#pragma once

#include "bpf/runtime/javascript/v8_walk.h"
#include "bpf/sample/stack_copy.h"

#define V8_RESEND_SHIFT 32 /* a function is described again after 2^32 ns, in case it was lost */

_Static_assert(V8_BLOB_MAX + 2 * V8_TEXT_MAX + sizeof(struct v8_walk) <= BLOB_ROOM, "both fit");

/* It lies at the end of the blob's room, which few samples reach, so that ->sent mostly lasts. */
static __always_inline struct v8_walk *v8_walk(void)
{
	struct sample_message *sample =
		settings.runtimes >> LANGUAGE_JAVASCRIPT & 1 ? sample_room() : NULL;

	return sample ? (void *)(sample + 1) + (most_frame_bytes() - sizeof(struct v8_walk)) : NULL;
}

static __always_inline void *v8_blob_end(struct v8_walk *w, __u64 size)
{
	struct sample_message *sample = sample_room();
	__u64 at = (__u64)w->start + size;

	KEEP(at);
	return sample && at <= most_frame_bytes() - 2 * V8_TEXT_MAX ? (void *)(sample + 1) + at
								    : NULL;
}

static __always_inline bool v8_read(void *into, __u64 size, __u64 address)
{
	return read_memory(into, size, address);
}

static __always_inline __u32 add_javascript_frames(__u64 at, const struct runtime_entry *entry)
{
	struct task_struct *task = CURRENT_TASK;
	struct saved_regs *regs = user_regs(task);
	struct v8_walk *w = v8_walk();
	__u64 top;

	if (!entry || !w || bpf_probe_read_kernel(&w->low, sizeof(w->low), &regs->sp))
		return 0;
	v8_begin(w, (const void *)entry->data, (__u32)free_ring_bytes() / 4);
	w->start = at;
	w->seed = v8_mix(bpf_get_current_pid_tgid(),
			 (__u64)entry->serial << 32 | bpf_ktime_get_ns() >> V8_RESEND_SHIFT);
	top = top_of_stack(task, w->low, BPF_CORE_READ(task, mm, start_stack));
	return v8_scan_stack(w->low, top ?: w->low + settings.stack_size / UNKNOWN_STACK_SHARE);
}
