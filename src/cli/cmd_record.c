/* `synthtrace [OPTIONS] [-- COMMAND]`: makes a recording. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/live_run.h"
#include "cli/message.h"
#include "cli/record_summary.h"

static int record(struct record_options *options, struct command *command)
{
	struct recording_config *config = &options->config;
	struct output_file *stats_file = NULL;
	struct error err = {0}, stats_err = {0};
	struct recording_stats stats = {0};
	int ret;

	live_run__prepare(options);
	config->progress = options->quiet ? NULL : record_summary__status;
	if (options->stats_path) {
		stats_file = output_file__prepare(options->stats_path, config->destination.uid,
						  config->destination.gid, &err);
		if (!stats_file)
			return message__failure(&err, err.code);
	}

	ret = recording__run(config, command, &stats, &err);
	message__status("");
	if (ret)
		message__failure(&err, ret);
	else
		record_summary__print(config, &stats, options->quiet);
	if (stats_file && stats.started &&
	    record_summary__write(&stats, NULL, stats_file, &stats_err))
		ret = message__failure(&stats_err, stats_err.code);
	output_file__free(stats_file);
	return live_run__exit_status(command, &stats, ret || stats.ending == ENDING_DISK_FULL);
}

static int run(int argc, char **argv)
{
	struct record_options options;
	int status = record_options__parse(&options, argc, argv), ret;
	struct error err = {0};
	struct command command;

	if (!status) {
		ret = command__fork(&command, options.command, options.config.ready_fd, &err);
		status = ret ? message__failure(&err, ret) : record(&options, &command);
		command__release(&command);
	}
	record_options__release(&options);
	return status;
}

const struct subcommand record_subcommand = {
	.name = "record",
	.job = "trace and sample processes, and write perf.data (the default)",
	.usage = "[OPTIONS] [-- COMMAND...]",
	.examples =
		"  synthtrace -p PID | perf script -i -         a running process, live\n"
		"  synthtrace -a --duration 5 && perf report    everything, for five seconds\n"
		"  synthtrace -- make                           a command and all that it starts\n",
	.operands = OPERANDS_COMMAND,
	.run = run,
	.uses = {{&target_options, 0},
		 {&sampling_options, 0},
		 {&stack_options, 0},
		 {&record_output_options, 0},
		 {&cache_options, 0},
		 {&tuning_options, 0},
		 {&kernel_options, offsetof(struct record_options, config.capture)}},
};
