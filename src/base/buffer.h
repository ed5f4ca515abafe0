/*
 * A growable run of bytes; zero is empty. A failed allocation is remembered and later appends do
 * nothing, so a writer appends freely and checks buffer__status() once.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

struct buffer {
	char *data;
	size_t size;
	size_t room;
	bool failed;
};

/* Room for @size more bytes at the end, not yet counted in ->size. NULL without memory. */
void *buffer__reserve(struct buffer *buf, size_t size);
void buffer__append(struct buffer *buf, const void *bytes, size_t size);
void buffer__zeros(struct buffer *buf, size_t size);
void buffer__puts(struct buffer *buf, const char *text);
void buffer__printf(struct buffer *buf, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

/* The contents with a NUL after them; "" if an allocation has failed. */
const char *buffer__string(struct buffer *buf);

/* Frees the memory and leaves the buffer empty and usable. */
void buffer__release(struct buffer *buf);

static inline int buffer__status(const struct buffer *buf)
{
	return buf->failed ? -ENOMEM : 0;
}
