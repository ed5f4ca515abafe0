/* `synthtrace waits`: the longest single waits, and what ended them. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/waits/wait_input.h"
#include "formats/waits/wait_formats.h"

#define TERMINAL_WAITS 10
#define FIELD(member) OPTION_FIELD(struct waits_command, member)

struct waits_command {
	struct report_options options;
	bool group;
};

static int print_table(void *report, struct printer *printer)
{
	return wait_report__table(report, printer);
}

static int print_json(void *report, struct printer *printer)
{
	return wait_report__json(report, printer);
}

static int report_waits(struct profile *profile, struct report_options *options,
			struct output_file *output)
{
	const struct waits_command *command = CONTAINER_OF(options, struct waits_command, options);
	struct wait_graph graph = {0};
	struct wait_report report = {.graph = &graph, .rows = options->style.rows ?: SIZE_MAX};
	wait_groups groups = {0};
	int status = wait_input__graph(&graph, profile, options);

	if (!options->has_top && options->style.rows && !command->group)
		report.rows = TERMINAL_WAITS;
	if (!status && (wait_list__longest(&graph, &options->request.filter, &report.waits) ||
			(command->group && wait_list__group(&graph, &report.waits, &groups))))
		status = message__failure(&(struct error){0}, -ENOMEM);
	if (options->paths.count == 1 && strcmp(options->paths.items[0], INPUT_DEFAULT) != 0)
		report.input = options->paths.items[0];
	report.groups = command->group ? &groups : NULL;
	status = status
			 ?: report_command__write(profile, options, output,
						  options->format->traits & FORMAT_FOR_TERMINAL
							  ? print_table
							  : print_json,
						  &report);
	free(groups.items);
	free(report.waits.items);
	wait_graph__release(&graph);
	return status;
}

static int parse_and_run(int argc, char **argv)
{
	struct waits_command command = {0};
	struct report_options *options = &command.options;
	int status = wait_input__parse(options, &waits_subcommand, argc, argv);

	if (!status && !(options->format->traits & FORMAT_FOR_TERMINAL) &&
	    strcmp(options->format->name, "json") != 0)
		status = message__usage("waits writes a table or json, and not %s",
					options->format->name);
	if (!status && options->events.count)
		status = message__usage("waits has no use for -e");
	/* A wait is picked by its own stack, and keeps its waker. */
	options->stack_filter.spared = 1U << KIND_WAKEUP;
	status = status ?: report_command__run_on_all(options, report_waits);
	report_options__release(options);
	return status;
}

static const struct option_spec specs[] = {
	{'o', "output", "FILE", "write here; .json sets the format", option__text,
	 FIELD(options.output), .repeat = REPEAT_REFUSED},
	{0, "format", "FORMAT", "what to write: table (default) or json", option__format,
	 FIELD(options.format), .choices = "table|json", .repeat = REPEAT_NOTED},
	{0, "group", NULL, "a row for each place: count, median, 99th percentile, maximum",
	 option__set, FIELD(group)},
	{0, "top", "N", "show only the N longest, or all for 0; 10 on a terminal", option__number,
	 FIELD(options.style.rows), .max = UINT32_MAX,
	 OPTION_GIVEN(struct waits_command, options.has_top), .repeat = REPEAT_NOTED},
	{0, "no-inline", NULL, "leave out the frames of inlined functions", option__set,
	 FIELD(options.no_inline)},
};
static const struct option_group own_options = OPTION_GROUP("Output", specs);

const struct subcommand waits_subcommand = {
	.name = "waits",
	.job = "list the longest waits, and what ended each",
	.usage = "[OPTIONS] [FILE]...",
	.examples = "  synthtrace --off-cpu -p PID --duration 10 && synthtrace waits\n"
		    "  synthtrace waits --focus handle_request --group\n",
	.notes = "The filters pick waits by the thread that waited. A wait is listed whole if any\n"
		 "of it lies in --time.\n",
	.operands = OPERANDS_WORDS,
	.run = parse_and_run,
	.uses = {{&own_options, 0},
		 {&filter_options, 0},
		 {&frame_options, 0},
		 {&report_input_options, 0},
		 {&job_options, 0},
		 {&symbol_options, offsetof(struct report_options, input)}},
};
