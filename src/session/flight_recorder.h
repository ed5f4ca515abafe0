/*
 * --keep-last: the recent past in memory, as a ring of segments. Each segment opens with the whole
 * state, so the oldest one and the changes in the later ones make a complete recording.
 */
#pragma once

#include "base/array.h"
#include "event/sink.h"

struct flight_segment {
	uint64_t began;
	size_t bytes;
	size_t state_events, state_bytes; /* the part that opens it */
	ARRAY(struct event *) events; /* NULL stands for a flush */
};

struct flight_recorder {
	struct sink sink; /* writes to the newest segment */
	uint64_t keep_ns, size_limit;
	const struct notifier *notifier;
	ARRAY(struct flight_segment) segments; /* oldest first */
	size_t bytes;
	bool warned;
};

/* There is no segment yet. */
void flight_recorder__init(struct flight_recorder *flight, uint64_t keep_ns, uint64_t size_limit,
			   const struct notifier *notifier);
void flight_recorder__release(struct flight_recorder *flight);

/* @now is always the time up to which events have been written. */

/* Adds an empty segment for the state, and drops those that are not needed. 0 or -ENOMEM. */
int flight_recorder__add_segment(struct flight_recorder *flight, uint64_t now);
/* The state has been written, and changes follow. */
void flight_recorder__end_state(struct flight_recorder *flight);
bool flight_recorder__wants_segment(const struct flight_recorder *flight, uint64_t now);

/* The time from which a replay has the samples. */
uint64_t flight_recorder__start(const struct flight_recorder *flight, uint64_t now);
/* Writes what is kept, and goes on keeping it. -ENOSPC once @writer has more than @most_bytes. */
int flight_recorder__replay(const struct flight_recorder *flight, uint64_t now, struct sink *writer,
			    uint64_t most_bytes, struct error *err);
