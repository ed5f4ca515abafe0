/*
 * Burns CPU time at the end of a known chain of calls, which only DWARF can follow: it is built
 * without frame pointers, and passes through libc, a realigned stack and a signal handler.
 *
 *	main > recurse (four times) > realigned > qsort > compare > raise > handler > innermost
 */
#include <signal.h>
#include <stdlib.h>

#include "workloads/busy.h"

#define APART __attribute__((noinline))

static long milliseconds;

APART void innermost(void)
{
	burn(milliseconds);
}

APART void handler(int number)
{
	innermost();
}

APART int compare(const void *a, const void *b)
{
	return raise(SIGUSR1);
}

APART void realigned(size_t count)
{
	_Alignas(64) char aligned[2] = {0};
	volatile char sized[count];

	sized[0] = 1;
	qsort(aligned, sizeof(aligned), sized[0], compare);
}

APART int recurse(int depth, size_t count)
{
	volatile int kept = depth;

	if (depth)
		recurse(depth - 1, count);
	else
		realigned(count);
	return kept;
}

int main(int argc, char **argv)
{
	milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
	signal(SIGUSR1, handler);
	return recurse(3, (size_t)argc) != 3;
}
