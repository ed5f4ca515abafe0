/*
 * Lives that break tracers: lives LIFE [ARGUMENT...]. Each prints "ready" and waits for a line
 * before its decisive step, prints what only it can know, and notes its maps (truth.h).
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>

#include "workloads/truth.h"

#define SMALL_STACK (128 << 10)

typedef void (*enter_fn)(long milliseconds);

struct life {
	const char *name;
	int arguments;
	void (*live)(void);
};

/* Each ends with an empty one. */
extern const struct life code_lives[], thread_lives[], process_lives[];

extern char **args;
extern long burn_ms;

/* Prints @word, unless it is NULL, and waits for a line. Exits at the end of stdin. */
void await(const char *word);
long number(int index);

pthread_t start(void *(*body)(void *), void *argument, int state);
void *rest(void *unused);
void reap(pid_t child);

enter_fn load(const char *path, void **library);
void between_execs(long milliseconds);

/* Prints "ran TID ADDRESS FROM TO". */
void run(enter_fn enter);
