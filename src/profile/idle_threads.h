/*
 * Finds the threads that only wait for work: those that spent less than 1% of their time on a CPU,
 * or waiting for a CPU, a disk or a lock.
 */
#pragma once

#include "profile/profile.h"

/* Zero is empty. */
struct idle_threads {
	struct table by_tid;
	size_t count;
};

/* @profile is prepared, and has KEY_TID roots. 0 or -ENOMEM; release the threads either way. */
int idle_threads__find(struct idle_threads *threads, const struct profile *profile);
bool idle_threads__ran(const struct idle_threads *threads, const struct profile *profile,
		       const struct stack *stack);
void idle_threads__release(struct idle_threads *threads);
