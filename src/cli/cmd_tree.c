/* `synthtrace tree`: the processes of a recording, with their execs, lifetimes and samples. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/process_query.h"
#include "cli/reading.h"
#include "report/process_tree.h"

struct tree_command {
	struct input input;
	struct process_query only;
	struct tree_query query;
};

static int print_tree(struct input *input, struct printer *out, void *context)
{
	const struct reader_summary *summary = reader__summary(input->reader);
	struct tree_command *command = context;
	struct error err = {0};
	int ret;

	if (command->only.has_pid && process_query__find(&command->only, input->reader))
		return EXIT_FAILURE;
	if (summary->lost_records)
		message__print(
			"%" PRIu64
			" events were lost, so the tree is uncertain: it may lack processes and execs",
			summary->lost_records);
	command->query.only = command->only.process;
	ret = process_tree__write(input, &command->query, out, &err);
	if (!ret && command->query.totals && command->query.format == TREE_TEXT)
		message__print(
			"TOTAL-TIME is a sum over processes that may overlap; with --off-cpu, critical-path shows which of them set the run's length");
	return ret ? message__failure(&err, ret) : EXIT_SUCCESS;
}

static int parse_and_run(int argc, char **argv)
{
	struct tree_command command = {.input.path = INPUT_DEFAULT};

	return options__parse(&tree_subcommand, &command, argc, argv)
		       ?: reading__run(&command.input, print_tree, &command);
}

static const struct option_spec specs[] = {
	{'p', "pid", "PID", "only this process and its descendants", process_query__take_pid,
	 OPTION_FIELD(struct tree_command, only), .expected = "one process ID"},
	{'l', "long", NULL, "add durations, and the totals of subtrees", option__set,
	 OPTION_FIELD(struct tree_command, query.totals)},
	{'s', "sort", "KEY", "as -l, with siblings by duration, samples...", option__choice,
	 OPTION_FIELD(struct tree_command, query.order),
	 OPTION_GIVEN(struct tree_command, query.totals),
	 .choices = "start|duration|samples|total-time|total-samples",
	 .manual =
		 "The other keys are start (the default), total-time and total-samples. All but start put the largest first."},
	{0, "format", "FORMAT", "what to write: text (default) or json", option__choice,
	 OPTION_FIELD(struct tree_command, query.format), .choices = "text|json"},
};
static const struct option_group tree_options = OPTION_GROUP(NULL, specs);

const struct subcommand tree_subcommand = {
	.name = "tree",
	.job = "list the processes of a recording under their parents",
	.usage = "[-i FILE] [-p PID] [OPTIONS]",
	.examples = "  synthtrace -- make && synthtrace tree\n"
		    "  synthtrace --args -- make -j8 && synthtrace tree -s total-time\n",
	.notes = "A process has one row from its start, and one more from each exec. A START or\n"
		 "END of - lies outside the recording.\n",
	.run = parse_and_run,
	.uses = {{&input_options, 0}, {&tree_options, 0}},
};
