#include "event/sample_kind.h"

#include <linux/perf_event.h>
#include <string.h>

#include "event/waits/wait_facts.h"

#define HEAP_KIND(event, detail)                                        \
	.name = (event), .unit = UNIT_BYTES, .weighing = WEIGH_PERIODS, \
	.config = PERF_COUNT_SW_DUMMY, .fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | (detail)

const struct sample_kind sample_kinds[SAMPLE_KINDS] = {
	[KIND_COUNTER] = {.unit = UNIT_COUNT, .weighing = WEIGH_PERIODS_THAT_VARY},
	[KIND_CLOCK] = {.unit = UNIT_NANOSECONDS,
			.weighing = WEIGH_SAMPLES,
			.total = "of CPU time"},
	/* As in perf's own recordings. Its newer readers would take RAW data for their layout. */
	[KIND_WAIT] = {.name = "offcpu-time",
		       .unit = UNIT_NANOSECONDS,
		       .weighing = WEIGH_PERIODS,
		       .config = PERF_COUNT_SW_BPF_OUTPUT,
		       .fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT,
		       .lasts = true,
		       .on_request = true,
		       .hint = {"threads also spent",
				"; -e offcpu-time shows where, and --wall shows both"},
		       .total = "off the CPU",
		       .state_flag = WAIT_RUNNABLE,
		       .state = "runnable",
		       .state_frame = "[runnable]"},
	/* perf script would print the RAW data of a BPF output in hex. */
	[KIND_WAKEUP] = {.name = "wakeup",
			 .unit = UNIT_COUNT,
			 .weighing = WEIGH_SAMPLES,
			 .config = PERF_COUNT_SW_DUMMY,
			 .fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW,
			 .on_request = true},
	[KIND_HEAP_LIVE] = {HEAP_KIND("heap-live", PERF_SAMPLE_RAW), .is_level = true,
			    .pprof_name = "inuse_space", .total = "not freed"},
	[KIND_HEAP_ALLOCATED] = {HEAP_KIND("heap-allocated", 0), .pprof_name = "alloc_space",
				 .total = "allocated"},
	[KIND_HEAP_FREED] = {HEAP_KIND("heap-freed", PERF_SAMPLE_RAW), .on_request = true,
			     .total = "freed"},
	[KIND_HEAP_UNCERTAIN] = {HEAP_KIND("heap-uncertain", PERF_SAMPLE_RAW), .is_level = true,
				 .on_request = true,
				 .hint = {"heap-live leaves out", "; -e heap-uncertain shows them"},
				 .total = "whose release may have been lost"},
};

enum sample_kind_id sample_kind__of(const char *name, uint32_t type, uint64_t config)
{
	for (int kind = 0; kind < SAMPLE_KINDS; kind++)
		if (sample_kinds[kind].name && !strcmp(name, sample_kinds[kind].name))
			return kind;
	return type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK ? KIND_CLOCK
										: KIND_COUNTER;
}
