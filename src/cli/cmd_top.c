/* `synthtrace top`: the recorder runs in this thread, and another shows what it adds up. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/io.h"
#include "base/macros.h"
#include "cli/commands.h"
#include "cli/live_run.h"
#include "cli/message.h"
#include "cli/record_summary.h"
#include "cli/report_options.h"
#include "cli/sudo.h"
#include "top/top_screen.h"
#include "symbols/symbolizer.h"

#define TABLE_ROWS 30
#define INTERVAL_MIN_NS (10 * NS_PER_MS)
#define INTERVAL_MAX_NS (86400 * NS_PER_SEC)
#define FIRST_SCREEN_NS (300 * NS_PER_MS)

enum top_format {
	TOP_TABLE,
	TOP_JSON,
};

struct top_options {
	struct record_options record;
	struct report_options report;
	uint64_t interval_ns;
	enum top_format format;
	bool stdio;
};

struct top_run {
	struct top_options *options;
	struct intervals *intervals;
	int stdout_fd; /* without a screen */
	struct top_screen screen; /* ->terminal is NULL without one */
	int shown; /* what showing the intervals returned */
	struct error shown_err;
};

#define FIELD(member) OPTION_FIELD(struct top_options, member)

static const struct option_spec top_specs[] = {
	{0, "interval", "SECS", "the time from one update to the next (1)", option__seconds,
	 FIELD(interval_ns), .min = INTERVAL_MIN_NS, .max = INTERVAL_MAX_NS,
	 .expected = "seconds from 0.01 to 86400"},
	{0, "stdio", NULL, "print a table for each interval, even on a terminal", option__set,
	 FIELD(stdio),
	 .manual = "So do --format, --callers, --callees, and sorting by cpu or by several keys."},
	{0, "format", "FORMAT", "table, or json: one object on a line for each interval",
	 option__choice, FIELD(format), .choices = "table|json",
	 OPTION_GIVEN(struct top_options, stdio)},
	{0, "debug-dir", "DIR", "look for debug files here, not in /usr/lib/debug", option__path,
	 FIELD(record.config.collector.debug_dir)},
};
static const struct option_group top_output_options = OPTION_GROUP("Output", top_specs);

static int print_profile(const struct top_options *options, const struct profile *profile, int fd)
{
	struct printer printer = {.fd = fd, .holds = true};
	int ret, flushed;

	if (options->format == TOP_JSON) {
		ret = report__json(profile, &options->report.style, &printer);
	} else {
		ret = report__table(profile, &options->report.style, &printer);
		if (profile->lost_records || profile->lost_samples)
			buffer__printf(&printer.text, "lost %llu changes and %llu samples\n",
				       (unsigned long long)profile->lost_records,
				       (unsigned long long)profile->lost_samples);
		buffer__puts(&printer.text, "\n");
	}
	flushed = printer__finish(&printer);
	return ret ?: flushed;
}

static int print_intervals(struct top_run *top)
{
	int ret = 0;

	for (struct profile *profile; !ret && (profile = intervals__take(top->intervals));) {
		ret = stack_filter__apply(&top->options->report.stack_filter, profile, NULL)
			      ?: profile__prepare(profile, WEIGHT_AUTO);
		ret = ret ?: print_profile(top->options, profile, top->stdout_fd);
		intervals__free_profile(profile);
	}
	if (!ret)
		return 0;
	live_run__stop();
	return error__system(&top->shown_err, ret, "cannot write standard output");
}

static void *show_intervals(void *argument)
{
	struct top_run *top = argument;

	top->shown = top->screen.terminal
			     ? top_screen__run(&top->screen, top->intervals, &top->shown_err)
			     : print_intervals(top);
	return NULL;
}

static struct intervals *new_intervals(const struct top_run *top, struct error *err)
{
	const struct top_options *options = top->options;
	struct intervals_config config = {
		.first_ns = options->interval_ns,
		.length_ns = options->interval_ns,
		.duration_ns = options->record.config.duration_ns,
		.roots = options->report.request.roots,
		.detail = options->report.request.detail,
		.info = &options->record.config.capture.info,
	};

