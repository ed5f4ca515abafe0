/* The kinds of sample. Each is a row, which is all that formats and profiles know of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "event/heap/heap_kinds.h"
#include "event/waits/wait_kinds.h"

/* Beside perf's own: the rows, and the sources that take their samples, as NAME_source_ops. */
#define FOR_EACH_KIND(row) WAIT_KINDS(row) HEAP_KINDS(row)
#define FOR_EACH_SOURCE(row) row(wait) row(heap)

#define KIND_CONSTANT(constant, ...) KIND_##constant,

enum sample_kind_id {
	KIND_COUNTER, /* any of perf's events but the clocks */
	KIND_CLOCK,
	FOR_EACH_KIND(KIND_CONSTANT) SAMPLE_KINDS
};

/* Of a sample's period and size. */
enum sample_unit {
	UNIT_COUNT,
	UNIT_NANOSECONDS,
	UNIT_BYTES,
};

/* What a report adds up, unless it is told otherwise. */
enum weighing {
	WEIGH_PERIODS_THAT_VARY,
	WEIGH_SAMPLES,
	WEIGH_PERIODS,
};

struct sample_kind {
	const char *name; /* of its one event; NULL if perf's events are of this kind */
	enum sample_unit unit;
	enum weighing weighing;
	uint64_t config; /* the software event that stands for it in perf.data */
	/* What perf.data keeps: ADDR is a sample's peer, WEIGHT its size and RAW its detail. */
	uint64_t fields;
	bool lasts; /* a sample covers a stretch of time: see sample__stretch() */
	bool in_tracepoint; /* whose own frames, on some kernels, end a sample's stack */
	bool is_level; /* its samples show one moment, so those of two intervals do not add up */
	const char
		*pprof_name; /* the usual one for its total, which is then its one value; or NULL */
	bool on_request; /* a report shows it only if it is asked to */
	const char
		*hint[2]; /* what a report then says of it, before and after its total; or NULL */
	const char *total; /* follows the sum of its periods, as in "2 s off the CPU"; or NULL */
	/* The stack of a sample that has ->state_flag ends in ->state_frame. JSON says ->state. */
	uint16_t state_flag;
	const char *state, *state_frame;
};

extern const struct sample_kind sample_kinds[SAMPLE_KINDS];

/* The kind of a recorded event. */
enum sample_kind_id sample_kind__of(const char *name, uint32_t type, uint64_t config);
