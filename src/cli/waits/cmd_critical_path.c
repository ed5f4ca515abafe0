/* `synthtrace critical-path`: what a thread was held up by, across threads and processes. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/waits/wait_input.h"
#include "formats/waits/wait_formats.h"

#define NAMED_STEPS 20
#define FIELD(member) OPTION_FIELD(struct report_options, member)

struct path_report {
	const struct report_options *options;
	struct wait_graph graph;
	struct critical_path path;
};

static int print_steps(void *context, struct printer *printer)
{
	const struct path_report *report = context;

	return critical_path__table(
		&report->path, &report->graph,
		report->options->has_top ? report->options->style.rows : NAMED_STEPS, printer);
}

static int print_stacks(void *context, struct printer *printer)
{
	const struct path_report *report = context;
	const struct report_format *format = report->options->format;
	const struct timeline *whole = report->graph.timeline;
	struct timeline timeline = {.filter = whole->filter, .tasks = whole->tasks};
	struct report_style style = report->options->style;
	struct profile profile = {0};
	int ret;

	style.timeline = &timeline;
	ret = critical_path__profile(
		&report->path, &report->graph, &profile,
		format->traits & (FORMAT_NEEDS_TIMELINE | FORMAT_INTERACTIVE) ? &timeline : NULL);
	if (!ret && report->options->invert)
		profile__invert(&profile);
	ret = ret ?: format->write(&profile, &style, printer);
	timeline.tasks = NULL;
	timeline__release(&timeline);
	profile__release(&profile);
	return ret;
}

static int find_path(struct path_report *report)
{
	const struct profile_filter *filter = &report->options->request.filter;
	const char *name = report->graph.profile->names.data;
	uint32_t tid = filter->tids.count ? filter->tids.items[0]
					  : critical_path__default_thread(&report->graph);
	int ret = tid ? critical_path__find(&report->path, &report->graph, tid, filter->from,
					    filter->to)
		      : 0;

	if (!tid)
		return message__usage(
			"%s is not of one command; -t picks a thread, and synthtrace waits lists those that waited longest",
			name);
	if (ret == -ESRCH)
		message__print("%s has no thread %u%s", name, tid,
			       filter->to == UINT64_MAX ? "" : " by the end of --time");
	else if (!ret && !report->path.steps.count)
		message__print("%s has nothing of thread %u in that span", name, tid);
	else
		return ret ? message__failure(&(struct error){0}, ret) : EXIT_SUCCESS;
	return EXIT_FAILURE;
}

static int report_path(struct profile *profile, struct report_options *options,
		       struct output_file *output)
{
	struct path_report report = {.options = options};
	int status = wait_input__graph(&report.graph, profile, options) ?: find_path(&report);

	status = status
			 ?: report_command__write(profile, options, output,
						  options->format->traits & FORMAT_FOR_TERMINAL
							  ? print_steps
							  : print_stacks,
						  &report);
	critical_path__release(&report.path);
	wait_graph__release(&report.graph);
	return status;
}

static int parse_and_run(int argc, char **argv)
{
	struct report_options options;
	int status = wait_input__parse(&options, &critical_path_subcommand, argc, argv);

	if (!status && options.request.filter.tids.count > 1)
		status = message__usage("a path starts from one thread, so -t takes only one");
	if (!status && (options.stack_filter.focus.count || options.stack_filter.ignore.count))
		status = message__usage(
			"a path adds up to its span, so it takes no --focus or --ignore; synthtrace waits does");
	status = status ?: report_command__run_on_all(&options, report_path);
	report_options__release(&options);
	return status;
}

static const struct option_spec specs[] = {
	{'t', "tid", "TID", "the thread that was held up; by default a command's main thread",
	 option__ids, FIELD(request.filter.tids), .min = 1},
	{0, "time", "FROM,TO", "the span, as in report; by default the whole run",
	 option__time_span, FIELD(span), .expected = TIME_SPAN_EXPECTED, .repeat = REPEAT_REFUSED},
	{0, "top", "N", "name only the N longest steps, or all for 0; 20 by default",
	 option__number, FIELD(style.rows), .max = UINT32_MAX,
	 OPTION_GIVEN(struct report_options, has_top), .repeat = REPEAT_NOTED},
	{0, "no-inline", NULL, "leave out the frames of inlined functions", option__set,
	 FIELD(no_inline)},
};
static const struct option_group own_options = OPTION_GROUP("Path", specs);

const struct subcommand critical_path_subcommand = {
	.name = "critical-path",
	.job = "show what held a thread up, across threads and processes",
	.usage = "[-t TID] [--time FROM,TO] [OPTIONS] [FILE]...",
	.examples = "  synthtrace --off-cpu --args -- make -j8 && synthtrace critical-path\n"
		    "  synthtrace critical-path -t 1234 --time 2.1s,2.4s -o path.svg\n",
	.notes =
		"The table has the steps in order of time. The other formats have the stacks of the\n"
		"threads on the path, which add up to the span, in microseconds.\n",
	.operands = OPERANDS_WORDS,
	.run = parse_and_run,
	.uses = {{&own_options, 0},
		 {&report_output_options, 0},
		 {&open_options, 0},
		 {&frame_options, 0},
		 {&invert_options, 0},
		 {&report_input_options, 0},
		 {&job_options, 0},
		 {&symbol_options, offsetof(struct report_options, input)}},
};
