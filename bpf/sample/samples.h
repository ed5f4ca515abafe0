/* CPU samples: one program on each event of each CPU, however many threads are traced. */
#pragma once

#include "bpf/sample/skipped_samples.h"
#include "bpf/sample/stack_copy.h"
#include "vmlinux/perf_event.h"

#ifdef WITHOUT_RUNTIMES
#define add_blob(...) ((void)0)
#else
#include "bpf/runtime/hooks.h"
#endif

#define STACK_SIZE_MAX 65536

struct bpf_perf_event_data {
	struct saved_regs regs;
	__u64 sample_period;
};

/* Whether @address lies in the task's own kernel stack, and so not in one for interrupts. */
static __always_inline bool is_in_kernel_stack(struct task_struct *task, __u64 address)
{
	__u64 size =
		settings.page_size > KERNEL_STACK_SIZE ? settings.page_size : KERNEL_STACK_SIZE;

	return address - (__u64)BPF_CORE_READ(task, stack) < size;
}

/* Where the user's registers were saved, for any task. The offset is the same for all, and the
 * current one shows it. */
static __always_inline void *saved_user_regs(struct task_struct *task)
{
	struct task_struct *current = CURRENT_TASK;
	__u64 regs[1] = {(__u64)user_regs(current)}, address = 0;

	/* The verifier allows no arithmetic on the helper's result, but on a copy. */
	bpf_probe_read_kernel(&address, sizeof(address), regs);
	return BPF_CORE_READ(task, stack) + (address - (__u64)BPF_CORE_READ(current, stack));
}

/* Copies up to the next 4 KiB boundary, since the stack may end there. False at the end. */
VERIFIED_ONCE int copy_stack_piece(__u64 at, __u64 from, __u64 limit)
{
	struct sample_message *sample = sample_room();
	__u64 size;

	if (!sample)
		return false;
	at += sample->stack_size;
	from += sample->stack_size;
	size = STACK_STEP - from % STACK_STEP;
	if (from >= limit)
		return false;
	if (size > limit - from)
		size = limit - from;
	KEEP(size);
	KEEP(at);
	if (size > STACK_STEP || at > most_sample_bytes() ||
	    bpf_probe_read_user((char *)(sample + 1) + at, size, (void *)from))
		return false;
	sample->stack_size += size;
	return true;
}

/* Adds the user's registers and stack after @at bytes of frames. */
VERIFIED_ONCE int add_user_stack(__u64 at)
{
	struct sample_message *sample = sample_room();
	struct task_struct *task = CURRENT_TASK;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct saved_regs *regs;
	__u64 from, limit, top;

	if (!sample || at > most_frame_bytes())
		return 0;
	regs = (void *)(sample + 1) + at;
	if (bpf_probe_read_kernel(regs, sizeof(*regs), user_regs(task)) || !regs_are_user(regs))
		return 0;
	sample->regs_size = sizeof(*regs);
	if (regs_are_32_bit(regs))
		sample->head.flags |= SAMPLE_32_BIT;
	if (settings.unwinds) {
		copy_used_stack(sample, regs);
		return 0;
	}

	/* The arguments and the environment lie above start_stack, and are never recorded. */
	from = stack_pointer(regs);
	limit = from + settings.stack_size;
	top = BPF_CORE_READ(mm, start_stack);
	if (limit > top && (from < top || from < BPF_CORE_READ(mm, env_end)))
		limit = top;
#pragma nounroll
	for (int i = 0; i <= STACK_SIZE_MAX / STACK_STEP; i++)
		if (!copy_stack_piece(at + sizeof(*regs), from, limit))
			break;
	return 0;
}

/* 32-bit Arm programs keep their unwind tables in another format, so they get frame pointers. */
static __always_inline bool can_be_unwound(struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
	return true;
#else
	__u64 state = 0;

	bpf_probe_read_kernel(&state, sizeof(state),
			      user_regs(task) + __builtin_offsetof(struct saved_regs, pstate));
	return !(state & PSR_MODE32_BIT);
#endif
}

