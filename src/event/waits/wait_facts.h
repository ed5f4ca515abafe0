/*
 * What the samples of waits and of wake-ups say. Recordings store all of these numbers.
 *
 * A wait has up to two phases, blocked and then runnable, and each has samples of its own. Their
 * peer is the time at which the phase began, and their size is its length so far. A period up to
 * that size is the phase's latest part; a larger one is an estimate for other waits like it.
 */
#pragma once

#include <linux/types.h>

/* What ended the blocked phase. */
enum waker {
	WAKER_UNKNOWN,
	WAKER_THREAD, /* a sample of a wake-up says which */
	WAKER_TIMER,
	WAKER_DEVICE,
	WAKER_NETWORK,
	WAKER_INTERRUPT, /* of some other kind */
};

#define WAIT_RUNNABLE 0x1
#define WAIT_UNFINISHED 0x2 /* the phase went on after this sample */
#define WAIT_BEGAN_EARLIER 0x4 /* before the recording did */
#define WAIT_RETRY 0x8 /* the last wait timed out, and the thread came straight back to it */
#define WAIT_WAKER_SHIFT 4 /* three bits hold an enum waker */
#define WAIT_WAKER(flags) ((enum waker)((flags) >> WAIT_WAKER_SHIFT & 7))

/* The detail of a wake-up, whose thread is the waker and whose peer is that of the wait. */
struct wakeup {
	__u32 woken_tid;
	char comm[16];
	__u32 traced; /* whether the waker is among the targets */
};
