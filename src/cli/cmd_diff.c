/* `synthtrace diff`: what changed between two profiles. */
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/browser.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/report_options.h"
#include "cli/sudo.h"
#include "formats/row_columns.h"
#include "report/event_choice.h"
#include "session/output_file.h"

#define EXIT_REGRESSION 3
#define GROWTHS_NAMED 5
/* 0.4 - 0.3 is a little more than 0.1. */
#define ROUNDING 1e-12

struct diff_command {
	struct report_options options;
	struct time_span spans[SIDES];
	bool has_limit;
	double limit; /* of --fail-above, as a share of the whole before */
	enum comparison_extent per;

	struct output_file *output;
	struct input_set inputs[SIDES];
	struct profile profiles[SIDES];
	bool regressed;
};

static int take_limit(void *field, const char *text, const struct option_spec *spec)
{
	char *end;
	double percent = strtod(text, &end);

	*(double *)field = percent / 100;
	return end != text && (!*end || !strcmp(end, "%")) && percent >= 0 && isfinite(percent)
		       ? 0
		       : -EINVAL;
}

#define FIELD(member) OPTION_FIELD(struct diff_command, member)
#define SPAN_OPTION                                                             \
	option__time_span, OPTION_GIVEN(struct diff_command, options.filtered), \
		.expected = TIME_SPAN_EXPECTED, .repeat = REPEAT_REFUSED

static const struct option_spec span_specs[] = {
	{0, "before", "FROM,TO", "only this span of BEFORE, as with --time", SPAN_OPTION,
	 FIELD(spans[BEFORE])},
	{0, "after", "FROM,TO", "only this span of AFTER", SPAN_OPTION, FIELD(spans[AFTER]),
	 .manual = "With both spans, one recording or folder may stand for both sides."},
};
static const struct option_group span_options = OPTION_GROUP("Input", span_specs);

static const struct option_spec output_specs[] = {
	{'o', "output", "FILE", "write here; .html, .svg or .json sets the format", option__text,
	 FIELD(options.output), .repeat = REPEAT_REFUSED},
	{0, "format", "FORMAT", "what to write: table (default), json, svg or html", option__format,
	 FIELD(options.format), .choices = "table|json|svg|html", .repeat = REPEAT_NOTED,
	 .manual = "svg is a flame graph whose colours show what grew, shrank and vanished."},
	{0, "fail-above", "PERCENT", "exit with 3 if a row's own time grew by more, beyond noise",
	 take_limit, FIELD(limit), OPTION_GIVEN(struct diff_command, has_limit),
	 .expected = "a percentage, such as 5 or 2.5", .repeat = REPEAT_NOTED,
	 .manual =
		 "It is a percentage of the whole time before. The limit and the noise are added in quadrature."},
	{0, "per", "WHAT", "compare the time for each run, or for each second", option__choice,
	 FIELD(per), .choices = "auto|run|second", .repeat = REPEAT_NOTED,
	 .manual =
		 "By default it is for each run if every recording follows a command to its end, and neither --before nor --after is given."},
};
static const struct option_group output_options = OPTION_GROUP("Output", output_specs);

static int check_format(const struct diff_command *command)
{
	const struct report_format *format = command->options.format;

	return format->write_diff ? EXIT_SUCCESS
				  : message__usage("diff writes table, json, svg or html, not '%s'",
						   format->name);
}

static int check_operands(const struct diff_command *command, char *const *words, int count)
{
	const struct time_span *spans = command->spans;

	if (command->options.span.kind && (spans[BEFORE].kind || spans[AFTER].kind))
		return message__usage(
			"--time is for both sides, so it cannot be combined with --before or --after");
	if (count > 2)
		return message__usage(
			"diff compares two things, and '%s' is a third; put a glob in quotes, or give its folder",
			words[2]);
	if (count < (spans[BEFORE].kind && spans[AFTER].kind ? 1 : 2))
		return message__usage(
			"diff needs two recordings, BEFORE and AFTER, or one with --before and --after");
	if (!strcmp(words[0], "-") && !strcmp(words[count - 1], "-"))
		return message__usage("standard input, '-', can be read only once");
	return EXIT_SUCCESS;
}

/*
 * Processes and threads are compared by name. Inlining differs between builds, so few keys see it.
 */
static void adapt_request(struct report_options *options)
{
	struct profile_view *view = &options->style.view;
	bool has_thread = false;
	size_t count = 0;

	for (size_t i = 0; view->keys[i]; i++) {
		enum profile_key key = view->keys[i] == KEY_TID ? KEY_THREAD : view->keys[i];

		if (key != KEY_THREAD || !has_thread)
			view->keys[count++] = key;
		has_thread |= key == KEY_THREAD;
	}
	view->keys[count] = KEY_NONE;
	view->without_ids = true;
	report_options__set_request(options, options->format->detail & DETAIL_LINES);
}

