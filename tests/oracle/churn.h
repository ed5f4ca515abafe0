/* The random workload: churn.c leads the lives of its processes, and calls.c changes their maps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SLOTS 8
#define FAILED ((uintptr_t)-1)
#define LOG_SIZE (64 << 10)

struct range {
	uintptr_t start, end;
};

/* A thread, or a process that shares the space, making random calls. */
struct actor {
	uint64_t random;
	/* Where the kernel chose to put its mappings. Nothing else is safe outside the arenas. */
	struct range slots[SLOTS];
	char log[LOG_SIZE];
	size_t logged;
};

/* From 0 to @bound - 1. */
uint32_t actor__pick(struct actor *actor, uint32_t bound);
bool actor__one_in(struct actor *actor, uint32_t chances);

/* @range is what the call aims at. Its result may be the start of another of the same size. */
uintptr_t actor__call(struct actor *actor, const char *name, struct range range, long number,
		      const unsigned long *arg);
void actor__log(struct actor *actor, struct range range, const char *text);
void actor__flush_log(struct actor *actor);

/* Whether $CHURN_WITHOUT, a list with commas, leaves this call or trick in. */
bool churn__allows(const char *name);

/* Once in each program. Makes the files to map in @folder. */
void calls__prepare(const char *folder);

/* One random call, which may fail. Uses no lock and no memory but @actor's. */
void calls__make_one(struct actor *actor);

/* Only on the main thread's stack. */
void calls__grow_stack(struct actor *actor);
