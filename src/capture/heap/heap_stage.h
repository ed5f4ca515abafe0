/*
 * Pairs each sampled allocation with its release. It keeps the samples of live blocks, and writes
 * each again when its block, its process, a file or the recording ends.
 */
#pragma once

#include "base/array.h"
#include "bpf/heap/heap_messages.h"
#include "capture/config.h"
#include "capture/heap/heap_advice.h"

struct heap_stage {
	struct sink sink;
	const volatile struct heap_control *control;
	uint64_t clock_offset; /* turns the programs' times into the events' */
	uint32_t attrs[SAMPLE_KINDS];
	struct heap_advice advice;

	struct table processes; /* by PID */
	struct script_function_set names;
	struct table cgroups; /* those that this file has named for blocks of earlier files */
	ARRAY(struct stack_frame) frames;
	uint64_t latest, file_began;
};

void heap_stage__init(struct heap_stage *stage, const struct capture_config *config,
		      const volatile struct heap_control *control, int64_t clock_offset);
void heap_stage__release(struct heap_stage *stage);

/* As ->write_lasting of a source. */
int heap_stage__write_live(struct heap_stage *stage, struct sink *sink, struct error *err);
