/* Prints the nanoseconds that a page fault takes: at its cheapest, and with a page to clear. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define PAGES 256
#define ROUNDS 100

/* The best round is one in which nothing else ran. */
static double time_faults(volatile char *memory, size_t page, int write)
{
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock__now(), spent;

		for (size_t at = 0; at < PAGES * page; at += page) {
			if (write)
				memory[at] = 1;
			else
				(void)memory[at];
		}
		spent = clock__now() - start;
		best = MIN(best, spent);
		madvise((void *)memory, PAGES * page, MADV_DONTNEED);
	}
	return (double)best / PAGES;
}

int main(void)
{
	size_t page = getpagesize();
	char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	if (memory == MAP_FAILED)
		return 1;
	printf("%.0f ", time_faults(memory, page, 0));
	printf("%.0f\n", time_faults(memory, page, 1));
	return 0;
}
