/*
 * Time off the CPU. A switch only notes times. Whether a wait is sampled is decided when it ends
 * and its length is known, and its user stack, which has not changed since, is copied once the
 * thread runs again. The time and the stack are separate messages, both marked with the wait's
 * start. The names of all programs and maps for waits begin with "waits_".
 */
#pragma once

#include "bpf/waits/sweep.h"
#include "bpf/waits/wakeups.h"

#define EARLY_COPY_PERIODS 16
/* What a copy at the start of a wait costs, in stacks, if it is needed and if it only helps. */
#define NEEDED_COPY_COST 2
#define HELPFUL_COPY_COST 16
/* The most time on the CPU between a timeout and its retry. */
#define RETRY_NS 500000

/* Whether a hook is sure to run in @task after this wait, before its user stack changes. */
static __always_inline bool resumes_in_hook(struct task_struct *task, bool blocked)
{
	return !wait_control.resumes_at_return || (blocked && is_in_call(task));
}

/* Sends the current task's user side, as that of the wait that began at @since. */
static __always_inline bool send_wait_stack(void *ctx, __u64 since)
{
	struct sample_message *sample = sample_room();

	if (!sample || !(settings.user_depth || settings.stack_size))
		return false;
	start_wait_sample(sample, CURRENT_TASK, since);
	add_user_side(ctx, sample, 0);
	return (sample->user_depth || sample->regs_size) && send_sample();
}

static __always_inline void send_wait(struct wait_room *room)
{
	room->message.sample.head.time = bpf_ktime_get_ns();
	if (output(sample_ring(), &room->message, wait_size(room), settings.sample_wakeup))
		__sync_fetch_and_add(&shared.lost_samples, 1);
}

/* Runs in the task that was switched in last, at the first chance. */
static __always_inline void finish_pending(void *ctx, struct wait_room *room)
{
	struct task_struct *task;

	if (!room->pending)
		return;
	task = CURRENT_TASK;
	room->copying = true;
	/* Not so after an exec, or a stop for a signal, which follows the return of a call. */
	if (room->pending == (__u64)task && USER_REGISTER(task, sp) == room->user_sp &&
	    USER_REGISTER(task, ip) == room->message.times.user_ip)
		send_wait_stack(ctx, room->message.sample.peer);
	else
		room->message.times.user_ip = 0;
	room->pending = room->copying = 0;
	if (BPF_CORE_READ(task, flags) & PF_EXITING)
		room->message.sample.head.flags |= SAMPLE_UNTRACKED;
	send_wait(room);
}

/*
 * Whether to copy the stack as a wait begins. That is the only chance where no hook follows the
 * wait: then a thread gets one copy a period, and may take some ahead. Otherwise a rare one spares
 * the loader the reading of most long waits.
 */
static __always_inline bool take_early_copy(struct thread_waits *waits, __u64 now, bool blocked)
{
	__u64 period = wait_control.period, paid = waits->copies_until;
	__u64 cost = NEEDED_COPY_COST, burst = BURST_NS;

	if (paid > now + 2 * EARLY_COPY_PERIODS * period)
		return false;
	if (resumes_in_hook(CURRENT_TASK, blocked)) {
		if (!blocked || paid > now)
			return false;
		period *= EARLY_COPY_PERIODS;
		cost = HELPFUL_COPY_COST;
		burst /= 2;
	}
	waits->copies_until = (paid > now ? paid : now) + period;
	if (debt_of(&wait_control.early_copies, now) > burst || ring_doublings())
		return false;
	spend(&wait_control.early_copies, now, cost);
	return true;
}

static __always_inline bool is_retry(struct thread_waits *waits, __u64 now)
{
	__u64 place = waits->timeout_place;

	waits->timeout_place = 0;
	return place && now - waits->resumed < RETRY_NS &&
	       (__u32)user_place((__u64)CURRENT_TASK) == place;
}

static __always_inline void begin_wait(void *ctx, struct task_struct *task, bool blocked,
				       __u64 *now)
{
	__u64 key = (__u64)task;
	struct thread_waits *waits = waits_of(key);
	bool exiting = task->flags & PF_EXITING;

	if (exiting && waits && state_of(task) == TASK_DEAD) {
		bpf_map_delete_elem(&waits_threads, &key);
		return;
	}
	if (!waits && !exiting && should_follow(task) && !(waits = follow(key)))
		__sync_fetch_and_add(&shared.lost_samples, 1);
	if (!waits)
		return;
	*now = bpf_ktime_get_ns();
	waits->weight = waits->must_keep = 0;
	waits->flags = blocked && is_retry(waits, *now) ? WAIT_RETRY : 0;
	waits->woken = blocked ? 0 : *now;
	waits->since = *now;
	if (!exiting && take_early_copy(waits, *now, blocked) && *now >= shared.samples_from &&
	    waits_are_sampled((__u64)CURRENT_TASK) && send_wait_stack(ctx, *now))
		waits->copied = *now;
}

