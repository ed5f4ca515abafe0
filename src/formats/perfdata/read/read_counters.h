/*
 * With `perf record -e '{a,b}:S'` only the first event takes samples, and each holds the running
 * totals of the whole group. As in perf, it stands for one sample of each event that has counted
 * since the last, with the difference as its period.
 */
#pragma once

#include "formats/perfdata/read/read_attrs.h"

struct running_total {
	uint64_t key, total;
	size_t chunk; /* the last that had it */
};

typedef ARRAY(struct running_total) counter_list;

/* The totals so far, while samples are read in the file's order. Zero is empty. */
struct counters {
	struct table by_key; /* owns its values */
	size_t chunk;
	counter_list *before; /* unless NULL, gets each total as it was before ->chunk */
};

/* Starts from a list that ->before has filled. 0 or -ENOMEM. */
int counters__restore(struct counters *counters, const counter_list *before);

/* Emits the samples that @event stands for. Returns 0, -ENOMEM or what @emit returned. */
int counters__emit(struct counters *counters, const struct attr_set *attrs,
		   const struct sample_totals *totals, struct event *event, event_fn emit,
		   void *context);
