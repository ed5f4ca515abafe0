/* The formats that a profile can be written in, and what each needs. */
#pragma once

#include "formats/diff.h"

enum format_trait {
	FORMAT_NEEDS_TIMELINE = 1 << 0, /* each sample's time, and so only one recording */
	FORMAT_SEPARATES_EVENTS = 1 << 1, /* any other adds the shown events together */
	FORMAT_HAS_ROWS = 1 << 2, /* it can list callers and callees */
	/* It is read on a terminal, so it is cut to a screenful there, and has its own remarks. */
	FORMAT_FOR_TERMINAL = 1 << 3,
	FORMAT_BINARY = 1 << 4,
	FORMAT_MAY_GZIP = 1 << 5, /* if the output's name ends with .gz */
	FORMAT_INVERTS = 1 << 6, /* it takes a profile after profile__invert() */
	/* Its reader picks among the events and the times, so the profile needs its log. */
	FORMAT_INTERACTIVE = 1 << 7,
};

struct report_format {
	const char *name;
	const char *endings[3]; /* of an output that chooses it; the last is NULL */
	unsigned int traits; /* a set of enum format_trait */
	unsigned int detail; /* what its stacks show, as a set of enum frame_detail */
	unsigned int roots; /* which its stacks need, as 1 << key for each */
	report_format_fn *write;
	diff_format_fn *write_diff; /* NULL if it cannot show a comparison */
};

/* Both return NULL if there is none. */
const struct report_format *report_format__named(const char *name);
const struct report_format *report_format__of_path(const char *path);

bool report_format__gzips(const struct report_format *format, const char *path);
