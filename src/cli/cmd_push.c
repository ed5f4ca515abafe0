/* `synthtrace push`: the recorder runs in this thread, and another sends what it adds up. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/background.h"
#include "cli/commands.h"
#include "cli/live_run.h"
#include "cli/message.h"
#include "cli/push_options.h"
#include "cli/record_summary.h"
#include "symbols/symbolizer.h"

struct push_run {
	struct push_options *options;
	struct http *http;
	struct intervals *intervals;
	struct output_file *stats_file;
	struct recording_stats recorded;
	struct sender_stats sent;
};

static void *send_intervals(void *argument)
{
	struct push_run *push = argument;

	push->sent = sender__run(&push->options->sender, push->http, push->intervals);
	return NULL;
}

static int prepare(struct push_run *push, struct error *err)
{
	struct push_options *options = push->options;
	struct recording_config *config = &options->record.config;
	struct intervals_config intervals = {
		.first_ns = options->interval_ns,
		.length_ns = options->interval_ns,
		.duration_ns = config->duration_ns,
		.roots = 1U << KEY_CGROUP,
		.info = &config->capture.info,
		.rename = services__rename,
		.rename_context = &options->services,
	};

	push->http = http__new(&options->http, err);
	if (!push->http)
		return err->code;
	live_run__prepare(&options->record);
	if (options->record.stats_path) {
		push->stats_file =
			output_file__prepare(options->record.stats_path, config->destination.uid,
					     config->destination.gid, err);
		if (!push->stats_file)
			return err->code;
	}
	config->intervals = push->intervals = intervals__new(&intervals, err);
	return push->intervals ? 0 : err->code;
}

static int trace(struct push_run *push, struct command *command, struct error *err)
{
	pthread_t thread;
	int ret = background__start(&thread, SYMBOL_NAME_STACK, send_intervals, push);

	if (ret)
		return error__system(err, ret, "cannot start a thread");
	ret = recording__run(&push->options->record.config, command, &push->recorded, err);
	intervals__close(push->intervals);
	pthread_join(thread, NULL);
	push->sent.dropped += intervals__discarded(push->intervals);
	return ret;
}

static void print_summary(const struct push_run *push)
{
	const struct sender_stats *sent = &push->sent;

	record_summary__print(&push->options->record.config, &push->recorded, true);
	if (sent->dropped || sent->doubtful)
		message__print("delivered %" PRIu64 " of %" PRIu64 " samples; %" PRIu64
			       " were dropped, and %" PRIu64 " are in doubt",
			       sent->delivered, push->recorded.counts[EVENT_SAMPLE], sent->dropped,
			       sent->doubtful);
	else if (!push->options->record.quiet)
		message__print("delivered %" PRIu64 " sample%s (%.1f KiB)", sent->delivered,
			       sent->delivered == 1 ? "" : "s", (double)sent->body_bytes / 1024);
}

static int write_stats(struct push_run *push)
{
	const struct sender_stats *sent = &push->sent;
	struct error err = {0};
	const struct named_count more[] = {
		{"delivered_samples", sent->delivered},
		{"dropped_samples", sent->dropped},
		{"doubtful_samples", sent->doubtful},
		{"requests", sent->requests},
		{"retries", sent->retries},
		{0},
	};

	push->recorded.bytes = sent->body_bytes;
	if (record_summary__write(&push->recorded, more, push->stats_file, &err))
		return message__failure(&err, err.code);
	return 0;
}

static int push_with(struct push_run *push, struct command *command)
{
	struct error err = {0};
	int status, ret = prepare(push, &err) ?: trace(push, command, &err);

	if (ret)
		message__failure(&err, ret);
	else
		print_summary(push);
	if (push->stats_file && push->recorded.started && write_stats(push))
		ret = -EIO;
	status = live_run__exit_status(command, &push->recorded, ret);
	/* A service that is stopped while the server is away has not failed. */
	if (!status && push->recorded.ending != ENDING_SIGNAL && !push->sent.delivered &&
	    (push->sent.dropped || push->sent.doubtful))
		return EXIT_FAILURE;
	return status;
}

static int run(int argc, char **argv)
{
	struct push_options options;
	struct push_run push = {.options = &options};
	int status = push_options__parse(&options, argc, argv), ret;
	struct error err = {0};
	struct command command;

	if (!status) {
		ret = command__fork(&command, options.record.command,
				    options.record.config.ready_fd, &err);
		status = ret ? message__failure(&err, ret) : push_with(&push, &command);
		command__release(&command);
	}
	output_file__free(push.stats_file);
	intervals__free(push.intervals);
	http__free(push.http);
	services__release(&options.services);
	record_options__release(&options.record);
	return status;
}

const struct subcommand push_subcommand = {
	.name = "push",
	.job = "send CPU profiles to Pyroscope or Parca, continuously",
	.usage = "URL [OPTIONS] [-- COMMAND...]",
	.examples =
		"  synthtrace push http://localhost:4040                  every service, to Pyroscope\n"
		"  synthtrace push http://localhost:7070 --store parca    the same, to Parca\n"
		"  synthtrace push URL -p PID --label service_name=api    one process, as 'api'\n",
	.operands = OPERANDS_COMMAND,
	.run = run,
	.uses = {{&push_server_options, 0},
		 {&push_profile_options, 0},
		 {&target_options, offsetof(struct push_options, record)},
		 {&push_rate_options, 0},
		 {&stack_options, offsetof(struct push_options, record)},
		 {&tuning_options, offsetof(struct push_options, record)},
		 {&kernel_options, offsetof(struct push_options, record.config.capture)}},
};