static int list_inputs(struct diff_command *command, char *const *words, int count)
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		const char *argument = words[side == BEFORE ? 0 : count - 1];
		struct input_set *inputs = &command->inputs[side];
		struct error err = {0};
		int ret = input_set__list(inputs, &argument, 1, &message__notifier, &err);

		if (ret)
			return message__failure(&err, ret);
		if (input_set__has(inputs, command->options.output))
			return message__usage("'%s' is a recording itself; -o names the output",
					      command->options.output);
	}
	return EXIT_SUCCESS;
}

static int check_samples(const struct profile *profile, enum side side)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].shown && profile->events.items[i].counts.samples)
			return EXIT_SUCCESS;
	if (profile->samples)
		message__print("there is nothing to compare %s: no samples of %s pass the filters",
			       side__name(side), profile->names.data);
	else
		message__print("there is nothing to compare %s: %s has no samples",
			       side__name(side), profile->names.data);
	return EXIT_FAILURE;
}

static int load_side(struct diff_command *command, struct profile_loader *loader, enum side side)
{
	const struct time_span *span =
		command->spans[side].kind ? &command->spans[side] : &command->options.span;
	struct profile *profile = &command->profiles[side];
	struct error err = {0};
	int ret = profile_loader__load(loader, &command->inputs[side], span, profile, &err);
	int status = report_command__load_status(ret, &err);

	if (!status && command->spans[side].kind) {
		buffer__printf(&profile->names, " at %s", span->text);
		buffer__string(&profile->names);
	}
	if (!status && profile->names.failed)
		status = message__failure(&(struct error){0}, -ENOMEM);
	status = status ?: report_options__prepare(&command->options, profile, WEIGHT_AUTO);
	if (!status && command->options.style.view.side && profile->lacks_chains) {
		message__print("%s has no call chains for --callers or --callees to go by",
			       profile->names.data);
		status = EXIT_FAILURE;
	}
	return status ?: check_samples(profile, side);
}

static int choose_events(struct diff_command *command)
{
	const struct report_options *options = &command->options;
	struct error err = {0};
	int ret = 0;

	if (!options->events.count && !options->wall)
		ret = event_choice__common(&command->profiles[BEFORE], &command->profiles[AFTER],
					   &message__notifier, &err);
	for (enum side side = BEFORE; !ret && side < SIDES; side++) {
		struct profile *profile = &command->profiles[side];

		if (options->wall)
			ret = event_choice__wall_time(profile, &err);
		else if (options->events.count)
			ret = event_choice__named(profile, &options->events, &err);
		if (!ret && check_samples(profile, side))
			return EXIT_FAILURE;
	}
	return ret ? message__failure(&err, ret) : EXIT_SUCCESS;
}

static int print_cautions(const struct diff_command *command, const struct comparison *comparison)
{
	report_options__print_filtered(&command->options);
	if (command->options.unknown_suffix)
		message__print(
			"wrote the table, since the ending of %s picks no format; use --format, or .html, .svg or .json",
			command->options.output);
	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct profile *profile = &command->profiles[side];

		if (profile->lost_records || profile->lost_samples)
			message__print("%" PRIu64 " records and %" PRIu64
				       " samples were lost while recording %s",
				       profile->lost_records, profile->lost_samples,
				       profile->names.data);
	}
	event_choice__warn_of_modes(&command->profiles[BEFORE], &command->profiles[AFTER],
				    &message__notifier);
	return (command->options.format->traits & FORMAT_FOR_TERMINAL)
		       ? 0
		       : diff__explain_binaries(comparison, message__line, NULL);
}

static bool is_regression(const struct diff_command *command, const struct share_change *change)
{
	return share_change__size(change) > share_change__threshold(change, command->limit);
}

static int print_growth(const struct diff_command *command, const struct comparison *comparison,
			const struct compared_row *row)
{
	const struct share_change *change = &row->self_change;
	struct buffer text = {0};
	int ret = row__describe(&row->row, &comparison->both, comparison->view, &text);

	buffer__printf(&text, " grew from %.1f to %.1f %s per %s, by %.2f%% of the whole before",
		       diff__amount(comparison, BEFORE, &row->self[BEFORE]),
		       diff__amount(comparison, AFTER, &row->self[AFTER]), diff__unit(comparison),
		       comparison__per(comparison), 100 * share_change__size(change));
	if (is_regression(command, change))
		buffer__printf(&text, ", which is above the limit of %g", 100 * command->limit);
	else
		buffer__printf(&text, "; with so few samples or runs, it takes %.2f to fail",
			       100 * share_change__threshold(change, command->limit));
	message__print_escaped(buffer__string(&text));
	ret = ret ?: buffer__status(&text);
	buffer__release(&text);
	return ret;
}

