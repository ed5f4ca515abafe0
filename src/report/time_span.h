/* The value of --time: as it was typed, and as it falls on a set of recordings. */
#pragma once

#include "base/clock_time.h"
#include "profile/filter.h"
#include "profile/profile.h"
#include "report/input_set.h"

#define TIME_SPAN_EXPECTED \
	"FROM,TO as in 06:58,06:59 or '2025-03-14 06:58,06:59 +0100' (set TZ for a zone's name), from the start or end as in 1s, or -20s, in seconds as in 8123.4,8125, or percentages as in 10%/2 or 0%-10%"

enum span_kind {
	SPAN_ALL,
	SPAN_SECONDS, /* in each recording's own time */
	SPAN_OFFSETS,
	SPAN_PERCENT,
	SPAN_CLOCK,
};

struct span_fraction {
	double from, to;
};

/* A time with a unit: after the start of the recordings, or before their end. */
struct span_offset {
	uint64_t ns;
	bool from_end;
};

/* Zero is all the time there is. */
struct time_span {
	enum span_kind kind;
	const char *option, *text; /* for messages */
	time_ranges seconds;
	struct span_offset offsets[2];
	ARRAY(struct span_fraction) fractions;
	struct clock_time from, to; /* an end that is open has no ->unit */
	bool is_single; /* there is only ->from, which stands for its whole unit */
};

/* What these functions return, with the reason in @err, for a span that cannot be meant. */
#define SPAN_SENSELESS (-EDOM)

/* Replaces @span, which borrows @option and @text. -EINVAL if the text is no span at all. */
int time_span__parse(struct time_span *span, const char *option, const char *text,
		     struct error *err);
void time_span__release(struct time_span *span);

/* A span in the times of one set of recordings. */
struct resolved_span {
	time_ranges ranges; /* in order, and apart */
	bool on_wall_clock; /* they are nanoseconds since 1970 */
	struct time_zone zone;
	bool ambiguous; /* the recordings have these clock times more than once */
};

/*
 * Unless the span is in seconds, the set's outlines must have their times. Returns 0 or a
 * negative errno. Free ->ranges.items either way.
 */
int time_span__resolve(const struct time_span *span, const struct input_set *set,
		       struct resolved_span *resolved, struct error *err);

/* Whether the span may hold a part of the recording. */
bool resolved_span__touches(const struct resolved_span *resolved,
			    const struct perfdata_outline *outline);

/* Sets the times of @filter for a recording. Its gaps are kept in @gaps. 0 or -ENOMEM. */
int resolved_span__set_filter(const struct resolved_span *resolved, int64_t wall_offset,
			      struct profile_filter *filter, time_ranges *gaps);

/* From the start of the set to its end, counted as the span's ranges are. */
struct bounds resolved_span__extent(const struct resolved_span *resolved,
				    const struct input_set *set);

/* Appends one of those times. */
void resolved_span__format(const struct resolved_span *resolved, uint64_t time, struct buffer *out);
