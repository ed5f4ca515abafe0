/* The binaries that samples hit, and the digest and the copy of each. */
#pragma once

#include "collect/collector_part.h"

struct copies {
	struct collector_part part;
	unsigned int files; /* of the recording, before the present one */
	struct wait_budget for_stream;
	ARRAY(struct binary *) unlisted; /* those whose digest this file has yet to pass on */
	unsigned int warned; /* a bit for each enum copy_outcome */
	uint64_t copied, copied_bytes, not_copied, given_up;
};

extern const struct collector_part_ops copies__ops;

/* As collector__hit(), for a mapping with a real build-id or a version. */
int copies__hit(struct copies *copies, struct binary *binary, struct mapping_ref ref);

/*
 * Passes to @list, with its digest, each sampled binary whose code has been read since the last
 * call. With @wait, it waits a bounded time for the others. 0, -ENOMEM, or the failure of @list.
 */
int copies__list_digests(struct copies *copies, bool wait,
			 int (*list)(void *context, struct image *image), void *context);
