#include "cli/commands.h"

const struct subcommand *const subcommands[] = {
	&record_subcommand,  &top_subcommand,		&push_subcommand,
	&report_subcommand,  &diff_subcommand,		&annotate_subcommand,
	&waits_subcommand,   &critical_path_subcommand, &maps_subcommand,
	&lookup_subcommand,  &tree_subcommand,		&convert_subcommand,
	&archive_subcommand, &check_subcommand,		NULL,
};
