/*
 * Times the /proc seed: one worker against two, and the text of the maps against PROCMAP_QUERY.
 * Each scan gets a crowd of its own, because the kernel caches what /proc has shown once.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "procfs/seed.h"

#define ROUNDS 5
#define THREAD_STACK ((size_t)128 << 10)

struct crowd {
	const char *name;
	size_t processes, threads, maps;
};

struct variant {
	const char *name;
	unsigned int workers;
	int (*scan)(const struct scan_request *request, struct scan *scan, struct error *err);
};

static void need(bool condition, const char *what)
{
	if (!condition) {
		perror(what);
		exit(1);
	}
}

static void *rest(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

/* One mapping in ten is code. The stacks are one mapping, so the count stays under the limit. */
static void grow(const struct crowd *crowd)
{
	size_t page = (size_t)getpagesize();
	char *stacks = mmap(NULL, crowd->threads * THREAD_STACK + page, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int fd = open("/proc/self/exe", O_RDONLY);
	pthread_attr_t attr;
	pthread_t thread;

	need(stacks != MAP_FAILED && !pthread_attr_init(&attr), "stacks");
	for (size_t i = 0; i < crowd->maps; i++)
		need(mmap(NULL, page, i % 10 ? PROT_READ : PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
			  0) != MAP_FAILED,
		     "mmap");
	for (size_t i = 0; i < crowd->threads; i++) {
		pthread_attr_setstack(&attr, stacks + i * THREAD_STACK, THREAD_STACK);
		errno = pthread_create(&thread, &attr, rest, NULL);
		need(!errno, "pthread_create");
	}
}

static void gather(const struct crowd *crowd, uint32_t *pids)
{
	int ready[2];
	char byte;

	need(!pipe(ready), "pipe");
	for (size_t i = 0; i < crowd->processes; i++) {
		pid_t pid = fork();

		need(pid >= 0, "fork");
		if (!pid) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			grow(crowd);
			close(ready[1]);
			rest(NULL);
		}
		pids[i] = (uint32_t)pid;
	}
	close(ready[1]);
	need(!read(ready[0], &byte, 1), "read");
	close(ready[0]);
}

static double time_scan(const struct crowd *crowd, const struct variant *variant)
{
	uint32_t *pids = calloc(crowd->processes, sizeof(*pids));
	struct scan_request request = {.workers = variant->workers};
	struct error err = {0};
	struct scan scan = {0};
	uint64_t took;

	need(pids, "calloc");
	gather(crowd, pids);
	if (crowd->processes == 1) {
		request.pids = pids;
		request.pid_count = 1;
	}
	took = clock__now();
	need(!variant->scan(&request, &scan, &err), err.text);
	took = clock__now() - took;
	need(scan.processes.count >= crowd->processes &&
		     scan.processes.items[scan.processes.count - 1].threads.count == crowd->threads,
	     "the scan is incomplete");
	scan__release(&scan);
	for (size_t i = 0; i < crowd->processes; i++)
		kill((pid_t)pids[i], SIGKILL);
	while (wait(NULL) > 0)
		;
	free(pids);
	return (double)took / NS_PER_MS;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

int main(void)
{
	static const struct crowd crowds[] = {
		{"5,000 processes", 5000, 0, 0},
		{"10,000 threads, 60,000 maps", 1, 10000, 60000},
	};
	static const struct variant variants[] = {
		{"1 worker", 1, procfs__scan},
		{"2 workers", 2, procfs__scan},
		{"1 worker, text", 1, procfs__scan_text},
		{"2 workers, text", 2, procfs__scan_text},
	};

	for (size_t i = 0; i < ARRAY_SIZE(crowds); i++) {
		double ms[ARRAY_SIZE(variants)][ROUNDS];

		for (size_t round = 0; round < ROUNDS; round++) {
			for (size_t j = 0; j < ARRAY_SIZE(variants); j++)
				ms[j][round] = time_scan(&crowds[i], &variants[j]);
		}
		printf("%s: median ms (least to most), and speed against the first\n",
		       crowds[i].name);
		for (size_t j = 0; j < ARRAY_SIZE(variants); j++) {
			qsort(ms[j], ROUNDS, sizeof(double), compare_times);
			printf("  %-16s %6.1f (%.1f to %.1f)  %.2fx\n", variants[j].name,
			       ms[j][ROUNDS / 2], ms[j][0], ms[j][ROUNDS - 1],
			       ms[0][ROUNDS / 2] / ms[j][ROUNDS / 2]);
		}
	}
	return 0;
}
