/*
 * Copies the part of a user stack that is in use, for the recorder to unwind. Where a stack ends is
 * only a hint of what to copy: a wrong one can cut a chain, and never change it.
 */
#pragma once

#include "bpf/runtime/frame_messages.h"
#include "bpf/sample/sample_room.h"

/* Where no end of the stack is known, as for a coroutine, this share of the limit is copied. */
#define UNKNOWN_STACK_SHARE 4
#define LOOP_ROUNDS 10
#define KERNEL_STACK_SIZE 16384

/* In Go's runtime: a goroutine, and the thread that runs it. */
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#define GO_M_CURRENT_G 192
#define GO_M_CURRENT_G_1_25 184

#ifdef __TARGET_ARCH_x86
#define SIGNAL_SP_AT 144 /* from uc_stack in a signal frame */
#else
#define SIGNAL_SP_AT 416
#endif

struct stack_bounds {
	__u64 low, high;
};

/* Where the user's registers were saved: at the top of the task's kernel stack. */
static __always_inline void *user_regs(struct task_struct *task)
{
	if (settings.has_task_regs)
		return (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE - bpf_core_type_size(struct pt_regs);
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
	return BPF_CORE_READ(task, thread.fsbase);
#else
	return BPF_CORE_READ(task, thread.uw.tp_value);
#endif
}

static __always_inline __u64 user_word(__u64 address)
{
	__u64 value = 0;

	if (address)
		bpf_probe_read_user(&value, sizeof(value), (void *)address);
	return value;
}

/* Appends the bytes from @from to @to or the end of their page. Returns whether they were there. */
VERIFIED_ONCE int copy_piece(__u64 from, __u64 to)
{
	struct sample_message *sample = sample_room();
	__u64 size = STACK_STEP - from % STACK_STEP, at;
	struct stack_piece *piece;

	if (!sample)
		return false;
	if (size > to - from)
		size = to - from;
	at = stack_offset(sample) + sample->stack_size;
	KEEP(size);
	KEEP(at);
	if (size > STACK_STEP || at > most_sample_bytes())
		return false;
	piece = (void *)(sample + 1) + at;
	if (bpf_probe_read_user(piece + 1, size, (void *)from))
		size = 0;
	piece->address = from;
	piece->size = size;
	sample->stack_size += sizeof(*piece) + ((size + 7) & ~7ULL);
	return size != 0;
}

/* Copies page @index of a range. A large frame may have pages that were never touched. */
VERIFIED_ONCE int copy_page(__u64 from, __u64 to, __u64 index, int skips_absent)
{
	__u64 start = index ? (from / STACK_STEP + index) * STACK_STEP : from;

	/* The first may hold only the red zone. */
	return start < to && (copy_piece(start, to) || skips_absent || !index);
}

/* Loops are nested, here and below, since the verifier goes through each of their rounds. */
VERIFIED_ONCE int copy_pages(__u64 from, __u64 to, __u64 first, int skips_absent)
{
#pragma nounroll
	for (int i = 0; i < LOOP_ROUNDS; i++)
		if (!copy_page(from, to, first + i, skips_absent))
			return false;
	return true;
}

/* Copies from @from up to @top, which is 0 if unknown, until the sample holds @budget bytes. */
VERIFIED_ONCE int copy_range(__u64 from, __u64 top, __u64 budget)
{
	struct sample_message *sample = sample_room();
	__u64 to = top ?: from + settings.stack_size / UNKNOWN_STACK_SHARE, room;

	if (!sample)
		return 0;
	room = budget > sample->stack_size ? budget - sample->stack_size : 0;
	if (to - from > room) {
		to = from + room;
		sample->head.flags |= budget < settings.stack_size ? SAMPLE_BEHIND : SAMPLE_CUT;
	}
	if (!top)
		sample->head.flags |= SAMPLE_CUT;
#pragma nounroll
	for (__u32 i = 0; i <= settings.stack_size / STACK_STEP; i += LOOP_ROUNDS)
		if (!copy_pages(from, to, i, top != 0))
			break;
	return 0;
}

/* The nearest above @sp of the places where a thread's own stack can end, or 0. */
static __always_inline __u64 top_of_stack(struct task_struct *task, __u64 sp, __u64 initial_sp)
{
	/* Thread libraries put a thread's control block right above its stack. */
	__u64 control_block = thread_pointer(task);

	if (initial_sp - sp <= settings.stack_size)
		return initial_sp;
	return control_block - sp <= settings.stack_size ? control_block : 0;
}

VERIFIED_ONCE int copy_own_stack(__u64 sp, __u64 budget)
{
	struct task_struct *task = CURRENT_TASK;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u64 initial_sp = BPF_CORE_READ(mm, start_stack);

	/* The arguments and the environment lie there. */
	if (sp <= initial_sp || sp >= BPF_CORE_READ(mm, env_end))
		copy_range(sp - RED_ZONE, top_of_stack(task, sp, initial_sp), budget);
	return 0;
}

/* Ruby puts a megabyte of its own at the top of a fiber's stack, and before 3.3 near a thread's. */
VERIFIED_ONCE int copy_around_gap(__u64 sp, __u64 budget)
{
	struct sample_message *sample =
		settings.runtimes >> LANGUAGE_RUBY & 1 ? sample_room() : NULL;
	struct task_struct *task = CURRENT_TASK;
	const struct copy_head *head;
	__u64 at, top;

	if (!sample || !sample->blob.size || sample->blob.language != LANGUAGE_RUBY)
		return false;
	at = stack_offset(sample) - sample->regs_size - sample->blob.size;
	KEEP(at);
	if (at > most_frame_bytes())
		return false;
	head = (void *)(sample + 1) + at;
	top = BPF_CORE_READ(task, mm, start_stack);
	if (head->gap_start - sp > settings.stack_size || top_of_stack(task, sp, top))
		return false;
	copy_range(sp - RED_ZONE, head->gap_start, budget);
	top = top_of_stack(task, head->gap_end, top);
	if (top && top - head->gap_end <= ABOVE_GAP_MAX)
		copy_range(head->gap_end, top, budget);
	return true;
}

/* Whether a signal frame describes the alternate stack at @at. */
VERIFIED_ONCE int try_signal_frame(__u64 at, __u64 base, __u64 size)
{
	return user_word(at) == base && user_word(at + 16) == size;
}

/*
 * Defines a search of places @step bytes apart, from @at down. It gives the distance plus 1, or 0.
 */
#define SEARCH_DOWNWARDS(name, inner, step)                                                \
	VERIFIED_ONCE int name(__u64 at, __u64 base, __u64 size)                           \
	{                                                                                  \
		_Pragma("nounroll") for (int i = 0; i < LOOP_ROUNDS * (step); i += (step)) \
		{                                                                          \
			int found = inner(at - i, base, size);                             \
                                                                                           \
			if (found)                                                         \
				return i + found;                                          \
		}                                                                          \
		return 0;                                                                  \
	}

/* The first frame lies below the processor's state, which may take up to 16,000 bytes. */
SEARCH_DOWNWARDS(search_160_bytes, try_signal_frame, 16)
SEARCH_DOWNWARDS(search_1600_bytes, search_160_bytes, 160)
SEARCH_DOWNWARDS(search_signal_frame, search_1600_bytes, 1600)

/* A handler on an alternate stack: that, and then the stack that the signal interrupted. */
VERIFIED_ONCE int copy_signal_stacks(__u64 sp, __u64 budget)
{
	struct task_struct *task = CURRENT_TASK;
	__u64 base = BPF_CORE_READ(task, sas_ss_sp), size = BPF_CORE_READ(task, sas_ss_size);
	__u64 highest = ((base + size) & ~15ULL) - SIGNAL_SP_AT - 16;
	int found;

	if (sp - base > size || !size)
		return false;
	copy_range(sp - RED_ZONE, base + size, budget);
	found = search_signal_frame(highest, base, size);
	if (found)
		copy_own_stack(user_word(highest - (found - 1) + SIGNAL_SP_AT), budget);
	return true;
}

static __always_inline bool runs_on(__u64 goroutine, __u64 thread)
{
	return goroutine && user_word(goroutine + GO_G_M) == thread;
}

/*
 * Go keeps each goroutine's stack on the heap, and moves to the thread's for the collector and for
 * calls into C. Then both are copied. Returns whether @g is a goroutine.
 */
VERIFIED_ONCE int copy_go_stacks(__u64 g, __u64 sp, __u64 budget)
{
	struct sample_message *sample = sample_room();
	__u64 thread, current, at;
	struct stack_bounds own = {0};

	if (!sample || !g || g % 8 || g >= SPACE_END ||
	    bpf_probe_read_user(&own, sizeof(own), (void *)g) || own.low >= own.high)
		return false;
	thread = user_word(g + GO_G_M);
	if (!thread || !runs_on(user_word(thread), thread))
		return false;
	if (sp - own.low < own.high - own.low && g != user_word(thread)) {
		copy_range(sp, own.high, budget);
		return true;
	}
	/* In a program without C, Go has made the thread's stack itself. */
	bpf_probe_read_user(&own, sizeof(own), (void *)user_word(thread));
	if (sp - own.low < own.high - own.low && !top_of_stack(CURRENT_TASK, sp, 0))
		copy_range(sp - RED_ZONE, own.high + STACK_STEP / 2, budget);
	else
		copy_own_stack(sp, budget);
	current = user_word(thread + GO_M_CURRENT_G);
	if (!runs_on(current, thread))
		current = user_word(thread + GO_M_CURRENT_G_1_25);
	at = stack_offset(sample);
	KEEP(at);
	if (!runs_on(current, thread) || at > most_sample_bytes() ||
	    bpf_probe_read_user(&own, sizeof(own), (void *)current))
		return true;
	((struct stack_head *)((void *)(sample + 1) + at))->goroutine_sp =
		user_word(current + GO_G_SAVED_SP);
	copy_range(own.high - own.low > budget / 2 ? own.high - budget / 2 : own.low, own.high,
		   budget);
	return true;
}

/* Where Go keeps the running goroutine. In other programs this is anything. */
static __always_inline __u64 current_goroutine(struct task_struct *task, struct saved_regs *regs)
{
#ifdef __TARGET_ARCH_x86
	return thread_pointer(task) ? user_word(thread_pointer(task) - 8) : 0;
#else
	return regs->x[28];
#endif
}

/* Adds a struct stack_head and its pieces. @regs have been added. */
static __always_inline void copy_used_stack(struct sample_message *sample, struct saved_regs *regs)
{
	struct task_struct *task = CURRENT_TASK;
	struct stack_head *head = (void *)(regs + 1);
	__u64 sp = stack_pointer(regs);
	/* As the ring fills, the copies shrink, so that samples go on fitting. */
	__u64 budget = (__u32)free_ring_bytes() / 4;

	if (budget > settings.stack_size)
		budget = settings.stack_size;
	head->initial_sp = BPF_CORE_READ(task, mm, start_stack);
	head->goroutine_sp = 0;
	sample->head.flags |= SAMPLE_IN_PIECES;
	sample->stack_size = sizeof(*head);
	copy_piece(regs->ip, regs->ip + CODE_COPY_SIZE);
	if (!copy_signal_stacks(sp, budget) && !copy_around_gap(sp, budget) &&
	    !copy_go_stacks(current_goroutine(task, regs), sp, budget))
		copy_own_stack(sp, budget);
}
