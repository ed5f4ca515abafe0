/*
 * Samples of the heap. The preloaded library picks them, and signals with a system call. Here an
 * allocation gets its stack. The names of all programs for the heap begin with "heap_".
 */
#pragma once

#include "bpf/heap/heap_messages.h"
#include "bpf/sample/samples.h"

struct heap_control heap_control;

static __always_inline __u64 saved_register(const __u64 *place)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), place);
	return value;
}

#ifdef __TARGET_ARCH_x86
#define NR_MUNMAP 11
#define ARGUMENT(regs, x86, arm64) saved_register(&(regs)->x86)
#else
#define NR_MUNMAP 215
#define ARGUMENT(regs, x86, arm64) saved_register(&(regs)->x[arm64])
#endif

SEC("raw_tp/sys_enter")
int heap_on_call(struct bpf_raw_tracepoint_args *ctx)
{
	const struct saved_regs *regs = (void *)ctx->args[0];
	struct sample_message *sample;
	struct heap_signal *signal;
	struct task_struct *task;
	__u64 first, last;
	__u32 pid, tid;

	if (ctx->args[1] != NR_MUNMAP)
		return 0;
	first = ARGUMENT(regs, di, 0);
	if ((first & HEAP_SIGNAL_MASK) != HEAP_SIGNAL || !heap_control.following || is_delayed())
		return 0;
	task = CURRENT_TASK;
	pid = pid_of(task);
	tid = tid_of(task);
	sample = sample_room();
	if (!sample || !space_is_traced(pid))
		return 0;
	signal = (void *)(sample + 1);
	last = ARGUMENT(regs, r9, 5);
	*signal = (struct heap_signal){.size = ARGUMENT(regs, r10, 3),
				       .distance = last,
				       .serial = last >> 32,
				       .action = first & 0xff,
				       .thinning = first >> 8 & 0xff};
	*sample = (struct sample_message){.peer = ARGUMENT(regs, dx, 2),
					  .event = heap_control.freed_event,
					  .detail_words = sizeof(*signal) / sizeof(__u64)};
	start_message(&sample->head, MESSAGE_SAMPLE, pid, tid);
	/* Any thread may release a block, also one that is not sampled. */
	if ((first & 0xff) >= HEAP_FREE) {
		sample->head.flags = SAMPLE_UNTRACKED;
		if (!send_sample() && (first & 0xff) != HEAP_EXITING)
			heap_control.last_lost_release = sample->head.time;
		return 0;
	}
	if (!is_sampled(task, pid, tid))
		return 0;
	/* The rest is kept for releases. */
	if ((__u32)free_ring_bytes() < settings.sample_ring_size / 2) {
		__sync_fetch_and_add(&shared.lost_samples, 1);
		return 0;
	}
	sample->event = heap_control.allocated_event;
	sample->ip = (ARGUMENT(regs, r8, 4) - 1) & (SPACE_END - 1);
	sample->cgroup = settings.sample_cgroups ? bpf_get_current_cgroup_id() : 0;
	add_user_side(ctx, sample, sizeof(*signal));
	send_sample();
	return 0;
}
