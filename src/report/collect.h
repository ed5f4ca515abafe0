/* Adds recordings up into a profile, with the same result for any number of threads. */
#pragma once

#include "formats/perfdata/read/reader.h"
#include "profile/profile_sink.h"

/* What other files of its run have added of a recording. A zero stands for nothing. */
struct counted_times {
	uint64_t until, from; /* its start up to ->until, and its end from ->from on */
};

static inline bool counted_times__hold(const struct counted_times *counted, uint64_t time)
{
	return time < counted->until || (counted->from && time >= counted->from);
}

struct collect_request {
	unsigned int roots; /* as in struct profile_feed */
	unsigned int detail; /* likewise */
	struct profile_filter filter;
	struct counted_times counted; /* the loader sets it */
	unsigned int threads; /* at least 1 */
	struct program_starts *program_starts; /* the loader fills it; may be NULL */
	bool logs; /* fills the profile's log */
	struct timeline *timeline; /* also gets each sample; may be NULL */
	bool in_any_order; /* the timeline's samples need not be in that of the file */
	bool at_peak; /* the loader sets the filter's ->peak */
	bool only_for_waits; /* the timeline gets no samples of a recording that has no waits */
	bool unfiltered; /* the caller applies the filter itself, to what it finds in all samples */
};

/*
 * Adds one recording, whose history @symbolizer has observed unless it is a stream. @jits has
 * observed it in either case, and may be NULL. @times gets
 * those of its samples, before any filter. 0 or a negative errno, described in @err.
 */
int collect__recording(struct profile *profile, struct reader *reader,
		       struct symbolizer *symbolizer, struct jit_symbols *jits,
		       const struct collect_request *request, struct bounds *times,
		       struct error *err);