/* A pass that is only for want of samples should not look like any other. */
static int check_limit(struct diff_command *command, const struct comparison *comparison)
{
	const struct compared_row *doubtful = NULL;
	size_t failed = 0;
	int ret = 0;

	for (size_t i = 0; !ret && failed < GROWTHS_NAMED && i < comparison->rows.count; i++) {
		const struct compared_row *row = &comparison->rows.items[i];

		if (is_regression(command, &row->self_change)) {
			failed++;
			ret = print_growth(command, comparison, row);
		} else if (share_change__size(&row->self_change) > command->limit + ROUNDING) {
			doubtful = doubtful ?: row;
		}
	}
	command->regressed = failed;
	return !failed && doubtful ? print_growth(command, comparison, doubtful) : ret;
}

static int write_comparison(struct diff_command *command, const struct comparison *comparison,
			    struct error *err)
{
	struct printer printer = {.fd = output_file__stage(command->output, err)};
	int ret, flushed;

	if (printer.fd < 0)
		return printer.fd;
	ret = command->options.format->write_diff(comparison, &command->options.style, &printer);
	flushed = printer__finish(&printer);
	if (ret || flushed)
		return error__system(err, ret ?: flushed, "cannot write %s",
				     output_file__name(command->output));
	return output_file__publish(command->output, err) ?: print_cautions(command, comparison);
}

/* Two spans of a command's recording are not two runs of it. */
static enum comparison_extent extent_of(const struct diff_command *command)
{
	const bool has_spans = command->spans[BEFORE].kind || command->spans[AFTER].kind;

	return command->per ?: has_spans ? PER_SECOND : PER_AUTO;
}

static int compare(struct diff_command *command)
{
	struct comparison comparison = {{&command->profiles[BEFORE], &command->profiles[AFTER]},
					&command->options.style.view,
					command->options.weight == WEIGHT_SAMPLES,
					.per = extent_of(command)};
	struct error err = {0};
	int ret = comparison__make(&comparison), status = EXIT_SUCCESS;

	if (!ret)
		status = report_options__check_function(&command->options, &comparison.both);
	if (!ret && command->options.invert)
		profile__invert(&comparison.both);
	if (!ret && !status)
		ret = write_comparison(command, &comparison, &err);
	if (!ret && !status && command->options.opens)
		status = browser__open(command->options.output);
	if (!ret && !status && command->has_limit)
		ret = check_limit(command, &comparison);
	comparison__release(&comparison);
	return ret ? message__failure(&err, ret) : status;
}

static int run(struct diff_command *command, char *const *words, int count)
{
	struct profile_loader loader = {&command->options.input,
					.request = &command->options.request};
	struct error err = {0};
	int status = check_format(command) ?: check_operands(command, words, count);

	if (status)
		return status;
	adapt_request(&command->options);
	command->output = sudo__prepare_output(command->options.output, &err);
	if (!command->output)
		return message__failure(&err, err.code);
	if (output_file__is_terminal(command->output) &&
	    (command->options.format->traits & FORMAT_FOR_TERMINAL) && !command->options.has_top)
		command->options.style.rows = TERMINAL_ROWS;
	status = list_inputs(command, words, count);
	for (enum side side = BEFORE; !status && side < SIDES; side++)
		status = load_side(command, &loader, side);
	status = status ?: choose_events(command) ?: compare(command);
	if (profile_loader__finish(&loader, !status) && !status)
		return EXIT_FAILURE;
	return status ?: command->regressed ? EXIT_REGRESSION : EXIT_SUCCESS;
}

static int parse_and_run(int argc, char **argv)
{
	struct diff_command command = {0};
	int status;

	report_options__init(&command.options);
	status = report_options__parse(&command.options, &diff_subcommand, argc, argv);
	status = status ?: run(&command, argv + optind, argc - optind);
	for (enum side side = BEFORE; side < SIDES; side++) {
		profile__release(&command.profiles[side]);
		input_set__release(&command.inputs[side]);
		time_span__release(&command.spans[side]);
	}
	output_file__free(command.output);
	report_options__release(&command.options);
	return status;
}

/* The shared groups fill in a struct report_options, and the command's own the whole. */
_Static_assert(!offsetof(struct diff_command, options), "one pointer stands for both");

const struct subcommand diff_subcommand = {
	.name = "diff",
	.job = "show what changed between two recordings",
	.usage = "[OPTIONS] BEFORE AFTER",
	.examples = "  synthtrace diff old.data new.data               the largest changes\n"
		    "  synthtrace diff old.data new.data -o diff.svg   a flame graph of them\n"
		    "  synthtrace diff old/ new/ --fail-above 5        a check for CI\n"
		    "  synthtrace diff day/ --before 06:00,06:30 --after 07:00,07:30\n",
	.notes = "Each side is a recording, a folder of them, or a glob in quotes. Functions are\n"
		 "matched by name, so the builds may differ.\n",
	.operands = OPERANDS_WORDS,
	.run = parse_and_run,
	.uses = {{&output_options, 0},
		 {&open_options, 0},
		 {&weight_options, 0},
		 {&row_options, 0},
		 {&filter_options, 0},
		 {&frame_options, 0},
		 {&invert_options, 0},
		 {&span_options, 0},
		 {&job_options, 0},
		 {&symbol_options, offsetof(struct report_options, input)}},
};
