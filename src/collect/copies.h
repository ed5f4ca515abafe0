/* The binaries that samples hit, and the digest and the copy of each. */
#pragma once

#include "base/error.h"
#include "binary/binary.h"
#include "collect/copy.h"

/* Fill in the first five, and zero the rest. */
struct copies {
	struct pool *pool;
	struct job_context *jobs;
	bool keep; /* else only the digests are read */
	const struct notifier *notifier;
	unsigned int round; /* from 1; binaries__forget_hits() begins the next */

	ARRAY(struct binary *) running;
	ARRAY(struct binary *) unlisted; /* those whose digest this round has yet to pass on */
	unsigned int warned; /* a bit for each enum copy_outcome */
	uint64_t copied, copied_bytes, not_copied;
};

/* As binaries__hit(), for a mapping with a real build-id or a version. */
int copies__hit(struct copies *copies, struct binary *binary, struct mapping_ref ref);
void copies__tidy(struct copies *copies);

/* As binaries__list_digests(). */
int copies__list_digests(struct copies *copies, bool wait,
			 int (*list)(void *context, struct image *image), void *context);

/* Waits for as long as the copies move, within a limit. */
void copies__finish(struct copies *copies, uint64_t until);
void copies__release(struct copies *copies);
