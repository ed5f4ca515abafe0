/* `synthtrace report`: where a recording's samples fell. */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli/browser.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/report_options.h"
#include "cli/sudo.h"
#include "profile/heap_frames.h"
#include "profile/program_starts.h"
#include "profile/timeline.h"
#include "report/event_choice.h"
#include "session/output_file.h"

static int print_cautions(const struct profile *profile, const struct report_options *options)
{
	const char *runtime = heap_frames__managed_runtime(profile);

	if (runtime)
		message__print(
			"objects inside the heap of %s are not sampled; at most that heap's growth shows",
			runtime);
	if (options->unknown_suffix)
		message__print(
			"wrote the table, since the ending of %s picks no format; use --format, or .html (for a browser), .svg, .pb.gz, .json or .folded",
			options->output);
	if (!profile->samples)
		message__print("%s has no samples", profile->names.data);
	else if (!profile->stacks.count && options->filtered)
		message__print("none of the %" PRIu64 " samples passes the filters",
			       profile->samples);
	if (profile->lost_records)
		message__print("%" PRIu64 " records were lost while recording",
			       profile->lost_records);
	if (profile->lost_samples)
		message__print("%" PRIu64 " samples were lost while recording",
			       profile->lost_samples);
	if (options->format->traits & FORMAT_FOR_TERMINAL)
		return 0;
	return report__explain_unknown(profile, SHOWN_EVENTS, options->style.verbose, message__line,
				       NULL);
}

int report_command__write(const struct profile *profile, const struct report_options *options,
			  struct output_file *output,
			  int (*print)(void *context, struct printer *printer), void *context)
{
	struct error err = {0};
	struct printer printer = {.fd = output_file__stage(output, &err)};
	int ret, flushed;

	if (printer.fd < 0)
		return message__failure(&err, printer.fd);
	ret = report_format__gzips(options->format, options->output) ? printer__compress(&printer)
								     : 0;
	if (!ret)
		ret = print ? print(context, &printer)
			    : options->format->write(profile, &options->style, &printer);
	flushed = printer__finish(&printer);
	if (ret || flushed)
		ret = error__system(&err, ret ?: flushed, "cannot write %s",
				    output_file__name(output));
	ret = ret ?: output_file__publish(output, &err) ?: print_cautions(profile, options);
	if (ret)
		return message__failure(&err, ret);
	return options->opens ? browser__open(options->output) : EXIT_SUCCESS;
}

static int choose_events(struct profile *profile, const struct report_options *options,
			 struct error *err)
{
	const unsigned int traits = options->format->traits;
	const int freed = profile__find_event(profile, KIND_HEAP_FREED);

	if (options->events.count)
		return event_choice__named(profile, &options->events, err);
	if (options->wall)
		return event_choice__wall_time(profile, err);
	/* With those, a page would work out for itself what was live. */
	if (options->request.at_peak && freed >= 0)
		profile->events.items[freed].shown = false;
	if (traits & FORMAT_INTERACTIVE)
		return 0;
	if (traits & FORMAT_NEEDS_TIMELINE) {
		event_choice__timeline(profile, &message__notifier);
		return 0;
	}
	event_choice__usual(profile, &message__notifier);
	if (!(traits & FORMAT_SEPARATES_EVENTS))
		event_choice__first(profile, &message__notifier);
	return 0;
}

static int report(struct profile *profile, struct report_options *options,
		  struct output_file *output)
{
	struct error err = {0};
	int ret;

	if (report_options__prepare(options, profile, options->weight))
		return EXIT_FAILURE;
	report_options__print_filtered(options);
	if (report_options__check_function(options, profile))
		return EXIT_FAILURE;
	if (options->invert)
		profile__invert(profile);
	ret = choose_events(profile, options, &err);
	return ret ? message__failure(&err, ret)
		   : report_command__write(profile, options, output, NULL, NULL);
}

