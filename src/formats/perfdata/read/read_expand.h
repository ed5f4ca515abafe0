/* Makes one plain run of the records that perf compressed (-z) or spread over files (--threads). */
#pragma once

#include <zstd.h>

#include "formats/perfdata/read/read_walk.h"

/* A walk that steps into compressed records. All those of one file are one zstd stream. */
struct unpacker {
	struct source *source;
	struct record_walk walk;
	struct buffer window;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed; /* the rest of the last compressed record */
	bool has_more; /* zstd holds bytes that it had no room for */
	struct buffer
		unpacked; /* a record can begin in one compressed record and end in the next */
	size_t used; /* of ->unpacked */
};

void unpacker__start(struct unpacker *unpacker, struct source *source, const struct extent *file);

/* As walk__next(), but a fault is noted in the source. An error is left in ->walk. */
const struct perf_event_header *unpacker__next(struct unpacker *unpacker);
void unpacker__release(struct unpacker *unpacker);

/*
 * Replaces @source's records by a temporary file that holds them uncompressed, followed by those of
 * data.0, data.1 and so on in @dir_fd, unless that is negative. 0 or a negative errno.
 */
int source__expand(struct source *source, int dir_fd, struct error *err);
