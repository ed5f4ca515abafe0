/* The bytes of a recording that is being read, and what has been found wrong with them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "formats/perfdata/read/reader.h"

/* A part of a file. Offsets in a recording count from ->base. */
struct extent {
	int fd;
	uint64_t base;
	uint64_t begin, end;
	bool open_ended; /* ->end is where the file stops, so the last record may be cut */
	bool sequential; /* it is read as it comes, by one walk, and its ->end is not known */
};

struct source {
	char *name;
	const struct reader_options *options;
	struct extent
		file; /* all of it, unless it is a stream; a pipe is copied to a temporary file */
	struct extent records; /* in ->file, or in a temporary file once they are expanded */
	int64_t modified; /* nanoseconds since 1970; for a pipe, when it was last read */
	bool piped;
	uint64_t next_recording; /* where another one starts, as after `cat A B`, or 0 */
	struct error cut, corrupt; /* the first of each */
};

/* Takes a descriptor of its own for @fd. 0 or a negative errno; release it either way. */
int source__open(struct source *source, int fd, const char *name,
		 const struct reader_options *options, struct error *err);
void source__release(struct source *source);

void source__progress(const struct source *source, uint64_t done, uint64_t total);

/* Each notes the first fault of its kind, and returns -EBADMSG. */
int source__note(struct source *source, struct error *fault, const char *fmt, ...)
	__attribute__((format(printf, 3, 4)));
#define source__cut(source, ...) source__note(source, &(source)->cut, __VA_ARGS__)
#define source__corrupt(source, ...) source__note(source, &(source)->corrupt, __VA_ARGS__)
/* Corrupt: the record at @position has a sound header, but its contents make no sense. */
int source__malformed(struct source *source, uint64_t position);

/* Describes a failure of the system, or else the fault that was noted, and returns @code. */
int source__fail(const struct source *source, int code, struct error *err);

static inline bool extent__holds(const struct extent *extent, uint64_t offset, uint64_t size)
{
	return offset <= extent->end && size <= extent->end - offset;
}

/* Appends @size bytes. 0, -ERANGE if the extent does not hold them, or another negative errno. */
int extent__read(const struct extent *extent, uint64_t offset, uint64_t size, struct buffer *into);

/* An empty temporary file that has no name: its descriptor, or a negative errno. */
int spool__create(const struct source *source, struct error *err);
/* Writes out and empties @pending. */
int spool__write(const struct source *source, struct extent *spool, struct buffer *pending,
		 struct error *err);
