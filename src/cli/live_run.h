/* What every subcommand that traces does around its run: signals, limits and the exit status. */
#pragma once

#include "cli/record_options.h"

/* Call it after the command has been forked, which is to inherit none of this. */
void live_run__prepare(struct record_options *options);

/* Ends the run as a signal would. Any thread may call it. */
void live_run__stop(void);
bool live_run__is_stopping(void);

/* A run that is cut short ends its command, as perf does. One that fails lets it run its course. */
int live_run__exit_status(struct command *command, const struct recording_stats *stats,
			  bool failed);
