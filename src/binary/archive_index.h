/*
 * An archive's members are the recording, a build-id cache, and an index. The index has a line for
 * each search that naming the samples took, since many cannot be repeated on another machine.
 */
#pragma once

#include "cache/cache_layout.h"
#include "binary/unknown_reason.h"

#define ARCHIVE_RECORDING "perf.data"
#define ARCHIVE_INDEX "synthtrace.index"
/* The index's first line goes on with the recording's mtime, in nanoseconds. */
#define ARCHIVE_FORMAT "synthtrace-archive 1 "

/* What the search for a binary, a part of the kernel or a program's JIT files came to. */
struct archive_answer {
	struct build_id question;
	struct build_id main, debug; /* what the files are kept under; a size of 0 for none */
	enum unknown_reason unknown; /* for what they do not name */
	int64_t changed_at; /* this and the rest are as in struct build_files */
	uint64_t start;
	bool presumed;
};

/* Stands for the image as a question, and for what has no other ID to be kept under. */
struct build_id archive_index__image_id(const struct image_info *image);

/* The same for the files that only the reading of an image's DWARF looks for. */
enum archive_dwarf {
	ARCHIVE_DWP = 1,
	ARCHIVE_SEPARATE_DWARF,
};

struct build_id archive_index__dwarf_id(const struct image_info *image, enum archive_dwarf file);

/* The same for a number, such as the ID of a unit of split DWARF. */
struct build_id archive_index__number_id(uint64_t number);

void archive_answer__format(const struct archive_answer *answer, struct buffer *index);
bool archive_answer__parse(struct archive_answer *answer, const char *line);
