/* Writes a profile's shown events, in each of the formats. */
#pragma once

#include "profile/rows.h"

struct program_starts;
struct timeline;
struct gzip;

struct report_style {
	size_t rows; /* the most that a table has for one event; 0 for all */
	struct profile_view view;
	const char *title; /* of a flame graph; NULL for the recording's name */
	const char *source_dir; /* where to look first for source files, or NULL */
	bool with_source; /* the output holds source text */
	bool opens_inverted; /* of a page */
	const struct timeline *timeline; /* for a format that needs it */
	const struct program_starts *program_starts; /* with ->with_source */
	bool verbose; /* as in report__explain_unknown() */
	bool one_line; /* for report__json() */
	bool no_labels; /* in report__pprof(), roots are only frames */
};

/* Text on its way to a descriptor. The first failure stays, so a writer need not check each. */
struct printer {
	int fd;
	int error;
	bool holds; /* nothing is written before printer__finish() */
	struct buffer text;
	struct gzip *gzip;
};

/* Makes all that is written one gzip stream. 0 or -ENOMEM. */
int printer__compress(struct printer *printer);
/* Writes out ->text once there is enough of it. Returns the first failure so far, or 0. */
int printer__drain(struct printer *printer);
/* Writes out the rest, and frees the memory. Returns the first failure, or 0. */
int printer__finish(struct printer *printer);

/* Each returns 0 or a negative errno. Folded stacks and flame graphs add the events together. */
typedef int report_format_fn(const struct profile *profile, const struct report_style *style,
			     struct printer *printer);
report_format_fn report__table, report__folded, report__json, report__pprof, report__flame_graph;
/* For a view of CALLS_WITHIN, by function and line. */
report_format_fn report__annotate;

typedef void (*unknown_line_fn)(void *context, const char *text, bool heading);

/* Adds a line to the table of the struct printer that is its context. */
void report__print_line(void *printer, const char *text, bool heading);

/* Lines that head a table: an event's sums, and as much of where and when as the recordings say. */
void report__event_line(const struct profile *profile, uint32_t index, struct buffer *out);
void report__origin_line(const struct profile *profile, struct buffer *out);

/*
 * Says how many samples of @event, which may be SHOWN_EVENTS, stayed unknown and why, in lines that
 * are not escaped. At most two unless @verbose, and none if all are known. 0 or -ENOMEM.
 */
int report__explain_unknown(const struct profile *profile, uint32_t event, bool verbose,
			    unknown_line_fn line, void *context);

static inline double report__percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
