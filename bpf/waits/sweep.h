/* The loader's look at the waits that go on. */
#pragma once

#include "bpf/waits/wait_threads.h"

/* The field has had several sizes, and only SMP kernels have it. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* Tells the loader where to read the stack of a wait that has none yet. */
static __always_inline void request_stack(struct seq_file *seq, struct wait_room *room,
					  struct task_struct *task, struct thread_waits *waits,
					  __u64 since)
{
	struct stack_request *request = (void *)room->frames;

	if (waits->requested == since || waits->copied == since)
		return;
	start_wait_sample(&request->sample, task, since);
	request->key = (__u64)task;
	request->since = since;
	request->initial_sp = BPF_CORE_READ(task, mm, start_stack);
	request->environment_end = BPF_CORE_READ(task, mm, env_end);
	request->thread_pointer = thread_pointer(task);
	bpf_probe_read_kernel(&request->regs, sizeof(request->regs), saved_user_regs(task));
	request->sp = stack_pointer(&request->regs);
	if (regs_are_32_bit(&request->regs))
		request->sample.head.flags |= SAMPLE_32_BIT;
	if ((request->sample.head.flags & SAMPLE_UNTRACKED) || !has_user_side(task) ||
	    !regs_are_user(&request->regs) || !bpf_seq_write(seq, request, sizeof(*request)))
		waits->requested = since;
}

static __always_inline void adopt(struct task_struct *task, __u64 now)
{
	struct thread_waits *waits = task->flags & PF_EXITING ? NULL : follow((__u64)task);

	if (!waits || waits->since || is_on_cpu(task))
		return;
	waits->flags = WAIT_BEGAN_EARLIER;
	waits->woken = is_runnable(task) ? now : 0;
	waits->since = now;
}

/* Finds the threads that waited before they were traced, and lists the waits that go on. */
SEC("iter/task")
int waits_sweep(struct bpf_iter__task *ctx)
{
	struct wait_room *room = wait_room(ROOM_OF_SWEEP);
	struct task_struct *task = ctx->task;
	struct seq_file *seq = ctx->meta->seq;
	struct thread_waits *waits;
	struct wait_times *times;
	__u64 now, since, woken;

	if (!task || !room ||
	    !(task->flags & PF_EXITING ? waits_are_sampled((__u64)untyped(task))
				       : should_follow(task)))
		return 0;
	now = bpf_ktime_get_ns();
	waits = waits_of((__u64)task);
	if (!waits) {
		adopt(task, now);
		return 0;
	}
	since = *(volatile __u64 *)&waits->since;
	woken = *(volatile __u64 *)&waits->woken;
	if (!since || is_on_cpu(task) || recorded_part(since, now) < wait_control.sweep_age)
		return 0;
	if (wait_control.sweep == SWEEP_STACKS) {
		request_stack(seq, room, untyped(task), waits, since);
		return 0;
	}
	/* It has reached the age since the stacks were read. */
	if (waits->requested != since && waits->copied != since)
		return 0;
	describe_wait(room, task, waits, since, waits->described != since);
	room->message.sample.head.time = now;
	times = &room->message.times;
	times->flags |= WAIT_UNFINISHED;
	times->blocked.weight = times->blocked.length = recorded_part(since, woken ?: now);
	times->runnable.weight = times->runnable.length = recorded_part(woken ?: now, now);
	/* If the thread has run meanwhile, the frames may be those of another wait. */
	if (*(volatile __u64 *)&waits->since == since &&
	    !bpf_seq_write(seq, &room->message, wait_size(room)))
		waits->described = since;
	return 0;
}
