/*
 * Cuts a live run into one profile for each interval, and hands those to another thread. The
 * recorder never waits for that thread: while it lags, the present interval grows longer.
 */
#pragma once

#include "event/sink.h"
#include "profile/profile.h"

struct binary_store;
struct intervals;
struct jit_symbols;

struct intervals_config {
	uint64_t first_ns, length_ns; /* of the first interval, and of the others */
	uint64_t duration_ns; /* of the run, so that no sliver is left at its end */
	unsigned int roots; /* as in struct profile_feed */
	unsigned int detail; /* likewise */
	const struct recording_info *info; /* must outlive the intervals */
	/* May change the names that a sample's roots are made from. 0 or -ENOMEM. May be NULL. */
	int (*rename)(void *context, struct event *sample);
	void *rename_context;
};

struct intervals *intervals__new(const struct intervals_config *config, struct error *err);
void intervals__free(struct intervals *intervals);

/* Gives @sink the samples that each interval ends with. It may be NULL. */
typedef int intervals_end_fn(void *context, struct sink *sink, struct error *err);

/*
 * For the recorder. With @ends_at_cuts, an interval goes on until the first cut after its time.
 * Free the sink before the store. NULL without memory.
 */
struct sink *intervals__connect(struct intervals *intervals, struct binary_store *store,
				struct jit_symbols *jits, bool ends_at_cuts, intervals_end_fn *end,
				void *context);
/* The sink has had every sample up to @time. 0 or -ENOMEM. */
int intervals__reach(struct intervals *intervals, uint64_t time, bool is_cut);
/* When the present interval is due to end, or UINT64_MAX. */
uint64_t intervals__next_end(const struct intervals *intervals);
/* The run is over, however it went. */
void intervals__close(struct intervals *intervals);

/* The samples that are in no profile, because the other thread lagged too far. */
uint64_t intervals__discarded(const struct intervals *intervals);

/* For the other thread. The descriptor is readable when intervals__take() would not wait. */
int intervals__fd(const struct intervals *intervals);
/* The next interval's profile, not yet prepared, or NULL after the last. */
struct profile *intervals__take(struct intervals *intervals);
void intervals__free_profile(struct profile *profile);
