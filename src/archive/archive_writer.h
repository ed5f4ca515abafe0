/*
 * An archive that is being written. While a recording's samples are named, by one thread, each
 * search adds the files that it took. The first failure is kept, and finishing returns it.
 */
#pragma once

#include "archive/archive_index.h"
#include "base/error.h"

struct archive_writer;

/* Errors are described in @err, which must outlive the writer, as must @name. NULL on failure. */
struct archive_writer *archive_writer__new(int fd, const char *name, struct error *err);
void archive_writer__free(struct archive_writer *writer);

/* @size bytes from @offset in @fd. @mtime is in nanoseconds. 0 or a negative errno. */
int archive_writer__add_recording(struct archive_writer *writer, int fd, uint64_t offset,
				  uint64_t size, int64_t mtime);

/* Adds what each search finds, unless it has that already. */
struct lookup_observer archive_writer__observer(struct archive_writer *writer);

/* 0 or a negative errno. */
int archive_writer__finish(struct archive_writer *writer);
