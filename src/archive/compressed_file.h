/* One file that was compressed by gzip, zstd, xz, bzip2 or lz4, such as perf.data.gz. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A file of which some bytes have been read. */
struct compressed_file {
	int fd;
	const char *name;
	struct buffer *start; /* those bytes; more may be appended */
	const void *magic; /* what the wanted contents begin with */
	size_t magic_size;
};

bool compressed_file__recognize(const struct buffer *start);

/* Whether it is zstd with other contents than ->magic says. 1, 0 or a negative errno. */
int compressed_file__is_other_zstd(const struct compressed_file *file);

/*
 * Returns the descriptor of a temporary file with the contents and the original's time, or a
 * negative errno. Of other contents than ->magic says, it holds only the start. If the data is
 * damaged, it holds what comes before, and @damage says why.
 */
int compressed_file__expand(const struct compressed_file *file, struct error *damage,
			    struct error *err);
