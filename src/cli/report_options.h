/* The command line of `synthtrace report` and `synthtrace annotate`. */
#pragma once

#include "cli/option.h"
#include "formats/report_format.h"
#include "profile/stack_filter.h"
#include "report/profile_loader.h"

#define TERMINAL_ROWS 30

option_take_fn option__format; /* a pointer to a struct report_format */
option_take_fn option__time_span; /* a struct time_span */

struct report_options {
	ARRAY(const char *) paths; /* of recordings, folders and globs */
	struct input input; /* how each is read */
	const char *output;
	const struct report_format *format;
	struct collect_request request;
	struct stack_filter stack_filter;
	enum profile_weight weight;
	struct report_style style;
	name_list events;
	struct time_span span;
	bool unknown_suffix; /* the output's name has an ending, but not one that picks a format */
	bool wall;
	bool opens;
	bool invert;
	bool has_top;
	bool no_inline;
	bool filtered;
};

void report_options__init(struct report_options *options);
/* Returns what options__parse() does. Release the options either way. */
int report_options__parse(struct report_options *options, const struct subcommand *subcommand,
			  int argc, char **argv);
/* Sets the roots and the detail that the view and the filters need, besides @detail. */
void report_options__set_request(struct report_options *options, unsigned int detail);
/* Adds operands to the paths of -i, or else the default. Returns an exit status. */
int report_options__take_inputs(struct report_options *options, char *const *words, int count);
void report_options__release(struct report_options *options);

/* Filters a loaded profile's stacks, and prepares it. Returns an exit status. */
int report_options__prepare(struct report_options *options, struct profile *profile,
			    enum profile_weight weight);
/* Says what the filters of stacks have left out, and which of them matched nothing. */
void report_options__print_filtered(const struct report_options *options);

/* Fails if no stack has the view's function. An empty table would not show that it was mistyped. */
int report_options__check_function(const struct report_options *options,
				   const struct profile *profile);

/* Says why a profile could not be loaded, if @ret is not 0, and returns the exit status. */
int report_command__load_status(int ret, const struct error *err);

/* Reads the recordings and writes the report. Returns the exit status. */
int report_command__run(struct report_options *options);

struct output_file;

/* Makes the output from a loaded profile. Returns the exit status. */
typedef int report_fn(struct profile *profile, struct report_options *options,
		      struct output_file *output);

/* The same for another command, whose @make gets a timeline of all samples, before any filter. */
int report_command__run_on_all(struct report_options *options, report_fn *make);

/*
 * Writes what @print prints, which returns 0 or a negative errno, or without it the profile. Then
 * gives the cautions, and returns the exit status.
 */
int report_command__write(const struct profile *profile, const struct report_options *options,
			  struct output_file *output,
			  int (*print)(void *context, struct printer *printer), void *context);
