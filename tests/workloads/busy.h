/* A function to find in a profile. The build names it: busy_alpha, or with -DBETA busy_beta. */
#pragma once

#include <time.h>

#ifdef BETA
#define BUSY busy_beta
#else
#define BUSY busy_alpha
#endif

/* Counts the thread's own CPU time, so that a loaded machine gives as many samples. */
static inline __attribute__((always_inline)) void burn(long milliseconds)
{
	long until = -1, now;

	do {
		struct timespec used;

		for (volatile int i = 0; i < 200000; i++)
			continue;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
		now = used.tv_sec * 1000 + used.tv_nsec / 1000000;
		if (until < 0)
			until = now + milliseconds;
	} while (now < until);
}
