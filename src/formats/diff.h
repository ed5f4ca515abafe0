/* Writes a comparison of two profiles, in each of the formats. */
#pragma once

#include "formats/report.h"
#include "profile/compare/comparison.h"

/* Each returns 0 or a negative errno. */
typedef int diff_format_fn(const struct comparison *comparison, const struct report_style *style,
			   struct printer *printer);
diff_format_fn diff__table, diff__json, diff__flame_graph;

/*
 * Says which binaries did not line up plainly, and what was done about it, in lines that are not
 * escaped. 0 or -ENOMEM.
 */
int diff__explain_binaries(const struct comparison *comparison, unknown_line_fn line,
			   void *context);

/* What times are shown in: "ms", or else "events" or "samples". */
const char *diff__unit(const struct comparison *comparison);
/* The time of @counts for each run or second, in that unit. */
double diff__amount(const struct comparison *comparison, enum side side,
		    const struct counts *counts);

static inline const char *side__name(enum side side)
{
	return side == BEFORE ? "before" : "after";
}
