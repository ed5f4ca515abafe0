/*
 * Proves that what is read at an address now is what a sample found there earlier.
 *
 * Before HotSpot frees a method or its code, it must learn that no thread uses it, and a counter
 * moves: of unloaded classes, sweeps, collections or safepoints. So whatever a sample used stays in
 * place for as long as those counters do. The time between two of their moves is an epoch. There
 * are two proofs for a sample:
 *
 *  - The thing was read after the sample, and in the sample's epoch.
 *  - It was read both before and after the sample, and had the same identity.
 */
#pragma once

#include "bpf/runtime/java/java_messages.h"
#include "runtime/java/jvm_memory.h"

#define EPOCHS_KEPT 64

struct free_counter {
	uint64_t address;
	unsigned int size; /* in bytes */
	uint64_t untouched; /* up to this value, the JVM has not freed anything yet */
	/* Only once this is not 0 does the next one count. Without a next, nothing is proven then.
	 */
	bool enables_next;
};

struct epoch {
	uint64_t values[FREE_COUNTERS_MAX];
	bool known; /* by those values */
	uint64_t until; /* it is known to have lasted that long */
};

/* Follows the epochs of one kind of thing. Zero has no counters, and so never proves the first. */
struct free_watch {
	struct free_counter counters[FREE_COUNTERS_MAX];
	unsigned int count;
	uint64_t epoch; /* counts from 1 */
	uint64_t since; /* it is known to have begun by then */
	struct epoch epochs[EPOCHS_KEPT]; /* the last few, by their numbers */
};

/* When an address is known to have held one thing. */
struct validity {
	uint64_t from, to;
	uint64_t epoch; /* if it is not 0, then also until the end of this epoch */
};

/* Before the first poll. Passes over a counter at address 0. */
void free_watch__add(struct free_watch *watch, struct free_counter counter);
void free_watch__poll(struct free_watch *watch, const struct jvm_memory *memory);

/*
 * Comes before the lookups for a sample at @time. @values are FREE_COUNTERS_MAX words of that time,
 * or NULL if the hook has not copied them. Then its epoch is known only between two polls.
 */
void free_watch__reach(struct free_watch *watch, const struct jvm_memory *memory, uint64_t time,
		       const __u64 *values);

bool validity__covers(const struct validity *validity, const struct free_watch *watch,
		      uint64_t time);

/*
 * A read that began at @read_at has just found the thing, because a sample at @time led there.
 * Unless that was the @first sight of it, it had the identity that it had before.
 */
void validity__note(struct validity *validity, struct free_watch *watch,
		    const struct jvm_memory *memory, bool first, uint64_t read_at, uint64_t time);

/* Whether another read could make it cover @time. */
static inline bool validity__may_grow(const struct validity *validity,
				      const struct free_watch *watch, uint64_t time)
{
	return time >= validity->from || time >= watch->since;
}
