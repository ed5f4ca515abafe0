/* What one visit to the rings brought: messages, framed as the kernel frames them. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "bpf/messages.h"

/* Among messages of one time, an earlier stream goes first. */
enum stream {
	STREAM_LOSSES,
	STREAM_CHANGES,
	STREAM_SAMPLES, /* the first of them */
	STREAM_SOURCES = STREAM_SAMPLES + MAX_SAMPLE_RINGS, /* it has no ring */
	STREAMS,
};

/* Followed by the message, padded to a multiple of 8 bytes. */
struct ring_record {
	uint32_t size;
	uint32_t unused;
};

struct batch {
	struct batch *next;
	uint64_t horizon; /* nothing older is still to come; on the kernel's own clock */
	bool is_cut; /* the one that was planned is at the horizon */
	struct buffer streams[STREAMS];
};

static inline size_t frame__span(uint32_t size)
{
	return sizeof(struct ring_record) + (((size_t)size + 7) & ~(size_t)7);
}

static inline void stream__append_message(struct buffer *stream, const void *message, uint32_t size)
{
	buffer__append(stream, &(struct ring_record){.size = size}, sizeof(struct ring_record));
	buffer__append(stream, message, size);
	buffer__zeros(stream, -size % 8);
}
