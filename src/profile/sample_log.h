/*
 * When each of a profile's stacks was sampled, to the millisecond. Its memory is bounded: beyond
 * SAMPLE_LOG_MAX, its steps of time get longer. Zero is empty.
 */
#pragma once

#include <stdint.h>

#include "base/array.h"

/* Entries, besides one for each stack. */
#define SAMPLE_LOG_MAX 2000000
/* The time of a sample that the recording gives none. */
#define SAMPLE_LOG_UNTIMED UINT64_MAX
#define SAMPLE_LOG_DROPPED (-1)

/* Some samples of one stack within one step. */
struct log_entry {
	uint64_t time; /* in milliseconds, since 1970 if the recording has a date */
	uint64_t period;
	uint32_t stack; /* its index in the profile */
	uint32_t samples;
};

struct sample_log {
	ARRAY(struct log_entry) entries; /* in no order */
	unsigned int coarseness; /* how often the steps were made longer */
	size_t limited; /* the count of entries after the last sample_log__limit() */
};

/* In milliseconds. */
uint64_t sample_log__step(const struct sample_log *log);

/* All of these return 0 or -ENOMEM. */
int sample_log__add(struct sample_log *log, struct log_entry entry);
/* @stacks has, for each stack of @from, its index in @log or SAMPLE_LOG_DROPPED. */
int sample_log__merge(struct sample_log *log, const struct sample_log *from, const int *stacks);
/* Brings it within the limit. The step then does not depend on how the samples came in. */
int sample_log__limit(struct sample_log *log);
/* Moves each entry to the start of its step, joins those that are alike, and sorts by time. */
int sample_log__sort(struct sample_log *log);
