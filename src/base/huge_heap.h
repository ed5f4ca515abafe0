/*
 * Has malloc() work in huge pages and keep what is freed. Otherwise a short report spends a third
 * of its time in page faults. It is not for a run that lasts, whose memory must shrink again.
 */
#pragma once

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_HEAP_SIZE (30 << 20) /* glibc maps blocks from 32 MiB apart, whatever it is told */

/* Each thread has a heap of its own, and this covers the next part of the caller's. */
static inline void huge_heap__enable(void)
{
	char *volatile block;

	mallopt(M_MMAP_THRESHOLD, HUGE_HEAP_SIZE + getpagesize());
	mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_SIZE);
	block = malloc(HUGE_HEAP_SIZE);
	if (block)
		madvise(block - (uintptr_t)block % (uintptr_t)getpagesize(), HUGE_HEAP_SIZE,
			MADV_HUGEPAGE);
	free(block);
}
