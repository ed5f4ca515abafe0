/*
 * Options are declared in tables, in groups that subcommands share. The parser, --help, the man
 * page and the completions all read those tables.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In place of an exit status: --help or --version has been answered, so there is nothing to run. */
#define OPTIONS_ANSWERED (-1)

struct option_spec;

/*
 * Stores @text in @field. Returns 0, -EINVAL for a bad value, which the parser then reports,
 * -ENOMEM, or an exit status after a message of its own.
 */
typedef int option_take_fn(void *field, const char *text, const struct option_spec *spec);

option_take_fn option__set, option__clear; /* a bool */
option_take_fn option__text, option__path; /* a const char *; a path is never empty */
option_take_fn option__number; /* 4 or 8 bytes, from ->min to ->max */
option_take_fn option__size; /* a uint64_t of bytes, from ->min to ->max */
option_take_fn option__seconds; /* a uint64_t of nanoseconds, from ->min to any ->max */
option_take_fn option__choice; /* an enum: the word's place in ->choices */
option_take_fn option__ids; /* an id_list, which grows by ids from ->min up */
option_take_fn option__pattern; /* a frame_patterns, which grows by one */

/* What becomes of a second value that differs from the first. */
enum option_repeat {
	REPEAT_TAKEN,
	REPEAT_NOTED, /* it replaces the first, such as an alias's, with a message */
	REPEAT_REFUSED,
};

struct option_spec {
	char letter; /* or 0 */
	const char *name; /* or NULL */
	const char *value; /* such as "FILE"; NULL if it takes none; "[=SIZE]" if it may */
	const char *help; /* a phrase that fits the rest of the line */
	option_take_fn *take;
	size_t offset, size; /* of the field in the group's struct */
	size_t given; /* see OPTION_GIVEN() */
	uint64_t min, max;
	const char *choices; /* such as "one|two"; the shells complete them */
	const char
		*expected; /* for the message about a bad value; by default the choices or range */
	enum option_repeat repeat;
	const char *manual; /* sentences that follow ->help in the man page */
};

/* Its ->take gets "" if there is none. */
static inline bool option__value_is_optional(const struct option_spec *spec)
{
	return spec->value && *spec->value == '[';
}

#define OPTION_FIELD(type, member) \
	.offset = offsetof(type, member), .size = sizeof(__typeof__(((type *)0)->member))
/* Also sets this bool. */
#define OPTION_GIVEN(type, member) .given = (offsetof(type, member) + 1)

struct option_group {
	const char *title; /* or NULL, to go on under the title before */
	const struct option_spec *specs;
	size_t count;
};

#define OPTION_GROUP(title, specs)                             \
	{                                                      \
		title, specs, sizeof(specs) / sizeof(*(specs)) \
	}

enum operands {
	OPERANDS_NONE,
	OPERANDS_WORDS,
	OPERANDS_COMMAND, /* the first one ends the options */
};

struct subcommand {
	const char *name;
	const char *job; /* a phrase, such as "list the processes of a recording" */
	const char *usage; /* what follows the name */
	const char *examples, *notes; /* whole lines, before and after the options; or NULL */
	enum operands operands;
	int (*run)(int argc, char **argv); /* argv[0] is its name; returns the exit status */
	struct option_use {
		const struct option_group *group;
		size_t offset; /* of the group's struct in the subcommand's */
	} uses[16]; /* up to the first without a group */
};

/* -h, which every subcommand has. */
extern const struct option_spec help_option;

/*
 * Fills in @values, and leaves the operands at argv + optind. Returns EXIT_SUCCESS,
 * OPTIONS_ANSWERED, or another exit status after saying what is wrong.
 */
int options__parse(const struct subcommand *subcommand, void *values, int argc, char **argv);
