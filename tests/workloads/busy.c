/*
 * Burns CPU time in functions with known names. Each argument is a step:
 *
 *	NUMBER	that many milliseconds in main > caller > busy_alpha
 *	say	prints "pid PID"
 *	wait	reads a line
 *	start	starts two threads that wait, and prints "threads TID TID"
 *	join	lets them burn, in first_thread and second_thread, and waits for them
 *	/PATH	loads that library, burns in it, prints where it was, and closes it
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workloads/busy.h"

#define SHARE_MS 150

static pthread_barrier_t barrier;
static pthread_t threads[2];
static pid_t tids[2];

__attribute__((noinline)) void BUSY(long milliseconds)
{
	burn(milliseconds);
}

__attribute__((noinline)) void caller(long milliseconds)
{
	BUSY(milliseconds);
}

static void report_and_wait(int index, const char *name)
{
	tids[index] = gettid();
	pthread_setname_np(pthread_self(), name);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

void *first_thread(void *unused)
{
	report_and_wait(0, "first");
	burn(SHARE_MS);
	return NULL;
}

void *second_thread(void *unused)
{
	report_and_wait(1, "second");
	burn(SHARE_MS);
	return NULL;
}

static void start(void)
{
	pthread_barrier_init(&barrier, NULL, 3);
	if (pthread_create(&threads[0], NULL, first_thread, NULL) ||
	    pthread_create(&threads[1], NULL, second_thread, NULL))
		abort();
	pthread_barrier_wait(&barrier);
	printf("threads %d %d\n", tids[0], tids[1]);
}

static void join(void)
{
	pthread_barrier_wait(&barrier);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*enter)(long) = library ? dlsym(library, "enter") : NULL;

	if (!enter)
		abort();
	enter(SHARE_MS);
	printf("loaded %p\n", enter);
	dlclose(library);
}

int main(int argc, char **argv)
{
	char line[16];

	setlinebuf(stdout);
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "say"))
			printf("pid %d\n", getpid());
		else if (!strcmp(argv[i], "wait"))
			(void)!fgets(line, sizeof(line), stdin);
		else if (!strcmp(argv[i], "start"))
			start();
		else if (!strcmp(argv[i], "join"))
			join();
		else if (*argv[i] == '/')
			load(argv[i]);
		else
			caller(strtol(argv[i], NULL, 10));
	}
	return 0;
}
