/* What a file's header says about it, to choose among many files. Only its last record is read. */
#pragma once

#include "event/event.h"

/* Zero is a file of which nothing is known. */
struct perfdata_outline {
	bool is_perfdata; /* in either form */
	bool is_part; /* of the directory that `perf record --threads` makes */
	bool has_times; /* the rest is valid */
	bool has_samples;
	uint64_t first, last; /* no sample lies outside these times */
	struct stretch span; /* this and the next are as in struct reader_summary */
	int64_t wall_offset;
};

/* @path is a regular file. 0, or a negative errno if it cannot be opened. */
int perfdata__peek(const char *path, struct perfdata_outline *outline);
