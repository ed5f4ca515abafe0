/* The kinds of sample of --heap, as rows for sample_kind.h. */
#pragma once

#define HEAP_KIND(event, detail)                                        \
	.name = (event), .unit = UNIT_BYTES, .weighing = WEIGH_PERIODS, \
	.config = PERF_COUNT_SW_DUMMY, .fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | (detail)

/* An uncertain block is as a live one, but its release may have been missed. */
/* clang-format off */
#define HEAP_KINDS(row) \
	row(HEAP_LIVE, HEAP_KIND("heap-live", PERF_SAMPLE_RAW), .is_level = true, \
	    .pprof_name = "inuse_space", .total = "not freed") \
	row(HEAP_ALLOCATED, HEAP_KIND("heap-allocated", 0), .pprof_name = "alloc_space", \
	    .total = "allocated") \
	row(HEAP_FREED, HEAP_KIND("heap-freed", PERF_SAMPLE_RAW), .on_request = true, \
	    .total = "freed") \
	row(HEAP_UNCERTAIN, HEAP_KIND("heap-uncertain", PERF_SAMPLE_RAW), .is_level = true, \
	    .on_request = true, .total = "whose release may have been lost", \
	    .hint = {"heap-live leaves out", "; -e heap-uncertain shows them"})
/* clang-format on */