/* The last choices about a wait that has ended. Returns whether either phase is sampled. */
static __always_inline bool choose_phases(struct thread_waits *waits, __u64 since, __u64 now,
					  struct wait_phase *blocked, struct wait_phase *runnable)
{
	__u64 woken = waits->woken ?: now, doublings;
	bool rare;

	blocked->length = recorded_part(since, woken);
	runnable->length = recorded_part(woken, now);
	/* A sweep has written its start, which counts in full. */
	if (waits->described == since) {
		blocked->weight = blocked->length;
		runnable->weight = runnable->length;
		return true;
	}
	/* Without ->woken, its waker was missed, or came while it was still leaving the CPU. */
	blocked->weight =
		waits->woken ? waits->weight : weigh(&waits->blocked_phase, blocked->length);
	runnable->weight = weigh(&waits->runnable_phase, runnable->length);
	if (!blocked->weight && !runnable->weight)
		return false;
	doublings = ring_doublings();
	blocked->weight = thin_to_ring(blocked->weight, doublings, waits->must_keep);
	/* The two phases share one stack. */
	if (blocked->weight)
		return true;
	rare = is_rare(runnable->length, now);
	runnable->weight = thin_to_ring(
		rare ? runnable->weight : thin_to_rate(runnable->weight, now), doublings, rare);
	if (runnable->weight)
		spend(&wait_control.stacks, now, 1);
	return runnable->weight;
}

/* Unless it is @switched in just now, @task is the current one, and has no kernel frames to give.
 */
static __noinline void end_wait(struct wait_room *room, struct task_struct *task, __u64 now,
				bool switched)
{
	struct thread_waits *waits = waits_of((__u64)task);
	struct wait_phase blocked, runnable;
	struct task_struct *bare;
	__u64 since;
	bool swept;

	if (!waits || !(since = waits->since))
		return;
	waits->resumed = now = now ?: bpf_ktime_get_ns();
	waits->since = 0;
	if (!choose_phases(waits, since, now, &blocked, &runnable))
		return;
	bare = untyped(task);
	if (!waits_are_sampled((__u64)bare))
		return;
	/* It may have been a timeout. */
	if (!waits->woken && blocked.weight == blocked.length)
		waits->timeout_place = (__u32)user_place((__u64)bare);
	swept = waits->described == since;
	describe_wait(room, task, waits, since, switched && !swept);
	room->message.times.blocked = blocked;
	room->message.times.runnable = runnable;
	/* When room is short, the stack that a sweep has read must do. */
	if (waits->copied != since && room->message.times.user_ip && !(swept && ring_doublings()) &&
	    resumes_in_hook(bare, waits->woken != since))
		room->pending = (__u64)bare;
	else
		send_wait(room);
}

/* At sched_exit_tp, or before Linux 6.16 at sys_exit. */
SEC("raw_tp")
int waits_on_resume(void *ctx)
{
	struct wait_room *room = wait_room(ROOM_OF_HOOKS);

	if (!room)
		return 0;
	/* If the kernel skipped the hook on this switch, it is not too late to end the wait here.
	 */
	if (!wait_control.resumes_at_return && wait_control.following &&
	    room->current != bpf_get_current_task()) {
		room->current = bpf_get_current_task();
		end_wait(room, CURRENT_TASK, 0, false);
	}
	finish_pending(ctx, room);
	return 0;
}

SEC("tp_btf/sched_switch")
int waits_on_switch(__u64 *ctx)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	struct wait_room *room = wait_room(ROOM_OF_HOOKS);
	bool preempted = ctx[0];
	__u64 now = 0;

	if (!room)
		return 0;
	finish_pending(ctx, room);
	if (!wait_control.following)
		return 0;
	if (prev->pid)
		begin_wait(ctx, prev, !preempted && !is_runnable(prev), &now);
	room->current = (__u64)next;
	if (next->pid)
		end_wait(room, next, now, true);
	return 0;
}
