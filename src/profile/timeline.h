/*
 * What a profile leaves out: when each sample was taken, and what happened to its thread. It
 * points to the profile's stacks, so the profile must outlive it. Memory follows the samples.
 */
#pragma once

#include "model/model.h"
#include "profile/filter.h"
#include "profile/profile.h"

struct timed_sample {
	uint64_t time, period;
	const struct stack *stack; /* the profile's */
	uint32_t pid, tid;
	uint32_t event; /* the profile's */
	uint32_t facts; /* see timeline__facts() */
};

/* What only some kinds of sample have, as in struct sample_event. */
struct sample_facts {
	uint64_t peer, size;
	uint32_t detail_at; /* in the timeline's ->details */
	uint16_t flags, detail_size;
};

enum marker_type {
	MARKER_FORK,
	MARKER_EXEC,
	MARKER_EXIT,
	MARKER_LIBRARY,
	MARKER_LOST_RECORDS,
	MARKER_LOST_SAMPLES,
};

struct marker {
	enum marker_type type;
	uint32_t pid, tid; /* of the thread that did it; a loss has none */
	uint64_t time;
	uint64_t number; /* the new task's id, or the count of what was lost */
	char *text; /* the new program's name, the library's path, or NULL */
};

struct timeline {
	const struct profile_filter *filter;
	struct model *tasks; /* without maps; unlike a stream's own, it forgets nothing */
	struct bounds times; /* of all events after the seed */
	ARRAY(struct timed_sample) samples; /* those that passed the filter, in no order */
	ARRAY(struct marker) markers; /* likewise, but in order of time */
	ARRAY(struct sample_facts) facts;
	struct buffer details;
};

/* These return 0 or -ENOMEM. Release the timeline either way. */
int timeline__init(struct timeline *timeline, const struct profile_filter *filter);
/* Takes each event that is no sample, in order of time. */
int timeline__observe(struct timeline *timeline, const struct event *event);
/* Sets *@facts for the struct timed_sample that is to follow. */
int timeline__add_facts(struct timeline *timeline, const struct sample_event *sample,
			uint32_t *facts);
int timeline__add_sample(struct timeline *timeline, struct timed_sample sample);
/* Adds the samples of @from, which another thread has filled with nothing else. */
int timeline__merge(struct timeline *timeline, const struct timeline *from);
/* @moved has the new stack by the address of the old one. Samples of any other are dropped. */
void timeline__move_stacks(struct timeline *timeline, const struct table *moved);
void timeline__release(struct timeline *timeline);

/* All zero for a sample that has none. */
static inline const struct sample_facts *timeline__facts(const struct timeline *timeline,
							 const struct timed_sample *sample)
{
	static const struct sample_facts none;

	return sample->facts ? &timeline->facts.items[sample->facts - 1] : &none;
}

/* Whether the filter lets a sample of that thread at @time pass. */
bool timeline__shows(const struct timeline *timeline, uint32_t pid, uint32_t tid, uint64_t time);
