/*
 * Who is running on a CPU: the current task, or an interrupt that landed on it. No helper tells, so
 * hooks note the handlers as they come and go.
 */
#pragma once

#include "bpf/waits/wait_threads.h"

#define NET_RX_SOFTIRQ 3
#define TIMER_SOFTIRQS (1 << 1 | 1 << 8)
#define NETWORK_SOFTIRQS (1 << 2 | 1 << NET_RX_SOFTIRQ)
#define DEVICE_SOFTIRQS (1 << 0 | 1 << 4 | 1 << 5 | 1 << 6)
#define NO_ONE_TASK 1

/* With PREEMPT_RT a handler can be preempted, so it counts only in the task in which it began. */
struct handler {
	__u64 task; /* or 0 */
	__u64 kind; /* an enum waker */
};

struct cpu_handlers {
	struct handler hard, soft;
	/*
	 * A packet for this machine is received in a softirq, straight from its sender's call.
	 * These are the task that alone asked for the next such softirq, and for the present one.
	 */
	__u64 next_sender, sender;
	__u64 number;
};

SCRATCH_MAP(waits_handlers, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct cpu_handlers);

static __always_inline struct cpu_handlers *cpu_handlers(void)
{
	return bpf_map_lookup_elem(&waits_handlers, &(__u32){0});
}

/* Interrupts have a stack of their own, except those that arrive in user mode on x86. */
static __always_inline bool is_on_task_stack(struct cpu_handlers *cpu, void *ctx,
					     struct task_struct *task)
{
	/* By way of the map, where the address becomes a plain number. */
	*(volatile __u64 *)&cpu->number = (__u64)ctx;
	return is_in_kernel_stack(task, *(volatile __u64 *)&cpu->number);
}

/* If a task came from user mode without a call, that was a fault or an interrupt. */
static __always_inline bool entered_by_itself(struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
	return (BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING)) || is_in_call(task);
#else
	return true;
#endif
}

static __always_inline enum waker current_waker(void *ctx)
{
	struct cpu_handlers *cpu = cpu_handlers();
	struct task_struct *task = CURRENT_TASK;

	if (!cpu)
		return WAKER_UNKNOWN;
	if (cpu->hard.task == (__u64)task)
		return cpu->hard.kind;
	if (cpu->soft.task == (__u64)task)
		return cpu->sender == (__u64)task && entered_by_itself(task) ? WAKER_THREAD
									     : cpu->soft.kind;
	if (!BPF_CORE_READ(task, pid) || !is_on_task_stack(cpu, ctx, task))
		return WAKER_INTERRUPT;
	return entered_by_itself(task) ? WAKER_THREAD : WAKER_UNKNOWN;
}

static __always_inline int note_hard_handler(__u64 task, enum waker kind)
{
	struct cpu_handlers *cpu = cpu_handlers();

	if (cpu)
		cpu->hard = (struct handler){task, kind};
	return 0;
}

/* Each exit comes before its entry, since hooks are attached in this order. */
SEC("raw_tp/irq_handler_exit")
int waits_after_irq(void *ctx)
{
	return note_hard_handler(0, WAKER_UNKNOWN);
}

SEC("raw_tp/irq_handler_entry")
int waits_on_irq(void *ctx)
{
	return note_hard_handler(bpf_get_current_task(), WAKER_DEVICE);
}

SEC("raw_tp/hrtimer_expire_exit")
int waits_after_timer(void *ctx)
{
	return note_hard_handler(0, WAKER_UNKNOWN);
}

SEC("raw_tp/hrtimer_expire_entry")
int waits_on_timer(void *ctx)
{
	return note_hard_handler(bpf_get_current_task(), WAKER_TIMER);
}

SEC("raw_tp/softirq_exit")
int waits_after_softirq(void *ctx)
{
	struct cpu_handlers *cpu = cpu_handlers();

	if (cpu)
		cpu->soft.task = cpu->sender = 0;
	return 0;
}

SEC("raw_tp/softirq_entry")
int waits_on_softirq(struct bpf_raw_tracepoint_args *ctx)
{
	struct cpu_handlers *cpu = cpu_handlers();
	__u32 bit = 1U << (ctx->args[0] & 31);

	if (!cpu)
		return 0;
	cpu->soft.kind = bit & TIMER_SOFTIRQS	  ? WAKER_TIMER
			 : bit & NETWORK_SOFTIRQS ? WAKER_NETWORK
			 : bit & DEVICE_SOFTIRQS  ? WAKER_DEVICE
						  : WAKER_INTERRUPT;
	cpu->soft.task = bpf_get_current_task();
	if (bit == 1 << NET_RX_SOFTIRQ) {
		cpu->sender = cpu->next_sender;
		cpu->next_sender = 0;
	}
	return 0;
}

SEC("raw_tp/softirq_raise")
int waits_on_raise(struct bpf_raw_tracepoint_args *ctx)
{
	struct cpu_handlers *cpu = (__u32)ctx->args[0] == NET_RX_SOFTIRQ ? cpu_handlers() : NULL;
	__u64 task = bpf_get_current_task();
	bool own;

	if (!cpu)
		return 0;
	if (cpu->hard.task == task)
		own = false;
	else if (cpu->soft.task == task)
		own = cpu->sender == task;
	else
		own = is_on_task_stack(cpu, ctx, (void *)task);
	cpu->next_sender =
		own && (!cpu->next_sender || cpu->next_sender == task) ? task : NO_ONE_TASK;
	return 0;
}
