/*
 * A stretch of a process's life with one program: from its start or an exec to its next exec or its
 * end. Events carry it, so it can outlast the model's memory of the process.
 */
#pragma once

#include "event/event.h"

#define STILL_RUNNING UINT64_MAX

/* The first member of what a later stage keeps for one generation. */
struct generation_state {
	void (*release)(struct generation_state *state);
};

struct generation {
	uint32_t pid;
	unsigned int refs; /* for one thread */
	uint64_t since; /* SEED_TIME if it was there before the first word of it */
	uint64_t until; /* or STILL_RUNNING */
	bool by_exec;
	struct image *program; /* the first file mapped as code, or the parent's; may be NULL */
	char *args; /* its command line, or the parent's; NULL unless recorded */

	/* These are for later stages to set. */
	uint64_t described_in; /* the number of the last file that has its origin, from 1; or 0 */
	struct generation *parent; /* counted, so only set if what came with the fork is needed */
	struct generation_state *runtimes; /* released when the model forgets the generation */
	struct generation_state *jit; /* released with the last reference */
};

/* Both take NULL. */
struct generation *generation__get(struct generation *generation);
void generation__put(struct generation *generation);