	if (top->screen.terminal) {
		config.first_ns = MIN(config.first_ns, FIRST_SCREEN_NS);
		for (int i = 0; i < TOP_TABS; i++)
			config.roots |= 1U << top_tabs[i].key;
	}
	return intervals__new(&config, err);
}

/* Returns the exit status, and leaves a failure in @err for when it can be printed. */
static int trace(struct top_run *top, struct command *command, struct recording_stats *stats,
		 struct error *err)
{
	struct recording_config *config = &top->options->record.config;
	pthread_t thread;
	int ret, status;

	live_run__prepare(&top->options->record);
	if (top->screen.terminal && terminal__watch_signals(top->screen.terminal, err))
		return EXIT_FAILURE;
	config->intervals = top->intervals = new_intervals(top, err);
	if (!top->intervals)
		return EXIT_FAILURE;
	ret = background__start(&thread, SYMBOL_NAME_STACK, show_intervals, top);
	if (ret) {
		error__system(err, ret, "cannot start a thread");
		return EXIT_FAILURE;
	}
	ret = recording__run(config, command, stats, err);
	if (ret)
		error__set(err, ret, "%s", strerror(-ret));
	/*
	 * No recording is at stake, and the error would stay out of sight until the command ends.
	 */
	if (ret && stats->started)
		command__terminate(command, UINT64_MAX);
	status = ret && stats->started ? EXIT_FAILURE : live_run__exit_status(command, stats, ret);
	intervals__close(top->intervals);
	pthread_join(thread, NULL);
	if (!top->shown || top->shown == -EPIPE)
		return status;
	error__set(err, top->shown, "%s", error__text(&top->shown_err, top->shown));
	return EXIT_FAILURE;
}

static int fork_and_trace(struct top_run *top, struct recording_stats *stats, struct error *err)
{
	struct command command;
	int status = command__fork(&command, top->options->record.command, -1, err)
			     ? EXIT_FAILURE
			     : trace(top, &command, stats, err);

	command__release(&command);
	intervals__free(top->intervals);
	return status;
}

static void add_ids(struct buffer *text, const char *kind, const id_list *ids)
{
	for (size_t i = 0; i < ids->count; i++)
		buffer__printf(text, "%s%s%u", text->size ? ", " : "", i ? "" : kind,
			       ids->items[i]);
}

static const char *describe_target(const struct record_options *options, struct buffer *text)
{
	const struct targets_config *targets = &options->config.targets;

	add_ids(text, "PID ", &targets->pids);
	add_ids(text, "TID ", &targets->tids);
	if (targets->all)
		buffer__puts(text, "all processes");
	if (targets->by_user)
		buffer__printf(text, "user %u", targets->uid);
	if (targets->cgroup)
		buffer__puts(text, "cgroup ");
	if (targets->cgroup || !text->size)
		escape__text(text, targets->cgroup ?: basename(options->command[0]));
	add_ids(text, "CPU ", &options->config.capture.cpus);
	return buffer__string(text);
}

/* A run that ends by itself would otherwise leave nothing to read. */
static void print_last_screen(struct top_run *top)
{
	struct top_view *view = &top->screen.view;
	struct profile profile = {0};

	top->options->report.style.view =
		(struct profile_view){{top_view__page(view)->key}, .by_total = view->by_total};
	if (!top_view__stacks(view, &profile))
		print_profile(top->options, &profile, STDOUT_FILENO);
	profile__release(&profile);
}

static int run_on_screen(struct top_options *options, struct recording_stats *stats,
			 struct error *err)
{
	const struct profile_view *first = &options->report.style.view;
	struct buffer target = {0};
	struct terminal terminal;
	struct top_run top = {
		options,
		.screen = {.terminal = &terminal,
			   .view = {.pages[0].key = first->keys[0],
				    .event = (uint32_t)MAX(
					    recording_info__find(
						    &options->record.config.capture.info,
						    KIND_HEAP_LIVE),
					    0),
				    .window = TOP_WINDOW_DEFAULT,
				    .by_total = first->by_total},
			   .target = describe_target(&options->record, &target),
			   .has_command = options->record.command,
			   .stack_filter = &options->report.stack_filter,
			   .inverts = options->report.invert,
			   .stop_run = live_run__stop,
			   .is_stopping = live_run__is_stopping,
			   .prepare_output = sudo__prepare_output},
	};
	int status;

