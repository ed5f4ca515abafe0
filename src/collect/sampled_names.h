/*
 * Under sudo, the user who is to read the recording often may not read the kernel's symbols, or the
 * files of a container. This keeps in that user's cache the names of the functions that samples
 * hit there, and of no others.
 */
#pragma once

#include "collect/collector_part.h"
#include "event/event.h"

/* Hits in one mapping. */
struct name_hits {
	struct mapping_ref ref; /* holds its image */
	ARRAY(uint64_t) offsets; /* from its start, of those that have no line yet */
	struct buffer lines; /* see kept_names.h */
};

typedef ARRAY(struct name_hits) name_hits_list;

struct sampled_names {
	struct collector_part part;
	struct table seen; /* by the hash of an image and an offset in it */
	name_hits_list pending;
	bool writing;
	uint64_t next_write; /* the earliest time for that */
	uint64_t pause; /* after that one */
};

extern const struct collector_part_ops sampled_names__ops;

/* Whether this run keeps any. */
static inline bool sampled_names__wanted(const struct sampled_names *names)
{
	const struct collector_state *collector = names->part.collector;

	return collector->keeps_copies && collector->jobs.context->owner.other;
}

/* After collector__hit(), which has begun the copy that makes this needless. 0 or -ENOMEM. */
int sampled_names__hit(struct sampled_names *names, uint32_t pid, const struct mapping *mapping,
		       uint64_t address);
