/* Adds up sets of recordings into profiles, with one recording open at a time. */
#pragma once

#include "report/collect.h"
#include "report/input.h"
#include "report/time_span.h"

/* What the events so far say about whether a recording is one run of a command. */
struct run_evidence {
	uint32_t pid; /* the first to exec */
	bool has_earlier_code; /* some process was running before that */
	bool has_ended;
};

struct timed_loss {
	uint64_t time;
	struct lost_event lost;
};

/* It must not move. */
struct profile_loader {
	/* The caller's to set; the rest is zero. */
	const struct input *input; /* how each recording is read */
	struct collect_request *request;

	struct table pids, tids; /* those of -p and -t that a recording has shown */
	struct input_series series;
	ARRAY(struct timed_loss) losses; /* of the recording in hand */
	struct run_evidence run; /* of the open recording */
	struct buffer notes; /* lines that wait until the results are out, each with its NUL */
	struct table noted; /* their hashes */
	size_t jit_notes;
	bool damaged; /* some recording was corrupt, or had to be left out */
};

/* No recording could be read. profile_loader__finish() says why. */
#define LOADED_NOTHING (-ENOMEDIUM)

/* Returns 0 if there is a profile, LOADED_NOTHING, SPAN_SENSELESS, or another negative errno. */
int profile_loader__load(struct profile_loader *loader, struct input_set *set,
			 const struct time_span *span, struct profile *profile, struct error *err);

/*
 * Call it once the results are out. It tells the user about the recordings and, if there were
 * results, about filters that matched nothing. Frees the loader, and returns ->damaged.
 */
bool profile_loader__finish(struct profile_loader *loader, bool had_results);
