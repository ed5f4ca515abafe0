/*
 * The stage before the tracker, and the only one that waits for files. It turns mappings as a hook
 * or a scan reports them into mappings as they are recorded, with their build IDs.
 */
#pragma once

#include "collect/collector.h"
#include "track/tracker.h"

/* Set the first two, which it does not own, and zero the rest. */
struct identify {
	struct collector *collector;
	struct tracker *tracker;
	ARRAY(struct mapping) recorded, range;
};

/* Hands the change on to the tracker. */
int identify__change(struct identify *stage, const struct change *change);

/* Changes the maps in place, but for processes that the scan has delivered before. */
int identify__scanned(struct identify *stage, const struct scanned_process *processes,
		      size_t count);

void identify__release(struct identify *stage);
