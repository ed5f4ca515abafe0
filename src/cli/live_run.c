#include "cli/live_run.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/sampler.h"
#include "cli/message.h"
#include "cli/sudo.h"
#include "top/terminal.h"

#define FORCE_STOP_SECONDS 2

/* 0, or the second in which the first signal to stop came. */
static volatile sig_atomic_t stop_asked;
static volatile sig_atomic_t file_signals;

static void ask_for_file(int number)
{
	file_signals = (file_signals + 1) % SIG_ATOMIC_MAX;
}

/* One keypress often arrives twice, through sudo or timeout. Only a later one means "at once". */
static void ask_to_stop(int number)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (!stop_asked) {
		stop_asked = (sig_atomic_t)now.tv_sec + 1;
	} else if (now.tv_sec + 1 - stop_asked > FORCE_STOP_SECONDS) {
		terminal__restore_at_once();
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void handle_signals(void)
{
	struct sigaction stop = {.sa_handler = ask_to_stop}, hangup;
	sigset_t wanted;

	sigaction(SIGINT, &stop, NULL);
	sigaction(SIGTERM, &stop, NULL);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &stop, NULL);
	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = ask_for_file, .sa_flags = SA_RESTART},
		  NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGINT);
	sigaddset(&wanted, SIGTERM);
	sigaddset(&wanted, SIGUSR2);
	sigprocmask(SIG_UNBLOCK, &wanted, NULL);
}

static void raise_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

static void find_owner(struct recording_config *config)
{
	bool sudo = sudo__caller(&config->destination.uid, &config->destination.gid);

	config->collector.uid = sudo ? config->destination.uid : geteuid();
	config->collector.gid = sudo ? config->destination.gid : getegid();
}

/* A rate that was asked for is refused instead. */
static void fit_default_frequency(struct record_options *options)
{
	uint32_t *frequency = &options->config.capture.info.frequency;
	uint32_t most = sampler__max_frequency();

	if (options->frequency_given || options->config.capture.info.period || *frequency <= most)
		return;
	*frequency = most;
	message__print("sampling at %u Hz, the most that kernel.perf_event_max_sample_rate allows",
		       most);
}

void live_run__prepare(struct record_options *options)
{
	struct recording_config *config = &options->config;

	handle_signals();
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_MEMLOCK);
	find_owner(config);
	fit_default_frequency(options);
	config->stop = &stop_asked;
	config->file_signals = &file_signals;
	config->notifier = config->capture.notifier = config->collector.notifier =
		config->destination.notifier = &message__notifier;
}

void live_run__stop(void)
{
	if (!stop_asked)
		kill(getpid(), SIGTERM);
}

bool live_run__is_stopping(void)
{
	return stop_asked;
}

static void end_command(struct command *command, const struct recording_stats *stats)
{
	if (stats->ending == ENDING_DURATION && !command__wait(command, 0))
		message__print("--duration is over before '%s' has finished; sending it SIGTERM",
			       command->name);
	if (!command__terminate(command, stats->wait_until))
		message__print("'%s' has not ended on SIGTERM, and runs on as PID %d",
			       command->name, command->pid);
}

int live_run__exit_status(struct command *command, const struct recording_stats *stats, bool failed)
{
	if (failed && !stats->started && command->status)
		return command->status;
	if (failed && stats->started)
		command__wait(command, -1);
	if (failed)
		return EXIT_FAILURE;
	if (stats->ending != ENDING_COMMAND) {
		end_command(command, stats);
		return EXIT_SUCCESS;
	}
	command__wait(command, -1);
	return stop_asked ? EXIT_SUCCESS : command->status;
}
