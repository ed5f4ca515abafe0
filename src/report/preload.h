/*
 * The reading of binaries, as jobs that threads can share before they count samples. Left to the
 * samples, every thread would wait for the same few files, one after the other.
 */
#pragma once

#include "base/array.h"
#include "formats/perfdata/read/reader.h"
#include "symbols/symbolizer.h"

struct sampled_code;

/* Zero has no jobs. */
struct preload {
	struct symbolizer *symbolizer;
	size_t listed; /* binaries that the recording lists as sampled */
	bool with_source;
	ARRAY(struct sampled_code) seen; /* in its first chunk */
};

/*
 * Finds the code that the first samples are in. It needs more parts of a binary than the symbols,
 * and those may be too large to read on the word of a list. 0 or -ENOMEM.
 */
int preload__scout(struct preload *preload, struct reader *reader, bool with_source);

size_t preload__count(const struct preload *preload);

/* Any thread may run any job. 0 or -ENOMEM. */
int preload__run(const struct preload *preload, size_t job);
void preload__release(struct preload *preload);
