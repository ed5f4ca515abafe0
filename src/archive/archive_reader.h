/*
 * An archive that is being read. Each member goes to a temporary file without a name, so that no
 * path in the archive is ever given to the file system.
 */
#pragma once

#include "archive/archive_index.h"
#include "base/error.h"

struct archive_reader;

/* Reads and checks all of it. @start was read from @fd already. NULL on failure. */
struct archive_reader *archive_reader__new(int fd, const struct buffer *start, const char *name,
					   struct error *err);
void archive_reader__free(struct archive_reader *archive);

/* The recording's descriptor, which stays the archive's. */
int archive_reader__recording(const struct archive_reader *archive);

/* Its other members and its index, for as long as the archive lives. */
struct lookup_place archive_reader__place(const struct archive_reader *archive);