int report_command__load_status(int ret, const struct error *err)
{
	if (ret && ret != LOADED_NOTHING)
		message__failure(err, ret);
	return ret == SPAN_SENSELESS ? EXIT_USAGE : ret ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int read_and_report(struct report_options *options, struct input_set *inputs,
			   struct output_file *output, report_fn *make)
{
	struct profile_loader loader = {&options->input, .request = &options->request};
	struct profile profile = {0};
	struct program_starts starts = {0};
	struct error err = {0};
	int ret, status;

	if (options->style.with_source)
		options->style.program_starts = options->request.program_starts = &starts;
	ret = profile_loader__load(&loader, inputs, &options->span, &profile, &err);
	status = report_command__load_status(ret, &err) ?: make(&profile, options, output);
	options->style.program_starts = options->request.program_starts = NULL;
	program_starts__release(&starts);
	profile__release(&profile);
	return profile_loader__finish(&loader, !status) && !status ? EXIT_FAILURE : status;
}

static int read_timeline(struct report_options *options, struct input_set *inputs,
			 struct output_file *output, report_fn *make)
{
	static const struct profile_filter all = {.to = UINT64_MAX};
	struct timeline timeline;
	int status = timeline__init(&timeline,
				    options->request.unfiltered ? &all : &options->request.filter);

	options->style.timeline = options->request.timeline = &timeline;
	status = status ? message__failure(&(struct error){0}, status)
			: read_and_report(options, inputs, output, make);
	options->style.timeline = options->request.timeline = NULL;
	timeline__release(&timeline);
	return status;
}

static int check_output(struct report_options *options, const struct input_set *inputs,
			const struct output_file *output)
{
	const unsigned int traits = options->format->traits;

	if (input_set__has(inputs, options->output))
		return message__usage(
			"'%s' is the recording itself; -i names it, and -o the report",
			options->output);
	if ((traits & FORMAT_NEEDS_TIMELINE) && inputs->recordings.count > 1)
		return message__usage("a timeline shows one recording, but %s holds %zu",
				      inputs->name.data, inputs->recordings.count);
	if (!output_file__is_terminal(output))
		return EXIT_SUCCESS;
	if (traits & FORMAT_INTERACTIVE)
		return message__usage(
			"a page is not for a terminal; try --open, or -o profile.html");
	if (traits & FORMAT_BINARY)
		return message__usage("%s is binary, and not for a terminal; try -o cpu%s",
				      options->format->name, options->format->endings[0]);
	if ((traits & FORMAT_FOR_TERMINAL) && !options->has_top)
		options->style.rows = TERMINAL_ROWS;
	return EXIT_SUCCESS;
}

/* A wait's path can lead to any thread at any time, so it needs one whole recording. */
static bool lists_waits(const struct report_options *options, const struct input_set *inputs)
{
	const struct stack_filter *filter = &options->stack_filter;

	return (options->format->traits & FORMAT_INTERACTIVE) && inputs->recordings.count == 1 &&
	       !options->filtered && !filter->focus.count && !filter->ignore.count &&
	       !filter->drops_idle;
}

static int run(struct report_options *options, report_fn *make)
{
	struct error err = {0};
	struct output_file *output = sudo__prepare_output(options->output, &err);
	struct input_set inputs = {0};
	int ret = output ? input_set__list(&inputs, options->paths.items, options->paths.count,
					   &message__notifier, &err)
			 : err.code;
	int status = output && !ret ? check_output(options, &inputs, output)
				    : message__failure(&err, ret);

	if (!status && !options->request.unfiltered && lists_waits(options, &inputs))
		options->request.only_for_waits = options->request.in_any_order = true;
	if (!status && (options->request.unfiltered || options->request.only_for_waits ||
			(options->format->traits & FORMAT_NEEDS_TIMELINE)))
		status = read_timeline(options, &inputs, output, make);
	else if (!status)
		status = read_and_report(options, &inputs, output, make);
	input_set__release(&inputs);
	output_file__free(output);
	return status;
}

int report_command__run(struct report_options *options)
{
	return run(options, report);
}

int report_command__run_on_all(struct report_options *options, report_fn *make)
{
	options->request.unfiltered = options->request.in_any_order = true;
	return run(options, make);
}

static int parse_and_run(int argc, char **argv)
{
	struct report_options options;
	int status;

	report_options__init(&options);
	status = report_options__parse(&options, &report_subcommand, argc, argv);
	status = status ?: report_options__take_inputs(&options, argv + optind, argc - optind);
	if (!status)
		status = report_command__run(&options);
	report_options__release(&options);
	return status;
}

const struct subcommand report_subcommand = {
	.name = "report",
	.job = "show where a recording's samples fell",
	.usage = "[-o FILE] [OPTIONS] [FILE]...",
	.examples =
		"  synthtrace report                        the hottest functions\n"
		"  synthtrace report --open                 explore it in your browser\n"
		"  synthtrace report -o flame.svg           a flame graph, for any browser\n"
		"  synthtrace report -s process --top 10    the ten busiest processes\n"
		"  synthtrace report --callers malloc       who calls a function\n"
		"  synthtrace report perf.data.* --time 06:58,06:59   one minute of a day's files\n",
	.notes = "Each FILE is a recording, a folder of them or a glob, as with -i.\n",
	.operands = OPERANDS_WORDS,
	.run = parse_and_run,
	.uses = {{&report_output_options, 0},
		 {&open_options, 0},
		 {&source_options, 0},
		 {&weight_options, 0},
		 {&row_options, 0},
		 {&filter_options, 0},
		 {&frame_options, 0},
		 {&invert_options, 0},
		 {&report_input_options, 0},
		 {&job_options, 0},
		 {&symbol_options, offsetof(struct report_options, input)}},
};
