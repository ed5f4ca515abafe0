/* The first pass: divides the records into chunks, counts the samples and sets the rest aside. */
#pragma once

#include "base/array.h"
#include "formats/perfdata/read/read_walk.h"

struct chunk {
	uint64_t begin, end;
};

/* A copy of a record that is no sample, or that waits for its turn in a stream. */
struct kept_record {
	uint64_t position;
	uint64_t words[];
};

static inline const struct perf_event_header *kept_record__header(const struct kept_record *kept)
{
	return (const struct perf_event_header *)kept->words;
}

/* The kernel's types that the history needs: each one's struct, and whether a name follows it. */
static const struct {
	uint8_t size;
	bool named;
} record_layouts[] = {
	[PERF_RECORD_MMAP] = {sizeof(struct perfdata_mmap), true},
	[PERF_RECORD_MMAP2] = {sizeof(struct perfdata_mmap2), true},
	[PERF_RECORD_COMM] = {sizeof(struct perfdata_comm), true},
	[PERF_RECORD_KSYMBOL] = {sizeof(struct perfdata_ksymbol), true},
	[PERF_RECORD_CGROUP] = {sizeof(struct perfdata_cgroup), true},
	[PERF_RECORD_FORK] = {sizeof(struct perfdata_task), false},
	[PERF_RECORD_EXIT] = {sizeof(struct perfdata_task), false},
	[PERF_RECORD_LOST] = {sizeof(struct perfdata_lost), false},
	[PERF_RECORD_LOST_SAMPLES] = {sizeof(struct perfdata_lost_samples), false},
};

struct record_index {
	ARRAY(struct chunk) chunks; /* those that have samples */
	struct buffer kept; /* in the file's order */
	uint64_t samples;
	bool compressed; /* the pass stopped at a compressed record */
};

/* @index is zero at first. 0 or a negative errno; a fault in the file is only noted in @source. */
int record_index__build(struct record_index *index, struct source *source);
void record_index__release(struct record_index *index);

/* Whether the history or the header needs records of this type. */
bool kept_records__takes(uint32_t type);
void kept_records__add(struct buffer *kept, const struct perf_event_header *record,
		       uint64_t position);
/* Pass NULL for the first. */
const struct kept_record *kept_records__next(const struct buffer *kept,
					     const struct kept_record *after);
