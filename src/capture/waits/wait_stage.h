/*
 * The stage that makes the samples of waits. A wait arrives in parts: its user stack, once, and its
 * time so far, once or many times. This joins them, and writes the time that is new.
 */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "event/sink.h"

struct wait_stage {
	struct sink sink;
	bool chains;
	uint64_t clock_offset; /* from the programs' clock to the events' */
	struct table threads; /* by tid */
	ARRAY(struct stack_frame) frames;
	uint64_t latest; /* the time of the last event */
	uint64_t earliest; /* that of the last before this batch */
	uint64_t cleared; /* when finished waits were last forgotten */
};

/* The caller sets the sink's ->next. */
void wait_stage__init(struct wait_stage *stage, bool chains, int64_t clock_offset);
void wait_stage__release(struct wait_stage *stage);
