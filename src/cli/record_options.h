/* The command line of a recording. */
#pragma once

#include "cli/option.h"
#include "session/recording.h"

struct record_options {
	struct recording_config config;
	char *const *command; /* or NULL */
	const char *stats_path; /* or NULL */
	bool quiet;
	bool frequency_given;
	bool off_cpu;
	bool heap;
	char *heap_library; /* its path, or NULL */
};

option_take_fn record_options__take_ready_fd, record_options__take_frequency;

/* Sets the defaults. */
void record_options__init(struct record_options *options);

/* Returns what options__parse() does. Release the options either way. */
int record_options__parse(struct record_options *options, int argc, char **argv);
/* For another subcommand: checks the targets and the sampling. Returns an exit status. */
int record_options__complete_without_output(struct record_options *options);
void record_options__release(struct record_options *options);
