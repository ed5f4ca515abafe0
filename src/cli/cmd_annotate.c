/* `synthtrace annotate`: which lines of a function the samples fell on. */
#include <getopt.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/report_options.h"

static const struct report_format annotated_source = {
	.name = "source", .detail = DETAIL_INLINED | DETAIL_LINES, .write = report__annotate};

static const struct option_spec annotate_specs[] = {
	{'o', "output", "FILE", "write here", option__text,
	 OPTION_FIELD(struct report_options, output), .repeat = REPEAT_REFUSED},
	{0, "source-dir", "DIR", "look here first for source files, by the ends of their paths",
	 option__text, OPTION_FIELD(struct report_options, style.source_dir),
	 .repeat = REPEAT_NOTED, .manual = "A file that is found there is used whatever its age."},
	{0, "no-inline", NULL, "count inlined code to the line that calls it", option__set,
	 OPTION_FIELD(struct report_options, no_inline)},
};
static const struct option_group annotate_options = OPTION_GROUP("Output", annotate_specs);

static int run(int argc, char **argv)
{
	struct report_options options;
	int status;

	report_options__init(&options);
	options.format = &annotated_source;
	status = report_options__parse(&options, &annotate_subcommand, argc, argv);
	if (!status &&
	    (optind == argc || !*argv[argc - 1] || (optind + 1 < argc && !options.paths.count)))
		status = message__usage("annotate needs the name of one function");
	status = status ?: report_options__take_inputs(&options, argv + optind, argc - optind - 1);
	if (!status) {
		options.style.view = (struct profile_view){
			{KEY_FUNCTION, KEY_LINE}, .side = CALLS_WITHIN, .function = argv[argc - 1]};
		options.request.roots = 1U << KEY_PROCESS;
		options.style.with_source = true;
		status = report_command__run(&options);
	}
	report_options__release(&options);
	return status;
}

const struct subcommand annotate_subcommand = {
	.name = "annotate",
	.job = "show a function's source, with each line's share of the samples",
	.usage = "[-i FILE]... [OPTIONS] FUNCTION",
	.examples = "  synthtrace annotate parse_line\n"
		    "  synthtrace annotate --source-dir ~/src/glibc _int_malloc\n",
	.notes =
		"The function's binary needs debug information. report -s function lists the names.\n",
	.operands = OPERANDS_WORDS,
	.run = run,
	.uses = {{&annotate_options, 0},
		 {&filter_options, 0},
		 {&frame_options, 0},
		 {&report_input_options, 0},
		 {&job_options, 0},
		 {&symbol_options, offsetof(struct report_options, input)}},
};
