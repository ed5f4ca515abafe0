/* One recording, from attaching to the finished file: joins the sources, the model and the sink. */
#pragma once

#include <signal.h>

#include "collect/collector.h"
#include "session/command.h"
#include "session/destination.h"
#include "session/intervals.h"
#include "session/targets.h"
#include "session/wait_trigger.h"

#define DURATION_UNLIMITED UINT64_MAX
/* With the wait for copies and the command, and the detaching, a run ends within two seconds. */
#define DEFAULT_FINISH_TIMEOUT_MS 1000

enum phase {
	PHASE_ATTACH,
	PHASE_SCAN,
	PHASE_SEED,
	PHASE_RECORD,
	PHASE_FINISH,
	PHASES,
};

enum ending {
	ENDING_NONE, /* it is still going on, or has failed */
	ENDING_SIGNAL,
	ENDING_DURATION,
	ENDING_COMMAND,
	ENDING_TARGETS,
	ENDING_CLOSED_PIPE,
	ENDING_DISK_FULL,
};

struct recording_stats {
	bool started; /* the output was opened */
	enum ending ending;
	enum hooks hooks;
	bool seeded_by_iterators;
	uint64_t counts[EVENT_TYPES];
	uint64_t processes, threads; /* all that were announced; a leader is a thread too */
	uint64_t lost_changes, lost_samples;
	uint64_t left_changes, left_samples; /* of those, what was still queued at the end */
	uint64_t skipped_samples; /* those of ->lost_samples that the kernel never took */
	uint64_t throttles;
	uint64_t chains[CHAIN_ENDS]; /* those that the recorder unwound */
	uint64_t repairs, unrepaired, denied;
	uint64_t bytes, files;
	uint64_t saved_ns; /* with --keep-last, how much of the past the last file holds */
	struct collector_stats collector;
	uint64_t heap_bytes; /* in use as the recording ended */
	uint64_t phase_ns[PHASES];
	uint64_t wait_until; /* after its duration or a signal, nothing is waited for beyond this */
	char path[4096]; /* of the finished file; "" if it has none */
};

struct recording_config {
	struct targets_config targets;
	struct capture_config capture;
	struct destination_config destination;
	struct wait_trigger_config trigger; /* needs the flight recorder, and no ->sink */
	/*
	 * Not owned; may be NULL unless the destination has no path. It gets every event, is
	 * flushed at least four times a second, and is finished unless the run fails.
	 */
	struct sink *sink;
	struct intervals *intervals; /* in place of ->sink, to get named profiles; not owned */
	struct collector_config collector;
	unsigned int workers;
	uint64_t duration_ns;
	uint64_t finish_timeout_ns; /* for writing what is queued, after the duration or a signal */
	int ready_fd; /* or -1 */

	const struct notifier *notifier;
	const volatile sig_atomic_t *stop; /* set by a signal handler */
	const volatile sig_atomic_t *file_signals; /* changes to ask for a file; or NULL */
	/* Called a few times a second, unless the events go to a terminal. May be NULL. */
	void (*progress)(const struct recording_stats *stats);
};

/* @command has been forked, or is none. @stats is filled in on failure too. */
int recording__run(const struct recording_config *config, struct command *command,
		   struct recording_stats *stats, struct error *err);
