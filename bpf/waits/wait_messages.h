/* What the programs on waits and the loader share. */
#pragma once

#include "bpf/messages.h"
#include "src/event/waits/wait_facts.h"

#define WAIT_FRAMES 127 /* also used as a mask */
#define LENGTH_CLASSES 16

enum sweep {
	SWEEP_STACKS, /* lists a struct stack_request for each wait that has no stack */
	SWEEP_TIMES, /* lists a struct wait_message for each */
};

/* In memory that both sides write. Times and lengths are nanoseconds. */
struct wait_control {
	__u64 period; /* the time off the CPU from one sample to the next, while there is room */
	__u64 cost; /* of one stack: the inverse of the run's rate */
	__u64 delivered; /* the loader has dealt with all messages up to this time */
	__u64 sweep_age; /* a sweep lists the waits that are this old */
	__u8 wait_event, wakeup_event; /* indexes among the sampled events */
	__u8 sweep; /* an enum sweep */
	__u8 following;
	__u8 resumes_at_return; /* waits_on_resume is at sys_exit */

	/* Token buckets, each as the time until which its tokens are spent. */
	__u64 stacks __attribute__((aligned(64)));
	__u64 early_copies;
	__u64 rare_waits[LENGTH_CLASSES];
};

struct thread_waits {
	__u64 since; /* when it left the CPU; 0 while it runs */
	__u64 woken; /* since when it is runnable; 0 while it is blocked */
	__u64 weight; /* what its blocked time stands for, once it is woken; 0 if not sampled */
	__u32 blocked_phase, runnable_phase; /* short waits since the last sample of one */
	__u16 flags; /* WAIT_*, so far */
	__u8 must_keep;
	__u64 timeout_place; /* where its last wait was, if that was sampled and a timer ended it */
	__u64 resumed; /* with timeout_place: when it got a CPU again */
	__u64 copies_until; /* the time up to which it has used its copies at the starts of waits */
	/* Each is the start of the last wait for which that was done. */
	__u64 copied, requested, described;
};

/* One of the two phases of a wait, so far. */
struct wait_phase {
	__u64 length;
	__u64 weight; /* the time that it stands for; 0 if it is not sampled */
};

struct wait_times {
	struct wait_phase blocked, runnable;
	__u64 user_ip; /* or 0 */
	__u64 flags; /* WAIT_* */
};

/*
 * Followed by the kernel's frames. The user's side comes before, as a sample of the same event that
 * has no detail. In both, the peer is the time at which the wait began.
 */
struct wait_message {
	struct sample_message sample;
	struct wait_times times;
};

struct stack_request {
	struct sample_message sample;
	__u64 key, since; /* of its struct thread_waits */
	__u64 sp, initial_sp, environment_end, thread_pointer;
	struct saved_regs regs;
};
