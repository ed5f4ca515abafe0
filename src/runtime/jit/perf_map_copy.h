/*
 * A compiler in a container writes /tmp/perf-PID.map in its own /tmp, under its own PID. Once it
 * has gone, perf looks in ours, under the recorded PID, so a copy is kept there.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* The sticky bit means nothing on a file. It tells our copies from a compiler's own maps. */
#define PERF_MAP_COPY_MODE (S_ISVTX | 0600)

/* Fill in the first three, and zero the rest. */
struct perf_map_copy {
	uint32_t pid;
	int64_t started; /* when the process did, in nanoseconds since 1970 */
	uint64_t limit; /* for the bytes of all the user's copies together */

	struct stat status; /* as we left it; st_nlink is 0 before that */
	uint64_t untrimmed; /* bytes written since the limit was last applied */
};

/* The @size bytes are those at @offset in @source. At offset 0, the copy starts anew. */
void perf_map_copy__write(struct perf_map_copy *copy, const struct stat *source, off_t offset,
			  const char *bytes, size_t size);

/* Removes the user's oldest copies, until they are within the limit. */
void perf_map_copy__trim(struct perf_map_copy *copy);
