/*
 * Time off the CPU. A switch only notes times. Whether a wait is sampled is decided when it ends
 * and its length is known, and its user stack, which has not changed since, is copied once the
 * thread runs again. The time and the stack are separate messages, both marked with the wait's
 * start.
 */
#pragma once

#include "bpf/sample/samples.h"
#include "bpf/track/loader.h"

#define EARLY_COPY_PERIODS 16

/* By the task's address, since an exec can change its id. The loader sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct thread_waits);
} thread_waits SEC(".maps");

struct wait_room {
	__u64 pending; /* the task whose ended wait this is, until its stack has been copied */
	__u64 user_sp, woken;
	struct wait_message message;
	__u64 frames[WAIT_FRAMES];
};

enum {
	ROOM_OF_HOOKS,
	ROOM_OF_SWEEP,
	WAIT_ROOMS,
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WAIT_ROOMS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct wait_room));
} wait_rooms SEC(".maps");

static __always_inline struct wait_room *wait_room(__u32 which)
{
	return bpf_map_lookup_elem(&wait_rooms, &which);
}

/* In this file a task is typed, so that its fields are plain loads. This is its bare address. */
static __always_inline __u64 key_of(struct task_struct *task)
{
	return (__u64)task;
}

static __always_inline bool is_runnable(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return !task->__state;
	return !((struct task_struct___5_10 *)task)->state;
}

/* The field has had several sizes, and only SMP kernels have it. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* As is_sampled(), for a task that need not be the current one. */
VERIFIED_ONCE int waits_are_sampled(__u64 address)
{
	struct task_struct *task = (void *)address;
	__u32 tid = tid_of(task);

	if (!tid || !thread_is_traced(pid_of(task), tid))
		return false;
	if (settings.by_cgroup)
		return in_traced_cgroup(task);
	return !settings.by_user || BPF_CORE_READ(task, real_cred, uid.val) == settings.uid;
}

/* Every switch on the machine comes here, so most threads are dismissed without a helper call. */
static __always_inline bool should_follow(struct task_struct *task)
{
	if (!shared.pid_level && !thread_is_traced(task->tgid, task->pid))
		return false;
	return waits_are_sampled((__u64)untyped(task));
}

/*
 * A random phase makes the sum right for threads that wait less than a period in all their lives.
 */
static __always_inline struct thread_waits *follow(__u64 key)
{
	struct thread_waits waits = {
		.blocked_phase = bpf_get_prandom_u32() % settings.wait_period,
		.runnable_phase = bpf_get_prandom_u32() % settings.wait_period,
	};

	bpf_map_update_elem(&thread_waits, &key, &waits, BPF_NOEXIST);
	return bpf_map_lookup_elem(&thread_waits, &key);
}

static __always_inline __u64 user_register(struct task_struct *task, __u64 offset)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), saved_user_regs(task) + offset);
	return value;
}

#define USER_REGISTER(task, name) user_register(task, __builtin_offsetof(struct saved_regs, name))

static __always_inline bool is_in_call(struct task_struct *task)
{
	return (int)user_register(task, __builtin_offsetof(struct call_regs, CALL_NUMBER)) >= 0;
}

/* Whether a hook is sure to run in @task after this wait, before its user stack changes. */
static __always_inline bool resumes_in_hook(struct task_struct *task, bool blocked)
{
	return !shared.resumes_at_return || (blocked && is_in_call(task));
}

