/* Steps through records, a window of the file at a time. Each comes out whole and aligned. */
#pragma once

#include <string.h>

#include "formats/perfdata/format.h"
#include "formats/perfdata/read/read_source.h"

enum walk_fault {
	WALK_SOUND,
	WALK_BAD_HEADER,
	WALK_NEXT_RECORDING, /* as after `cat A B` */
	WALK_OVERRUN, /* a record goes past the end */
};

struct record_walk {
	const struct extent *extent;
	struct buffer *window;
	uint64_t next; /* where the next record starts, or the faulty one */
	uint64_t stop; /* records that start here or later are left */

	uint64_t at; /* where the last record started */
	uint64_t payload; /* bytes after it that belong to it, though its size leaves them out */
	uint64_t window_at, window_end;
	enum walk_fault fault;
	int error; /* a negative errno */
};

static inline struct record_walk walk__start(const struct extent *extent, struct buffer *window,
					     uint64_t first, uint64_t stop)
{
	window->size = 0;
	return (struct record_walk){
		extent, window, first, stop, .window_at = first, .window_end = first};
}

/* Valid until the next call. NULL at the stop, at a fault and after an error. */
const struct perf_event_header *walk__next(struct record_walk *walk);

/* Notes in @source the fault, if any, at which a walk of @extent ended. */
void walk__note_fault(struct source *source, const struct extent *extent, enum walk_fault kind,
		      uint64_t offset);

/* Passes the last record and its payload to @take, in pieces. Returns the first error. */
int walk__copy(struct record_walk *walk, const struct perf_event_header *record,
	       int (*take)(void *context, const void *bytes, size_t size), void *context);

/* Some of perf's records have odd sizes. What lies before this one must no longer be needed. */
static inline const struct perf_event_header *record__align(char *bytes, size_t size)
{
	size_t past = (uintptr_t)bytes % 8;

	return past ? memmove(bytes - past, bytes, size) : (void *)bytes;
}

/* Any type may come, and is skipped if unknown. But no writer uses 0, or more than 16 bits. */
static inline bool record__is_sound(struct perf_event_header header)
{
	return header.size >= sizeof(header) && header.type && header.type <= UINT16_MAX;
}

/* perf's record holds only the data's size, perhaps padded. simpleperf's holds the data too. */
static inline bool record__precedes_tracing_data(const struct perf_event_header *record)
{
	return record->type == PERFDATA_RECORD_HEADER_TRACING_DATA &&
	       record->size >= sizeof(*record) + sizeof(uint32_t) &&
	       record->size <= sizeof(*record) + sizeof(uint64_t);
}

static inline bool record__is_compressed(const struct perf_event_header *record)
{
	return record->type == PERFDATA_RECORD_COMPRESSED ||
	       record->type == PERFDATA_RECORD_COMPRESSED2;
}
