/*
 * Reads little-endian and LEB128 numbers from bytes that are not trusted. Past the end it gives
 * zeros and remembers that, so a parser checks ->failed once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct byte_reader {
	const uint8_t *at, *end;
	bool failed;
};

/* From @offset in @size bytes. */
static inline struct byte_reader byte_reader__at(const void *bytes, size_t size, uint64_t offset)
{
	const uint8_t *start = bytes;

	if (!size || offset > size)
		return (struct byte_reader){.failed = true};
	return (struct byte_reader){start + offset, start + size, false};
}

/* The next @size bytes, as a reader of their own. */
static inline struct byte_reader byte_reader__take(struct byte_reader *in, uint64_t size)
{
	const uint8_t *start = in->at;

	if (in->failed || size > (size_t)(in->end - in->at))
		return *in = (struct byte_reader){in->end, in->end, true};
	in->at += size;
	return (struct byte_reader){start, in->at, false};
}

/* Whether there were @size more bytes. */
static inline bool byte_reader__copy(struct byte_reader *in, void *into, size_t size)
{
	struct byte_reader part = byte_reader__take(in, size);

	return !part.failed && __builtin_memcpy(into, part.at, size);
}

/* @size is 1 to 8. */
static inline uint64_t byte_reader__unsigned(struct byte_reader *in, unsigned int size)
{
	struct byte_reader part = byte_reader__take(in, size);
	uint64_t value = 0;

	if (!part.failed)
		__builtin_memcpy(&value, part.at, size);
	return value;
}

static inline int64_t byte_reader__signed(struct byte_reader *in, unsigned int size)
{
	unsigned int unused = 64 - 8 * size;

	return (int64_t)(byte_reader__unsigned(in, size) << unused) >> unused;
}

static inline uint8_t byte_reader__byte(struct byte_reader *in)
{
	return (uint8_t)byte_reader__unsigned(in, 1);
}

static inline uint64_t byte_reader__leb128(struct byte_reader *in, bool is_signed)
{
	unsigned int shift = 0;
	uint64_t value = 0;
	uint8_t byte;

	do {
		byte = byte_reader__byte(in);
		value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while ((byte & 0x80) && shift < 64);
	if (is_signed && (byte & 0x40) && shift < 64)
		value |= UINT64_MAX << shift;
	return value;
}

static inline uint64_t byte_reader__uleb(struct byte_reader *in)
{
	return byte_reader__leb128(in, false);
}

/* Two's complement, so that arithmetic on it wraps. */
static inline uint64_t byte_reader__sleb(struct byte_reader *in)
{
	return byte_reader__leb128(in, true);
}
