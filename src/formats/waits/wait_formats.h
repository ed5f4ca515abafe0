/* Writes the longest waits, their groups and a critical path. Each returns 0 or a negative errno.
 */
#pragma once

#include "formats/report.h"
#include "profile/waits/critical_path.h"
#include "profile/waits/wait_list.h"

struct wait_report {
	const struct wait_graph *graph;
	wait_list waits;
	const wait_groups *groups; /* to show in their place, or NULL */
	size_t rows; /* the most to show */
	const char *input; /* what to give -i for the same recordings, or NULL */
};

int wait_report__table(const struct wait_report *report, struct printer *printer);
int wait_report__json(const struct wait_report *report, struct printer *printer);

/* Names the @rows longest rows, or all for 0, and adds up the others between them. */
int critical_path__table(const struct critical_path *path, const struct wait_graph *graph,
			 size_t rows, struct printer *printer);