static __always_inline void start_wait_sample(struct sample_message *sample,
					      struct task_struct *task, __u64 since)
{
	*sample = (struct sample_message){.event = settings.wait_event, .period = since};
	start_message(&sample->head, MESSAGE_SAMPLE, pid_of(task), tid_of(task));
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

/* All but the times. @task is off the CPU. Without @frames, the loader has them already. */
static __always_inline void describe_wait(struct wait_room *room, struct task_struct *task,
					  __u64 since, bool frames)
{
	struct sample_message *sample = &room->message.sample;
	struct task_struct *bare = untyped(task);
	long size = frames ? bpf_get_task_stack(task, room->frames, sizeof(room->frames), 0) : 0;

	start_wait_sample(sample, bare, since);
	sample->head.flags = SAMPLE_WAIT;
	if (settings.sample_cgroups)
		sample->cgroup = BPF_CORE_READ(bare, cgroups, dfl_cgrp, kn, id);
	room->message.times.user_ip = has_user_side(bare) ? USER_REGISTER(bare, ip) : 0;
	room->user_sp = USER_REGISTER(bare, sp);
	sample->ip = size > 0 ? room->frames[0] : room->message.times.user_ip;
	if (size > 0 && settings.kernel_depth)
		sample->kernel_depth = size / sizeof(__u64);
}

static __always_inline __u64 wait_size(const struct wait_room *room)
{
	return sizeof(room->message) +
	       (room->message.sample.kernel_depth & WAIT_FRAMES) * sizeof(__u64);
}

static __always_inline void send_wait(struct wait_room *room)
{
	struct message *head = &room->message.sample.head;

	head->time = bpf_ktime_get_ns();
	room->message.times.woken_ago = head->time - room->woken;
	if (output(sample_ring(), &room->message, wait_size(room), settings.sample_wakeup))
		__sync_fetch_and_add(&shared.lost_samples, 1);
}

/* Runs in the task that was switched in last, at the first chance. */
static __always_inline void finish_pending(void *ctx)
{
	struct wait_room *room = wait_room(ROOM_OF_HOOKS);
	struct task_struct *task;

	if (!room || !room->pending)
		return;
	task = CURRENT_TASK;
	/* Not so after an exec, or a stop for a signal, which follows the return of a call. */
	if (room->pending == (__u64)task && USER_REGISTER(task, sp) == room->user_sp &&
	    USER_REGISTER(task, ip) == room->message.times.user_ip)
		send_wait_stack(ctx, room->message.sample.period);
	else
		room->message.times.user_ip = 0;
	room->pending = 0;
	if (BPF_CORE_READ(task, flags) & PF_EXITING)
		room->message.sample.head.flags |= SAMPLE_EXITING;
	send_wait(room);
}

/*
 * A time of a period or more counts as it is. Shorter ones are added up, and the one that completes
 * a period stands for that period, so each is picked in proportion to its length.
 */
static __always_inline __u64 weigh(__u32 *phase, __u64 length)
{
	if (length >= settings.wait_period)
		return length;
	*phase += length;
	if (*phase < settings.wait_period)
		return 0;
	*phase -= settings.wait_period;
	return settings.wait_period;
}

/* The part of the time from @from to @to that lies within the recording. */
static __always_inline __u64 recorded_part(__u64 from, __u64 to)
{
	if (from < shared.samples_from)
		from = shared.samples_from;
	return to > from ? to - from : 0;
}

/*
 * Whether to copy the stack as a wait begins. That is the only chance where no hook follows the
 * wait, and for the script frames of one that lasts: then a thread gets one copy a period, and may
 * take some ahead. Otherwise a rare one spares the loader the reading of most long waits.
 */
static __always_inline bool take_early_copy(struct thread_waits *waits, __u64 now, bool blocked)
{
	__u64 period = settings.wait_period, paid = waits->copies_until;

	if (paid > now + 2 * EARLY_COPY_PERIODS * period)
		return false;
	if (!(blocked && settings.runtimes) && resumes_in_hook(CURRENT_TASK, blocked)) {
		if (!blocked || paid > now)
			return false;
		period *= EARLY_COPY_PERIODS;
	}
	waits->copies_until = (paid > now ? paid : now) + period;
	return true;
}

static __always_inline void begin_wait(void *ctx, struct task_struct *task, bool blocked,
				       __u64 *now)
{
	__u64 key = key_of(task);
	struct thread_waits *waits = bpf_map_lookup_elem(&thread_waits, &key);

	if (task->flags & PF_EXITING) {
		if (waits)
			bpf_map_delete_elem(&thread_waits, &key);
		return;
	}
	if (!waits && should_follow(task) && !(waits = follow(key)))
		__sync_fetch_and_add(&shared.lost_samples, 1);
	if (!waits)
		return;
	*now = bpf_ktime_get_ns();
	waits->woken = blocked ? 0 : *now;
	waits->since = *now;
	if (take_early_copy(waits, *now, blocked) && *now >= shared.samples_from &&
	    waits_are_sampled((__u64)CURRENT_TASK) && send_wait_stack(ctx, *now))
		waits->copied = *now;
}

static __always_inline void end_wait(struct task_struct *task, __u64 now)
{
	__u64 key = key_of(task), since, woken, blocked, runnable;
	struct thread_waits *waits = bpf_map_lookup_elem(&thread_waits, &key);
	struct task_struct *bare;
	struct wait_room *room;

	if (!waits || !waits->since)
		return;
	now = now ?: bpf_ktime_get_ns();
	since = waits->since;
	woken = waits->woken ?: now;
	waits->since = 0;
	blocked = weigh(&waits->blocked_phase, recorded_part(since, woken));
	runnable = weigh(&waits->runnable_phase, recorded_part(woken, now));
	if (!blocked && !runnable)
		return;
	bare = untyped(task);
	room = wait_room(ROOM_OF_HOOKS);
	if (!room || !waits_are_sampled((__u64)bare))
		return;
	describe_wait(room, task, since, true);
	room->message.times.blocked = blocked;
	room->message.times.runnable = runnable;
	room->woken = woken;
	if (waits->copied != since && room->message.times.user_ip &&
	    resumes_in_hook(bare, woken != since))
		room->pending = (__u64)bare;
	else
		send_wait(room);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	bool preempted = ctx[0];
	__u64 now = 0;

	finish_pending(ctx);
	if (!shared.follows_waits)
		return 0;
	if (prev->pid)
		begin_wait(ctx, prev, !preempted && !is_runnable(prev), &now);
	if (next->pid)
		end_wait(next, now);
	return 0;
}

/* At sched_exit_tp, or before Linux 6.16 at sys_exit. */
SEC("raw_tp")
int on_resume(void *ctx)
{
	finish_pending(ctx);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 key = ctx->args[0];
	struct thread_waits *waits = bpf_map_lookup_elem(&thread_waits, &key);

	if (waits && !waits->woken)
		waits->woken = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp/sched_wakeup_new")
int on_first_wakeup(struct bpf_raw_tracepoint_args *ctx)
{
	__u64 key = ctx->args[0];
	struct thread_waits *waits;

	/* A sweep may have added an earlier task at this address just as that was exiting. */
	bpf_map_delete_elem(&thread_waits, &key);
	waits = shared.follows_waits && waits_are_sampled(key) ? follow(key) : NULL;
	if (waits)
		waits->since = waits->woken = bpf_ktime_get_ns();
	return 0;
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
	request->initial_sp = BPF_CORE_READ(task, mm, start_stack);
	request->environment_end = BPF_CORE_READ(task, mm, env_end);
	request->thread_pointer = thread_pointer(task);
	bpf_probe_read_kernel(&request->regs, sizeof(request->regs), saved_user_regs(task));
	request->sp = stack_pointer(&request->regs);
	if (regs_are_32_bit(&request->regs))
		request->sample.head.flags = SAMPLE_32_BIT;
	if (!has_user_side(task) || !regs_are_user(&request->regs) ||
	    !bpf_seq_write(seq, request, sizeof(*request)))
		waits->requested = since;
}

/* Finds the threads that waited before they were traced, and lists the waits that go on. */
SEC("iter/task")
int sweep_waits(struct bpf_iter__task *ctx)
{
	struct wait_room *room = wait_room(ROOM_OF_SWEEP);
	struct task_struct *task = ctx->task;
	struct seq_file *seq = ctx->meta->seq;
	__u64 key, now, since, woken;
	struct thread_waits *waits;

	if (!task || !room || (task->flags & PF_EXITING) || is_on_cpu(task) || !should_follow(task))
		return 0;
	key = key_of(task);
	now = bpf_ktime_get_ns();
	waits = bpf_map_lookup_elem(&thread_waits, &key);
	if (!waits) {
		waits = follow(key);
		if (waits && !waits->since && !is_on_cpu(task)) {
			waits->woken = is_runnable(task) ? now : 0;
			waits->since = now;
		}
		return 0;
	}
	since = *(volatile __u64 *)&waits->since;
	woken = *(volatile __u64 *)&waits->woken ?: now;
	if (!since || recorded_part(since, now) < shared.sweep_age)
		return 0;
	if (shared.sweep == SWEEP_STACKS) {
		request_stack(seq, room, untyped(task), waits, since);
		return 0;
	}
	/* It has reached the age since the stacks were read. */
	if (waits->requested != since && waits->copied != since)
		return 0;
	describe_wait(room, task, since, waits->described != since);
	room->message.sample.head.time = now;
	room->message.times.blocked = recorded_part(since, woken);
	room->message.times.runnable = recorded_part(woken, now);
	room->message.times.woken_ago = now > woken ? now - woken : 0;
	/* If the thread has run meanwhile, the frames may be those of another wait. */
	if (*(volatile __u64 *)&waits->since == since &&
	    !bpf_seq_write(seq, &room->message, wait_size(room)))
		waits->described = since;
	return 0;
}
