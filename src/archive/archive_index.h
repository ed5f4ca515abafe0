/*
 * An archive's members are the recording, a build-id cache, and an index. The index has a line for
 * each search that naming the samples took, since many cannot be repeated on another machine.
 */
#pragma once

#include "binary/lookup_places.h"

#define ARCHIVE_RECORDING "perf.data"
#define ARCHIVE_INDEX "synthtrace.index"
/* The index's first line goes on with the recording's mtime, in nanoseconds. */
#define ARCHIVE_FORMAT "synthtrace-archive 1 "

void archive_index__format(const struct lookup_answer *answer, struct buffer *index);
bool archive_index__parse(struct lookup_answer *answer, const char *line);
