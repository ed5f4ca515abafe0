/*
 * Reads and writes .tar.zst as a stream. zstd is called directly, since not every libarchive writes
 * the checksum that shows damage. An int is 0 or a negative errno, described in the caller's @err.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define TAR_ZSTD_MAGIC "\x28\xb5\x2f\xfd"

struct tar_member {
	const char *name; /* any bytes */
	const char *link; /* to write: a symbolic link's target, or NULL */
	mode_t mode; /* one that was read has no type if it is a hard link */
	uint64_t size;
	time_t mtime;
};

struct tar_reader;

/* @start was read from @fd already. The arguments must outlive the reader. NULL on failure. */
struct tar_reader *tar_reader__new(int fd, const struct buffer *start, const char *name,
				   struct error *err);
/* Returns 1 with a member, whose name lasts until the next call, or 0 if the whole was sound. */
int tar_reader__next(struct tar_reader *reader, struct tar_member *member);
/* Up to @size more bytes of that member, or 0 at its end. */
ssize_t tar_reader__read(struct tar_reader *reader, void *into, size_t size);
void tar_reader__free(struct tar_reader *reader);

struct tar_writer;

struct tar_writer *tar_writer__new(int fd, const char *name, struct error *err);
/* The contents are in @memory, or if that is NULL, in @fd from @offset on. */
int tar_writer__add(struct tar_writer *writer, const struct tar_member *member, const void *memory,
		    int fd, uint64_t offset);
int tar_writer__finish(struct tar_writer *writer);
void tar_writer__free(struct tar_writer *writer);
