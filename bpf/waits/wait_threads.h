/* The threads whose waits are followed, and the messages about one wait. */
#pragma once

#include "bpf/sample/samples.h"
#include "bpf/track/loader.h"
#include "bpf/waits/wait_budget.h"

#define TASK_DEAD 0x80
#define TASK_WAKING 0x200

/* By the task's address, since an exec can change its id. The loader sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct thread_waits);
} waits_threads SEC(".maps");

struct wait_room {
	__u64 pending; /* the task whose ended wait this is, until its stack has been copied */
	__u64 current; /* the task that was last seen to get this CPU */
	__u64 copying; /* the CPU's room for samples is in use */
	__u64 user_sp;
	struct wait_message message;
	__u64 frames[WAIT_FRAMES];
};

enum {
	ROOM_OF_HOOKS,
	ROOM_OF_SWEEP,
	WAIT_ROOMS,
};

SCRATCH_MAP(waits_rooms, BPF_MAP_TYPE_PERCPU_ARRAY, WAIT_ROOMS, struct wait_room);

static __always_inline struct wait_room *wait_room(__u32 which)
{
	return bpf_map_lookup_elem(&waits_rooms, &which);
}

static __always_inline struct thread_waits *waits_of(__u64 key)
{
	return bpf_map_lookup_elem(&waits_threads, &key);
}

/* For a typed task, whose fields are plain loads. */
static __always_inline __u32 state_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return ((struct task_struct___5_10 *)task)->state;
}

/* Another CPU can begin to wake a task that has not quite left its own. */
static __always_inline bool is_runnable(struct task_struct *task)
{
	__u32 state = state_of(task);

	return !state || state == TASK_WAKING;
}

/*
 * As is_sampled(), for a task that need not be the current one. The mark of a traced task goes
 * early in its exit, which can take long.
 */
VERIFIED_ONCE int waits_are_sampled(__u64 address)
{
	struct task_struct *task = (void *)address;
	__u32 tid = tid_of(task);

	if (!tid || !(thread_is_traced(pid_of(task), tid) ||
		      ((BPF_CORE_READ(task, flags) & PF_EXITING) && waits_of(address))))
		return false;
	if (settings.by_cgroup)
		return in_traced_cgroup(task);
	return !settings.by_user || BPF_CORE_READ(task, real_cred, uid.val) == settings.uid;
}

/* The number of a typed task in our PID namespace, if it is in that one. Else it means nothing. */
static __always_inline __u32 presumed_id(struct task_struct *task)
{
	__u64 past = shared.pid_level * bpf_core_field_size(task->thread_pid->numbers[0]);
	__u32 outermost = task->pid, id = 0;

	/* The verifier refuses one instruction for the loads of both. */
	KEEP(outermost);
	if (!shared.pid_level)
		return outermost;
	if (task->thread_pid->level >= shared.pid_level)
		bpf_probe_read_kernel(&id, sizeof(id),
				      (char *)&task->thread_pid->numbers[0].nr + (__u16)past);
	return id;
}

/* Every switch on the machine comes here, so most threads are dismissed with few helper calls. */
static __always_inline bool should_follow(struct task_struct *task)
{
	return thread_is_traced(presumed_id(task->group_leader), presumed_id(task)) &&
	       waits_are_sampled((__u64)untyped(task));
}

/*
 * A random phase makes the sum right for threads that wait less than a period in all their lives.
 */
static __always_inline struct thread_waits *follow(__u64 key)
{
	struct thread_waits waits = {
		.blocked_phase = bpf_get_prandom_u32() % wait_control.period,
		.runnable_phase = bpf_get_prandom_u32() % wait_control.period,
	};

	bpf_map_update_elem(&waits_threads, &key, &waits, BPF_NOEXIST);
	return waits_of(key);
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

/* Equal for two waits in one instruction, at one depth of the stack. */
VERIFIED_ONCE int user_place(__u64 address)
{
	struct task_struct *task = (void *)address;

	return (USER_REGISTER(task, ip) * 31 + USER_REGISTER(task, sp)) | 1;
}

static __always_inline __u64 recorded_start(__u64 time)
{
	return time > shared.samples_from ? time : shared.samples_from;
}

/* The part of the time from @from to @to that lies within the recording. */
static __always_inline __u64 recorded_part(__u64 from, __u64 to)
{
	from = recorded_start(from);
	return to > from ? to - from : 0;
}

static __always_inline void start_wait_sample(struct sample_message *sample,
					      struct task_struct *task, __u64 since)
{
	*sample = (struct sample_message){.event = wait_control.wait_event,
					  .peer = recorded_start(since)};
	start_message(&sample->head, MESSAGE_SAMPLE, pid_of(task), tid_of(task));
	if (BPF_CORE_READ(task, flags) & PF_EXITING)
		sample->head.flags = SAMPLE_UNTRACKED;
}

/* All but the times. With @frames, it has the kernel's, and @task must be typed and off the CPU. */
static __always_inline void describe_wait(struct wait_room *room, struct task_struct *task,
					  const struct thread_waits *waits, __u64 since,
					  bool frames)
{
	struct sample_message *sample = &room->message.sample;
	struct wait_times *times = &room->message.times;
	struct task_struct *bare = untyped(task);
	long size = frames ? bpf_get_task_stack(task, room->frames, sizeof(room->frames), 0) : 0;

	start_wait_sample(sample, bare, since);
	sample->detail_words = sizeof(*times) / sizeof(__u64);
	if (settings.sample_cgroups)
		sample->cgroup = BPF_CORE_READ(bare, cgroups, dfl_cgrp, kn, id);
	times->flags = waits->flags | (since < shared.samples_from ? WAIT_BEGAN_EARLIER : 0);
	times->user_ip = !sample->head.flags && has_user_side(bare) ? USER_REGISTER(bare, ip) : 0;
	room->user_sp = USER_REGISTER(bare, sp);
	sample->ip = size > 0 ? room->frames[0] : times->user_ip;
	if (size > 0 && settings.kernel_depth)
		sample->kernel_depth = size / sizeof(__u64);
}

static __always_inline __u64 wait_size(const struct wait_room *room)
{
	return sizeof(room->message) +
	       (room->message.sample.kernel_depth & WAIT_FRAMES) * sizeof(__u64);
}
