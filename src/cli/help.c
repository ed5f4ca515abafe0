#include "cli/help.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/message.h"

#define HELP_COLUMN 27

static void print_option(const struct option_spec *spec)
{
	int width = spec->letter ? printf("  -%c", spec->letter) : printf("    ");

	if (spec->name)
		width += printf("%s--%s", spec->letter ? ", " : "  ", spec->name);
	if (spec->value)
		width += printf("%s%s", option__value_is_optional(spec) ? "" : " ", spec->value);
	printf("%*s  %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", spec->help);
}

int help__print(const struct subcommand *subcommand)
{
	if (subcommand == &record_subcommand) {
		puts("synthtrace is a sampling profiler for Linux that never names the wrong code.");
		printf("Usage: synthtrace [record] %s\n\n%s\nSubcommands, each with its own --help:\n",
		       subcommand->usage, subcommand->examples);
		for (const struct subcommand *const *each = subcommands; *each; each++)
			printf("  %-15s%s\n", (*each)->name, (*each)->job);
	} else {
		printf("Usage: synthtrace %s %s\n%c%s.\n\n%s", subcommand->name, subcommand->usage,
		       toupper(*subcommand->job), subcommand->job + 1, subcommand->examples ?: "");
	}
	for (const struct option_use *use = subcommand->uses; use->group; use++) {
		if (use->group->title)
			printf("\n%s:\n", use->group->title);
		for (size_t i = 0; i < use->group->count; i++)
			print_option(&use->group->specs[i]);
	}
	print_option(&help_option);
	if (subcommand->notes)
		printf("\n%s", subcommand->notes);
	return fflush(stdout) || ferror(stdout) ? message__output_failure(-errno)
						: OPTIONS_ANSWERED;
}
