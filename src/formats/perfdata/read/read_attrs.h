/* The events of a recording, and how each lays out its records. */
#pragma once

#include <string.h>

#include "base/array.h"
#include "event/generic.h"
#include "formats/perfdata/read/read_chain.h"
#include "formats/perfdata/read/reader.h"

/* Zero is empty. */
struct attr_set {
	ARRAY(struct reader_attr *) list;
	struct table by_id;
	bool has_totals; /* some event has PERF_SAMPLE_READ */
	bool untimed; /* some record has no time, so positions in the file stand in for all */
};

/* The totals of PERF_SAMPLE_READ and their events' ids, each ->stride words after the last. */
struct sample_totals {
	const uint64_t *values, *ids;
	size_t count, stride;
};

/* What a sample's record holds beyond the fields of its event. */
struct sample_parts {
	struct sample_totals totals;
	struct stored_chain chain;
	struct raw_sample raw;
};

/* @size is a multiple of 8, and at least PERF_ATTR_SIZE_VER0. 0 or -ENOMEM. */
int attr_set__add(struct attr_set *set, const void *attr, size_t size, const void *ids,
		  size_t id_count);
void attr_set__release(struct attr_set *set);

static inline const uint64_t *reader_attr__ids(const struct reader_attr *attr)
{
	return attr->words + attr->size / sizeof(uint64_t);
}

static inline bool reader_attr__has_raw_waits(const struct reader_attr *attr)
{
	return (attr->attr.sample_type & PERF_SAMPLE_RAW) && attr->kind == KIND_WAIT;
}

/*
 * These decode records, aligned to 8 bytes and found at @position, once the set has an attr. They
 * return false if the record is too short for its layout, or belongs to no event.
 */

/* @event gets no frames yet. Its pointers lead into @parts, and those into the record. */
bool attr_set__decode_sample(const struct attr_set *set, const struct perf_event_header *record,
			     uint64_t position, struct event *event, struct sample_parts *parts);

/* For the kernel's other types: sets time and CPU, and gives the size without those last fields. */
bool attr_set__decode_trailer(const struct attr_set *set, const struct perf_event_header *record,
			      uint64_t position, struct event *event, size_t *size);
