/* How `waits` and `critical-path` take their options and recordings. Each returns an exit status.
 */
#pragma once

#include "cli/report_options.h"
#include "profile/waits/wait_graph.h"

/* Release the options either way. */
int wait_input__parse(struct report_options *options, const struct subcommand *subcommand, int argc,
		      char **argv);

/* Filters and prepares the loaded profile, and finds its waits. Release the graph either way. */
int wait_input__graph(struct wait_graph *graph, struct profile *profile,
		      struct report_options *options);
