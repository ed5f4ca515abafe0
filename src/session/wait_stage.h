/*
 * The stage that makes off-CPU samples. A wait arrives in parts: its user stack, once, and its time
 * so far, once or many times. This joins them, and writes the time that is new.
 */
#pragma once

#include "base/table.h"
#include "base/array.h"
#include "event/sink.h"

struct wait_stage {
	struct sink sink;
	uint32_t attr; /* of offcpu-time */
	bool chains;
	ARRAY(struct stack_frame) frames;
	struct table threads; /* by tid */
	uint64_t latest,
		earliest; /* the time of the last event, and of the last before this batch */
	uint64_t parts, samples; /* taken and written */
};

/* Returns the sink to write to, which is just @next in a recording without --off-cpu. */
struct sink *wait_stage__init(struct wait_stage *stage, const struct recording_info *info,
			      struct sink *next);
void wait_stage__release(struct wait_stage *stage);
