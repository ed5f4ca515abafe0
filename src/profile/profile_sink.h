/* Feeds a profile with events, from a live run or a file. */
#pragma once

#include "event/sink.h"
#include "profile/filter.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

struct jit_symbols;
struct timeline;

/* All that it points to must outlive the sink. */
struct profile_feed {
	struct profile *profile; /* with its events added */
	const uint32_t *event_of_attr; /* NULL if a sample's ->attr is the index of its event */
	struct symbolizer *symbolizer; /* the sink shows it the events that are no samples */
	struct jit_symbols *jits; /* names JIT code; may be NULL */
	const char *arch; /* as uname -m, for unwinding; NULL for this machine's */
	const struct profile_filter *filter; /* NULL lets all pass */
	unsigned int roots; /* 1 << key for each root that stacks get besides their thread */
	unsigned int detail; /* a set of enum frame_detail */
	struct timeline *timeline; /* also gets each sample; may be NULL */
	/* Unless NULL, the profile's log gets each sample, with this added to its time. */
	const int64_t *log_offset;
	/* Some code is named only when the sink finishes. Until then, leave the profile alone. */
	bool names_last;
};

/* NULL without memory. */
struct sink *profile_sink__new(const struct profile_feed *feed);

/* Gives an empty profile the events of a live run, in the order of their ->attr. 0 or -ENOMEM. */
int profile_sink__add_events(struct profile *profile, const struct recording_info *info);
