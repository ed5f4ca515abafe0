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

/* A row of a path's table. Its texts are safe to show. */
struct path_line {
	uint64_t at, length; /* from the start of the path */
	double running, runnable; /* shares of its length */
	const char *text, *place; /* the second may be empty */
};

typedef void path_line_fn(void *context, const struct path_line *line);

/* Both name the @rows longest rows, or all for 0, and add up the others between them. */
int critical_path__lines(const struct critical_path *path, const struct wait_graph *graph,
			 size_t rows, path_line_fn *take, void *context);
int critical_path__table(const struct critical_path *path, const struct wait_graph *graph,
			 size_t rows, struct printer *printer);
