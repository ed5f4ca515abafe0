/* Tells the user of targets that lack the preloaded library, and so give no samples of the heap. */
#pragma once

#include "capture/config.h"

struct heap_advice {
	const struct notifier *notifier;
	struct heap_config config;
	struct table lacking; /* by PID: the name of a program that has not mapped the library */
	bool seed_over, seed_has_library;
	unsigned int warnings;
	bool warned_of_distance;
};

void heap_advice__init(struct heap_advice *advice, const struct capture_config *config);
void heap_advice__release(struct heap_advice *advice);

/* For every event that is no sample. 0 or -ENOMEM. */
int heap_advice__observe(struct heap_advice *advice, const struct event *event);
/* It may be called again. */
void heap_advice__end_seed(struct heap_advice *advice);
void heap_advice__finish(struct heap_advice *advice);

/* The process of @sample has this mean distance between its samples. */
void heap_advice__note_distance(struct heap_advice *advice, const struct event *sample,
				uint32_t distance);