	options->record.config.capture.info.cgroups = true;
	status = terminal__open(&terminal, err) ? EXIT_FAILURE : fork_and_trace(&top, stats, err);
	terminal__close(&terminal, &message__notifier);
	if (!err->code && stats->ending != ENDING_SIGNAL)
		print_last_screen(&top);
	top_screen__release(&top.screen);
	buffer__release(&target);
	return status;
}

/* As when a recording goes to stdout, the command's output goes to stderr. */
static int run_on_stdout(struct top_options *options, struct recording_stats *stats,
			 struct error *err)
{
	struct top_run top = {options, .stdout_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)};
	int status;

	if (top.stdout_fd < 0) {
		error__system(err, -errno, "cannot write standard output");
		return EXIT_FAILURE;
	}
	dup2(STDERR_FILENO, STDOUT_FILENO);
	options->record.config.capture.info.cgroups =
		profile_view__keys(&options->report.style.view) & 1U << KEY_CGROUP;
	status = fork_and_trace(&top, stats, err);
	io__close(&top.stdout_fd);
	return status;
}

static int run(struct top_options *options)
{
	const struct profile_view *view = &options->report.style.view;
	bool needs_tables = options->stdio || view->side || view->keys[1] ||
			    view->keys[0] == KEY_CPU || profile_view__detail(view);
	struct recording_stats stats = {0};
	struct error err = {0};
	int status = !needs_tables && terminal__is_usable(&message__notifier)
			     ? run_on_screen(options, &stats, &err)
			     : run_on_stdout(options, &stats, &err);

	if (err.code) {
		message__failure(&err, err.code);
		return status;
	}
	report_options__print_filtered(&options->report);
	record_summary__print(&options->record.config, &stats, true);
	return status;
}

static int complete(struct top_options *options, char **command)
{
	struct recording_config *config = &options->record.config;
	struct targets_config *targets = &config->targets;

	options->record.command = *command ? command : NULL;
	/* -G and -u narrow this. */
	targets->all |= !*command && !targets->pids.count && !targets->tids.count;
	options->report.format = report_format__named("table");
	report_options__set_request(&options->report, 0);
	options->report.style.one_line = true;
	config->collector.keep_copies = false;
	config->collector.follow_perf_maps = true;
	if (!options->report.has_top && options->format == TOP_TABLE)
		options->report.style.rows = TABLE_ROWS;
	if (!config->capture.info.frequency)
		return message__usage("'-F 0' takes no samples, so top would have nothing to show");
	return record_options__complete_without_output(&options->record);
}

static int parse_and_run(int argc, char **argv)
{
	struct top_options options = {.report.style.view.keys = {KEY_SYMBOL},
				      .interval_ns = NS_PER_SEC};
	int status;

	record_options__init(&options.record);
	status = options__parse(&top_subcommand, &options, argc, argv);
	status = status ?: complete(&options, argv + optind);
	status = status ?: run(&options);
	record_options__release(&options.record);
	report_options__release(&options.report);
	return status;
}

const struct subcommand top_subcommand = {
	.name = "top",
	.job = "show where the CPU time is going, live",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.examples = "  synthtrace top                          the whole machine\n"
		    "  synthtrace top -p PID                   one process and its children\n"
		    "  synthtrace top --stdio -s process       a table of processes each second\n"
		    "  synthtrace top --format json -- make    a line of JSON each second\n",
	.notes = "On the screen, ? lists the keys and q quits.\n",
	.operands = OPERANDS_COMMAND,
	.run = parse_and_run,
	.uses = {{&target_options, offsetof(struct top_options, record)},
		 {&top_output_options, 0},
		 {&row_options, offsetof(struct top_options, report)},
		 {&frame_options, offsetof(struct top_options, report)},
		 {&invert_options, offsetof(struct top_options, report)},
		 {&sampling_options, offsetof(struct top_options, record)},
		 {&stack_options, offsetof(struct top_options, record)},
		 {&tuning_options, offsetof(struct top_options, record)},
		 {&kernel_options, offsetof(struct top_options, record.config.capture)}},
};
