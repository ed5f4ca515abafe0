/* Uses the heap in the ways that its arguments name, one after the other. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB (1 << 20)
/* Large enough to be sampled for certain. It is never touched. */
#define BIG (16 * MIB)
#define STEP __attribute__((noinline)) void
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static void *volatile kept;
static void *held[16];
static char **rest;

STEP leaker(void)
{
	kept = malloc(1024);
}

STEP churner(void)
{
	for (int i = 0; i < 10; i++)
		free(kept = malloc(1024));
}

/* 200 MiB of small blocks, among ten times as much that is freed. */
STEP leak(void)
{
	for (int i = 0; i < 200 * 1024; i++) {
		leaker();
		churner();
	}
}

/* Nine blocks. */
STEP family(void)
{
	held[0] = malloc(BIG);
	held[1] = calloc(BIG / 16, 16);
	held[2] = realloc(kept = malloc(8), BIG);
	held[3] = reallocarray(NULL, BIG / 16, 16);
	held[4] = memalign(64, BIG);
	held[5] = aligned_alloc(4096, BIG);
	held[6] = valloc(BIG);
	held[7] = pvalloc(BIG);
	if (posix_memalign(&held[8], 64, BIG))
		abort();
}

STEP release(void)
{
	for (int i = 0; i < 16; i++) {
		free(held[i]);
		held[i] = NULL;
	}
}

STEP release_at_exit(void)
{
	atexit(release);
}

STEP keep(void)
{
	kept = malloc(BIG);
}

static void *run_family(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	family();
	return NULL;
}

STEP thread(void)
{
	pthread_t id;

	pthread_create(&id, NULL, run_family, NULL);
	pthread_join(id, NULL);
}

/* Of 64 MiB, 32 stay. */
STEP map_and_trim(void)
{
	char *map = mmap(NULL, 4 * BIG, WRITABLE, ANONYMOUS, -1, 0);

	munmap(map + BIG, BIG);
	kept = mmap(map + 3 * BIG, BIG, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0);
}

/* Of 1 GiB, 48 MiB are writable in the end. */
STEP reserve(void)
{
	char *map = mmap(NULL, 64 * BIG, PROT_NONE, ANONYMOUS, -1, 0);

	mprotect(map + BIG, BIG, WRITABLE);
	mprotect(map, 4 * BIG, WRITABLE);
	mprotect(map + BIG, BIG, PROT_NONE);
}

STEP grow_map(void)
{
	kept = mremap(mmap(NULL, 4096, WRITABLE, ANONYMOUS, -1, 0), 4096, BIG, MREMAP_MAYMOVE);
}

/* The child frees its copies of the parent's blocks, and takes the next step alone. */
STEP child(void)
{
	if (fork()) {
		wait(NULL);
		rest++;
		return;
	}
	release();
	rest[1] = NULL;
}

/* This program again, for the remaining steps. */
STEP again(void)
{
	rest[-1] = "heap_user";
	execv("/proc/self/exe", rest - 1);
}

STEP plugin(void)
{
	void *library = dlopen(*rest++, RTLD_NOW);

	((void (*)(void))dlsym(library, "run_plugin"))();
	dlclose(library);
}

/* Prints the time, and waits for a line. */
STEP ask(void)
{
	struct timespec now;
	char byte;

	clock_gettime(CLOCK_MONOTONIC, &now);
	dprintf(1, "%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
	if (read(0, &byte, 1) < 0)
		abort();
}

STEP check_errno(void)
{
	volatile size_t too_much = -4096;

	for (int i = 0; i < 100; i++) {
		errno = EDOM;
		free(kept = malloc(BIG));
		munmap(mmap(NULL, BIG, WRITABLE, ANONYMOUS, -1, 0), BIG);
		if (errno != EDOM || malloc(too_much) || errno != ENOMEM || dlerror())
			abort();
	}
}

static void *swap_blocks(void *seed)
{
	unsigned int state = (unsigned int)(size_t)seed;

	for (int i = 0; i < 200 * 1000; i++) {
		int number = rand_r(&state);

		free(__atomic_exchange_n(&held[number % 16], malloc(number % 8192),
					 __ATOMIC_ACQ_REL));
	}
	return NULL;
}

/* Threads free each other's blocks, and forks come in between. All is freed. */
STEP race(void)
{
	pthread_t ids[4];

	for (size_t i = 0; i < 4; i++)
		pthread_create(&ids[i], NULL, swap_blocks, (void *)i);
	for (int i = 0; i < 10; i++) {
		if (!fork()) {
			free(kept = malloc(BIG));
			_exit(0);
		}
		wait(NULL);
	}
	for (size_t i = 0; i < 4; i++)
		pthread_join(ids[i], NULL);
	release();
}

/* A million samples' worth, in a moment. */
STEP storm(void)
{
	for (int i = 0; i < 1000 * 1000; i++)
		free(kept = malloc(4 * MIB));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} steps[] = {{"leak", leak},	     {"family", family},
		     {"release", release},   {"keep", keep},
		     {"thread", thread},     {"trim", map_and_trim},
		     {"reserve", reserve},   {"grow", grow_map},
		     {"child", child},	     {"again", again},
		     {"plugin", plugin},     {"ask", ask},
		     {"errno", check_errno}, {"storm", storm},
		     {"race", race},	     {"atexit", release_at_exit}};

	for (rest = argv + 1; *rest;) {
		size_t i = 0;

		while (strcmp(steps[i].name, *rest) != 0)
			if (++i == sizeof(steps) / sizeof(*steps))
				return 2;
		rest++;
		steps[i].run();
	}
	return 0;
}
