/* The subcommands, and the groups of options that they share. */
#pragma once

#include "cli/option.h"

extern const struct subcommand record_subcommand;
extern const struct subcommand top_subcommand;
extern const struct subcommand push_subcommand;
extern const struct subcommand report_subcommand;
extern const struct subcommand diff_subcommand;
extern const struct subcommand annotate_subcommand;
extern const struct subcommand waits_subcommand;
extern const struct subcommand critical_path_subcommand;
extern const struct subcommand maps_subcommand;
extern const struct subcommand lookup_subcommand;
extern const struct subcommand tree_subcommand;
extern const struct subcommand convert_subcommand;
extern const struct subcommand archive_subcommand;
extern const struct subcommand check_subcommand;

/* In the order of --help and the man page. The last is NULL. */
extern const struct subcommand *const subcommands[];

/* For a struct record_options. */
extern const struct option_group target_options, sampling_options, stack_options,
	record_output_options, cache_options, tuning_options;
/* For a struct capture_config. */
extern const struct option_group kernel_options;
/* For a struct report_options. */
extern const struct option_group report_input_options, job_options, report_output_options,
	open_options, source_options, weight_options, row_options, filter_options, frame_options,
	invert_options;
/* For a struct input. */
extern const struct option_group input_options, symbol_options;
/* For a struct process_query. */
extern const struct option_group process_query_options;
