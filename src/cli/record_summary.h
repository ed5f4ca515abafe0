/* What is said of a recording while it runs and when it has ended. */
#pragma once

#include "session/recording.h"

void record_summary__status(const struct recording_stats *stats);

/* With @quiet, only what went wrong. */
void record_summary__print(const struct recording_config *config,
			   const struct recording_stats *stats, bool quiet);

struct named_count {
	const char *name;
	uint64_t value;
};

/* Writes the JSON of --stats, and closes @file. @more is NULL, or ends without a name. */
int record_summary__write(const struct recording_stats *stats, const struct named_count *more,
			  struct output_file *file, struct error *err);
