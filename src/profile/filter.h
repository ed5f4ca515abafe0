/* Which samples go into a profile. */
#pragma once

#include <stdatomic.h>

#include "base/ids.h"
#include "event/event.h"

/* One of a list of names with commas between them. A name may hold a comma or blanks itself. */
struct listed_name {
	char *name; /* without the blanks around it */
	const char *list; /* as it was typed, which counts as a name too */
	atomic_bool found; /* set when a sample has it */
};

typedef ARRAY(struct listed_name) name_list;

struct time_range {
	uint64_t from, to; /* both included */
};

typedef ARRAY(struct time_range) time_ranges;

/* An empty list lets all pass. The ids are sorted. */
struct profile_filter {
	id_list pids, tids;
	name_list names; /* the thread's or its process's */
	uint64_t from, to; /* both included */
	const struct time_range *gaps; /* what is left out between those */
	size_t gap_count;
	uint64_t peak; /* unless 0, the moment that heap-live shows, in place of ->to */
	bool is_continued; /* a later recording is read too */
};

/* Any number of threads may ask at once. A sample that lasts passes if some of its time does. */
bool profile_filter__passes(const struct profile_filter *filter, const struct event *sample);

/* The same, whatever its time. */
bool profile_filter__has_task(const struct profile_filter *filter, const struct event *sample);

/* How much of @stretch lies in the filter's span and in none of its gaps. */
uint64_t profile_filter__time_in(const struct profile_filter *filter, struct stretch stretch);

/* Cuts the period and the time of a sample that passes down to what lies in the span. */
void profile_filter__clip(const struct profile_filter *filter, struct event *event);

/* What a profile calls task @id, whose name in a sample is @comm. */
static inline const char *comm__or_default(const char *comm, uint32_t id)
{
	if (comm && *comm)
		return comm;
	return id ? "[unnamed]" : "swapper";
}
