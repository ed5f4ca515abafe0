/* The end of a wait's blocked phase. It is sampled here, in the waker, whose stack is now or never.
 */
#pragma once

#include "bpf/waits/interrupts.h"

/* Those of this program and of the kernel's call to it. */
#define HOOK_FRAMES 2

#ifdef __TARGET_ARCH_x86
#define TIF_SIGPENDING 0x4
#else
#define TIF_SIGPENDING 0x1
#endif

/* A waker outside the targets gives no user stack, and a name only if we can see it or it is the
 * kernel's. */
static __always_inline bool send_wakeup(void *ctx, struct task_struct *woken, __u64 since)
{
	struct wait_room *room = wait_room(ROOM_OF_HOOKS);
	struct sample_message *sample = sample_room();
	struct task_struct *task = CURRENT_TASK;
	struct wakeup *wakeup;
	__u64 *frames, size;

	if (!sample || !room || room->copying)
		return false;
	wakeup = (void *)(sample + 1);
	frames = (void *)(wakeup + 1);
	start_wait_sample(sample, task, since);
	sample->event = wait_control.wakeup_event;
	sample->period = 1;
	sample->detail_words = sizeof(*wakeup) / sizeof(__u64);
	*wakeup = (struct wakeup){.woken_tid = tid_of(woken),
				  .traced = waits_are_sampled((__u64)task)};
	if (sample->head.tid || (BPF_CORE_READ(task, flags) & PF_KTHREAD))
		bpf_get_current_comm(wakeup->comm, sizeof(wakeup->comm));
	size = add_frames(ctx, frames, settings.kernel_depth ?: 1, HOOK_FRAMES);
	sample->ip = size ? frames[0] : 0;
	size = settings.kernel_depth ? size : 0;
	sample->kernel_depth = size / sizeof(__u64);
	if (!wakeup->traced)
		sample->head.flags = SAMPLE_UNTRACKED;
	else if (settings.sample_cgroups)
		sample->cgroup = bpf_get_current_cgroup_id();
	if (!sample->head.flags)
		add_user_side(ctx, sample, sizeof(*wakeup) + size);
	return send_sample();
}

SEC("raw_tp/sched_waking")
int waits_on_waking(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = (void *)ctx->args[0];
	struct thread_waits *waits = waits_of((__u64)task);
	__u64 now, since, length;
	enum waker waker;

	if (!waits || waits->woken || !(since = waits->since))
		return 0;
	waits->woken = now = bpf_ktime_get_ns();
	length = recorded_part(since, now);
	/* A signal is not what a lock with a timeout was waiting for. */
	if ((waits->flags & WAIT_RETRY) &&
	    (BPF_CORE_READ(task, thread_info.flags) & TIF_SIGPENDING))
		waits->flags &= ~WAIT_RETRY;
	if (length < wait_control.period && !(waits->flags & WAIT_RETRY)) {
		waits->weight = weigh(&waits->blocked_phase, length);
		if (waits->weight && (waits->weight = thin_to_rate(waits->weight, now)))
			spend(&wait_control.stacks, now, 1);
		return 0;
	}
	if (!waits_are_sampled((__u64)task))
		return 0;
	waker = current_waker(ctx, task, now);
	/* The last retry tells who ended all the timeouts before it, however short it is. */
	waits->must_keep = waits->described == since ||
			   ((waits->flags & WAIT_RETRY) && waker != WAKER_TIMER) ||
			   is_rare(length, now);
	waits->weight =
		waits->must_keep ? length : thin_to_rate(weigh(&waits->blocked_phase, length), now);
	if (!waits->weight)
		return 0;
	spend(&wait_control.stacks, now, 1 + (waker == WAKER_THREAD));
	if (waker == WAKER_TIMER && waits->weight == length)
		waits->timeout_place = (__u32)user_place((__u64)task);
	if (waker == WAKER_THREAD &&
	    !((waits->must_keep || !ring_doublings()) && send_wakeup(ctx, task, since)))
		waker = WAKER_UNKNOWN;
	waits->flags |= waker << WAIT_WAKER_SHIFT;
	return 0;
}

SEC("raw_tp/sched_wakeup_new")
int waits_on_first_wakeup(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 key = ctx->args[0];
	struct thread_waits *waits;

	/* A sweep may have added an earlier task at this address just as that was exiting. */
	bpf_map_delete_elem(&waits_threads, &key);
	waits = wait_control.following && waits_are_sampled(key) ? follow(key) : NULL;
	if (waits)
		waits->since = waits->woken = bpf_ktime_get_ns();
	return 0;
}
