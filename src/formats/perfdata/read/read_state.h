/* The inside of a reader, for the files that make it up and for the converter. */
#pragma once

#include <stdatomic.h>

#include "formats/perfdata/read/read_counters.h"
#include "formats/perfdata/read/read_expand.h"
#include "formats/perfdata/read/read_header.h"

struct reader {
	struct reader_options options;
	struct source source;
	struct header header;
	struct record_index index; /* ->kept goes once the history is built */
	struct reader_summary summary;
	counter_list *totals_before; /* for each chunk; NULL unless samples hold totals */

	struct model *model;
	struct image_set images;
	struct table cgroups; /* from id to path */
	struct stored_functions functions;
	uint64_t last_map, latest; /* the times of the latest mapping, and of the latest record */
	uint64_t changes; /* applied since the model last forgot */

	struct unpacker stream;
	bool stream_ended;
	uint64_t position; /* of the stream's next record, were none compressed */

	/* The only member that changes once a file is open. UINT64_MAX while there is none. */
	atomic_uint_least64_t first_bad_sample;
};

/* What a decoded sample points into, besides its record. */
struct sample_room {
	struct sample_parts parts;
	struct stack_frame frames[CHAIN_FRAMES_MAX];
};

/* False if the sample is malformed, which reader__check() will then say. */
bool reader__decode_sample(struct reader *reader, const struct perf_event_header *record,
			   uint64_t position, struct event *event, struct sample_room *room);

/* Where one pass over samples sends them. */
struct sample_target {
	event_fn emit;
	void *context;
	struct counters *counters;
};

/* Emits the samples that @record stands for. Returns 0, -ENOMEM or what the target returned. */
int reader__emit_sample(struct reader *reader, const struct perf_event_header *record,
			uint64_t position, const struct sample_target *target);

/*
 * Applies the kept records up to the time @until to the model, in order of time, and keeps the
 * rest. A stream's events, its samples among them, go to @target too. 0 or a negative errno.
 */
int reader__apply_kept(struct reader *reader, uint64_t until, const struct sample_target *target);

/* Sets the summary's ->recorded_at. */
void reader__update_age(struct reader *reader);

/*
 * These keep a stream's records up to the end of its header, and emit all. 0 or a negative errno.
 */
int reader__begin_stream(struct reader *reader);
int reader__run_stream(struct reader *reader, const struct sample_target *target);
