/* What the parts of the collector share, and the life cycle that they all follow. */
#pragma once

#include "base/error.h"
#include "binary/store.h"
#include "collect/job_table.h"

struct collector_state {
	struct job_table jobs;
	struct binary_store *store; /* also for the symbols and unwind tables of a live run */
	struct image_set recorded;
	const struct notifier *notifier;
	bool keeps_copies;
	bool streamed; /* the recording is read while it is being made */
	bool ending; /* nothing may be put off any more */
};

struct collector_part;

/* Any may be NULL. */
struct collector_part_ops {
	void (*end_batch)(struct collector_part *part); /* after each batch of events */
	void (*next_file)(struct collector_part *part); /* the output starts anew */
	void (*release)(struct collector_part *part);
	void (*finish)(struct collector_part *part, uint64_t until); /* may wait until that time */
};

/* The first member of each part. The rest of a part starts as zero. */
struct collector_part {
	struct collector_state *collector;
};
