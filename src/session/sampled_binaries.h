/*
 * The stage that notes which binaries the samples hit: it has them copied to the cache, and sends
 * an EVENT_BINARY before the first sample in each, and another with its digest when that has been
 * read. It also cuts a call chain where it leaves code, and sends the EVENT_ORIGIN of scripts.
 */
#pragma once

#include "collect/collector.h"
#include "event/sink.h"

struct sampled_binaries {
	struct sink sink;
	struct collector *collector; /* not owned */
	struct error *err; /* of the call in progress */
	uint64_t time; /* of the last event */
	uint32_t cpu;
	uint64_t files; /* that have ended */
	uint64_t samples; /* that have passed */
};

/* Returns the stage as a sink. There is nothing to release. */
struct sink *sampled_binaries__init(struct sampled_binaries *stage, struct collector *collector,
				    struct sink *next);

/*
 * Completes the list for the file that ends here, and starts an empty one. Finishing does it too.
 */
int sampled_binaries__end_file(struct sink *sink, struct error *err);