static __always_inline __u64 add_frames(void *ctx, void *into, __u32 depth, __u64 flags)
{
	__u64 most = depth * sizeof(__u64);
	__u64 size = bpf_get_stack(ctx, into, most, flags);

	KEEP(size);
	return size <= most ? size : 0;
}

/* The workers of io_uring and vhost are threads of a process, but have no place in its code. */
static __always_inline bool has_run_user_code(struct task_struct *task)
{
	struct saved_regs *regs = saved_user_regs(task);
	__u64 ip = 0;

	bpf_probe_read_kernel(&ip, sizeof(ip), &regs->ip);
	return ip;
}

/* In an exec, the registers belong to one program and the recorded maps to the other. */
static __always_inline bool has_user_side(struct task_struct *task)
{
	return !(BPF_CORE_READ(task, flags) & PF_KTHREAD) && BPF_CORE_READ(task, mm) &&
	       !is_in_exec(task) && has_run_user_code(task);
}

/* Adds all that a sample holds of the current task's user space, after @at bytes of frames. */
static __always_inline void add_user_side(void *ctx, struct sample_message *sample, __u64 at)
{
	struct task_struct *task = CURRENT_TASK;
	__u64 size = 0;

	sample->user_depth = sample->regs_size = sample->stack_size = sample->blob.size = 0;
	if (!has_user_side(task))
		return;
	if (settings.user_depth && !(settings.unwinds && can_be_unwound(task)))
		size = add_frames(ctx, (char *)(sample + 1) + at, settings.user_depth,
				  BPF_F_USER_STACK);
	sample->user_depth = size / sizeof(__u64);
	if (!size)
		add_blob(sample, at);
	if (settings.stack_size && !size)
		add_user_stack(at + sample->blob.size);
}

/*
 * Whether the idle task was serving an interrupt or a softirq: both run on a stack other than the
 * task's own. Only the first PID namespace has that task, as pid 0.
 */
static __always_inline bool is_idle_in_interrupt(struct bpf_perf_event_data *ctx,
						 struct task_struct *task)
{
	return settings.trace_all && !shared.pid_level && !is_in_kernel_stack(task, ctx->regs.sp);
}

static __always_inline int take_sample(struct bpf_perf_event_data *ctx)
{
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)ctx, event);
	/* The loader puts it there, since bpf_get_attach_cookie() needs Linux 5.15. */
	__u32 index = BPF_CORE_READ(event, attr.wakeup_events) % MAX_SAMPLED_EVENTS;
	struct task_struct *task = CURRENT_TASK;
	__u32 pid = pid_of(task), tid = tid_of(task), flags;
	struct sample_message *sample = sample_room();
	__u64 size = 0;

	if (settings.clock_events >> index & 1)
		note_clock_sample(index);
	if (!sample || !(tid ? is_sampled(task, pid, tid) : is_idle_in_interrupt(ctx, task)) ||
	    ((settings.kernel_events >> index & 1) && ctx->regs.ip < SPACE_END) || is_delayed())
		return 0;
	flags = BPF_CORE_READ(task, flags);
	start_message(&sample->head, MESSAGE_SAMPLE, pid, tid);
	sample->head.flags = flags & PF_EXITING ? SAMPLE_UNTRACKED : 0;
	if (flags & PF_KTHREAD)
		sample->head.flags |= SAMPLE_KERNEL_THREAD;
	if (BPF_CORE_READ(event, hw.interrupts) == MAX_INTERRUPTS)
		sample->head.flags |= SAMPLE_THROTTLED;
	sample->event = index;
	sample->ip = ctx->regs.ip;
	sample->period = ctx->sample_period;
	sample->cgroup = settings.sample_cgroups ? bpf_get_current_cgroup_id() : 0;
	if (settings.kernel_depth && sample->ip >= SPACE_END)
		size = add_frames(ctx, sample + 1, settings.kernel_depth, 0);
	sample->kernel_depth = size / sizeof(__u64);
	add_user_side(ctx, sample, size);
	send_sample();
	return 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	__u32 *flag = cpu_sample_flag();

	if (flag)
		*flag = 1;
	take_sample(ctx);
	if (flag)
		*flag = 0;
	return 0;
}
