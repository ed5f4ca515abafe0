/* What the model holds: shared by the file that changes it and the one that answers from it. */
#pragma once

#include "base/array.h"
#include "model/maps_edit.h"
#include "model/model.h"

/*
 * Whatever changes over time is kept as its value now and, in MODEL_HISTORY, an array of its past
 * values in order. Each value begins with the time from which it holds.
 */
struct name {
	uint64_t since;
	char text[COMM_SIZE];
};

struct version {
	uint64_t since;
	struct maps *maps;
};

struct held_generation {
	uint64_t since;
	struct generation *record; /* counted */
};

struct past_owner {
	uint64_t since;
	const struct pid_lifetime *owner;
};

/* A task's hold on its id. Tables lead to the newest holder, which lists those before it. */
struct pid_lifetime {
	uint32_t id;
	struct lifetime life;
	ARRAY(struct past_owner) past;
};

struct thread {
	struct pid_lifetime pid; /* first, so that one converts to the other */
	struct process *process;
	struct thread *prev, *next; /* a ring through the leader */
	struct name name;
	ARRAY(struct name) past_names;
};

struct process {
	struct pid_lifetime pid; /* first, likewise */
	uint32_t ppid;
	size_t index;
	size_t living; /* threads */
	struct process *prev, *next;
	struct thread leader;
	struct version version;
	ARRAY(struct version) past_versions;
	struct held_generation generation;
	ARRAY(struct held_generation) past_generations;
	uint64_t extra[];
};

struct model {
	bool history;
	uint64_t now; /* of the latest event; always 0 in MODEL_PRESENT */
	uint64_t latest; /* the same in either kind, for the times of generations */
	struct table processes, threads;
	struct process *first, *last;
	size_t process_count, extra_size;
	struct maps_pool pool;
};

static inline bool pid_lifetime__has_ended(const struct pid_lifetime *owner)
{
	return owner->life.end != MODEL_NOW;
}
