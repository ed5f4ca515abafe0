/*
 * The benchmark's workloads. Each times itself, so that a tracer's start and stop are left out, and
 * prints "SECONDS OPERATIONS".
 *
 *	getppid|faults|mmap COUNT	a loop of that many
 *	storm COUNT			that many short processes, from every core
 *	flood SECONDS WORKERS		processes that map and unmap code
 *	time COMMAND...			runs it
 *	spin THREADS			burns CPU until stdin ends; prints the time first
 *	wait				as spin, with no thread
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define FAULT_PAGES 512
#define SPIN_DEPTH 8

static void *map(size_t size, int prot, int flags, int fd)
{
	void *memory = mmap(NULL, size, prot, flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static long call_getppid(long count)
{
	for (long i = 0; i < count; i++)
		getppid();
	return count;
}

static long fault(long count)
{
	size_t page = (size_t)getpagesize(), size = FAULT_PAGES * page;
	char *memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++) {
		if (i % FAULT_PAGES == 0)
			madvise(memory, size, MADV_DONTNEED);
		((volatile char *)memory)[i % FAULT_PAGES * page] = 1;
	}
	return count;
}

static long map_data(long count)
{
	for (long i = 0; i < count; i++)
		munmap(map(1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),
		       1 << 16);
	return count;
}

static long map_code(long seconds)
{
	uint64_t deadline = clock__now() + (uint64_t)seconds * NS_PER_SEC;
	int fd = open("/proc/self/exe", O_RDONLY);
	long count = 0;

	for (; count % 64 || clock__now() < deadline; count++)
		munmap(map(1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd), 1);
	return count;
}

static void reap(void)
{
	int status;

	while (wait(&status) > 0)
		if (status)
			errx(1, "a child failed");
}

static long run(char *const *command)
{
	if (posix_spawnp(NULL, command[0], NULL, NULL, command, environ))
		errx(1, "cannot run %s", command[0]);
	reap();
	return 1;
}

static long run_short_processes(long count)
{
	for (long i = 0; i < count; i++)
		run((char *[]){"/bin/true", NULL});
	return count;
}

/* The sum of job(@argument) over @workers processes. */
static long in_parallel(long workers, long (*job)(long), long argument)
{
	atomic_long *total =
		map(sizeof(*total), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);

	for (long i = 0; i < workers; i++) {
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (!child) {
			*total += job(argument);
			_exit(0);
		}
	}
	reap();
	return *total;
}

static __attribute__((noinline)) long descend(long depth)
{
	volatile long sum = depth ? descend(depth - 1) : 0;

	for (int i = 0; i < 1000; i++)
		sum += i;
	return sum;
}

static void *spin(void *unused)
{
	for (;;)
		descend(SPIN_DEPTH);
	return NULL;
}

static int hold(long threads)
{
	pthread_t thread;

	for (long i = 0; i < threads; i++)
		if (pthread_create(&thread, NULL, spin, NULL))
			errx(1, "cannot start a thread");
	printf("%.9f 0\n", (double)clock__now() / NS_PER_SEC);
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return 0;
}

static long usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : CPU_COUNT(&cpus);
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	long size = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	uint64_t began = clock__now();
	long done;

	if (!strcmp(kind, "wait") || !strcmp(kind, "spin"))
		return hold(size);
	if (!strcmp(kind, "getppid"))
		done = call_getppid(size);
	else if (!strcmp(kind, "faults"))
		done = fault(size);
	else if (!strcmp(kind, "mmap"))
		done = map_data(size);
	else if (!strcmp(kind, "storm"))
		done = in_parallel(usable_cpus(), run_short_processes, size / usable_cpus());
	else if (!strcmp(kind, "flood") && argc > 3)
		done = in_parallel(strtol(argv[3], NULL, 10), map_code, size);
	else if (!strcmp(kind, "time") && argc > 2)
		done = run(argv + 2);
	else
		errx(2, "unknown workload");
	printf("%.9f %ld\n", (double)(clock__now() - began) / NS_PER_SEC, done);
	return 0;
}
