/*
 * Who is running on a CPU: the current task, or an interrupt that landed on it. No helper tells, so
 * hooks note the handlers of devices and timers as they come and go. Softirqs are too many for
 * that, and are known by the last one that was asked for.
 */
#pragma once

#include "bpf/waits/wait_threads.h"

#define NET_RX_SOFTIRQ 3
#define NETWORK_SOFTIRQS (1 << 2 | 1 << NET_RX_SOFTIRQ)
#define DEVICE_SOFTIRQS (1 << 0 | 1 << 4 | 1 << 5 | 1 << 6)
/* Timers have hooks of their own, and the scheduler wakes only the kernel's threads. */
#define TICK_SOFTIRQS (1 << 1 | 1 << 7 | 1 << 8)
#define SOFTIRQ_NS 2000000 /* after this, the kernel leaves the rest to a thread */

/* With PREEMPT_RT a handler can be preempted, so it counts only in the task in which it began. */
struct handler {
	__u64 task; /* or 0 */
	__u64 kind; /* an enum waker */
};

struct cpu_handlers {
	struct handler hard, timer_wheel;
	struct handler raised; /* the last softirq */
	__u64 raised_at; /* when, if it serves a device; or 0 */
	__u64 raised_from; /* if a task may have sent a packet, an address in that stack; or 0 */
	__u64 number;
};

SCRATCH_MAP(waits_handlers, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct cpu_handlers);

static __always_inline struct cpu_handlers *cpu_handlers(void)
{
	return bpf_map_lookup_elem(&waits_handlers, &(__u32){0});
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

static __always_inline enum waker current_waker(void *ctx, struct task_struct *woken, __u64 now)
{
	struct cpu_handlers *cpu = cpu_handlers();
	struct task_struct *task = CURRENT_TASK;
	bool raised, own_stack;

	if (!cpu)
		return WAKER_UNKNOWN;
	if (cpu->hard.task == (__u64)task)
		return cpu->hard.kind;
	if (cpu->timer_wheel.task == (__u64)task)
		return WAKER_TIMER;
	raised = cpu->raised.task == (__u64)task && !(BPF_CORE_READ(woken, flags) & PF_KTHREAD);
	/* By way of the map, where the address becomes a plain number. */
	*(volatile __u64 *)&cpu->number = (__u64)ctx;
	own_stack = is_in_kernel_stack(task, *(volatile __u64 *)&cpu->number);
	/* Interrupts have a stack of their own, except those that arrive in user mode on x86. */
	if (!entered_by_itself(task))
		return raised && now - cpu->raised_at < SOFTIRQ_NS ? cpu->raised.kind
								   : WAKER_UNKNOWN;
	/* A packet for this machine is received in a softirq, straight from its sender's call. */
	if (BPF_CORE_READ(task, pid) &&
	    (own_stack || (raised && is_in_kernel_stack(task, cpu->raised_from))))
		return WAKER_THREAD;
	return raised ? cpu->raised.kind : WAKER_INTERRUPT;
}

#define NOTE_HANDLER(program, tracepoint, which, running, kind)                                 \
	SEC("raw_tp/" tracepoint)                                                               \
	int program(void *ctx)                                                                  \
	{                                                                                       \
		struct cpu_handlers *cpu = cpu_handlers();                                      \
                                                                                                \
		if (cpu)                                                                        \
			cpu->which =                                                            \
				(struct handler){(running) ? bpf_get_current_task() : 0, kind}; \
		return 0;                                                                       \
	}

/* The kernel skips a program that interrupts itself, so each tracepoint has its own. */
NOTE_HANDLER(waits_on_irq, "irq_handler_entry", hard, true, WAKER_DEVICE)
NOTE_HANDLER(waits_after_irq, "irq_handler_exit", hard, false, 0)
NOTE_HANDLER(waits_on_timer, "hrtimer_expire_entry", hard, true, WAKER_TIMER)
NOTE_HANDLER(waits_after_timer, "hrtimer_expire_exit", hard, false, 0)
NOTE_HANDLER(waits_on_wheel, "timer_expire_entry", timer_wheel, true, WAKER_TIMER)
NOTE_HANDLER(waits_after_wheel, "timer_expire_exit", timer_wheel, false, 0)

/* On x86, the interrupts that can wake a thread and that pass no handler above. */
SEC("raw_tp")
int waits_on_vector(void *ctx)
{
	struct cpu_handlers *cpu = cpu_handlers();

	if (cpu)
		cpu->raised.task = 0;
	return 0;
}

SEC("raw_tp/softirq_raise")
int waits_on_raise(struct bpf_raw_tracepoint_args *ctx)
{
	struct cpu_handlers *cpu = cpu_handlers();
	__u64 task = bpf_get_current_task();
	__u32 bit = 1U << (ctx->args[0] & 31);
	bool is_sent;

	if (!cpu || (bit & TICK_SOFTIRQS))
		return 0;
	is_sent = bit == 1 << NET_RX_SOFTIRQ && cpu->hard.task != task;
	cpu->raised = (struct handler){task, bit & NETWORK_SOFTIRQS  ? WAKER_NETWORK
					     : bit & DEVICE_SOFTIRQS ? WAKER_DEVICE
								     : WAKER_INTERRUPT};
	cpu->raised_at = is_sent || cpu->raised.kind == WAKER_INTERRUPT ? 0 : bpf_ktime_get_ns();
	cpu->raised_from = 0;
	if (is_sent)
		*(volatile __u64 *)&cpu->raised_from = (__u64)ctx;
	return 0;
}
