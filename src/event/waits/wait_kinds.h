/* The kinds of sample of --off-cpu, as rows for sample_kind.h. */
#pragma once

#include "event/waits/wait_facts.h"

/*
 * A wait is as in perf's own recordings, whose newer readers would take RAW data for their layout.
 * A wake-up is no BPF output, since perf script would print its RAW data in hex.
 */
/* clang-format off */
#define WAIT_KINDS(row) \
	row(WAIT, .name = "offcpu-time", .unit = UNIT_NANOSECONDS, .weighing = WEIGH_PERIODS, \
	    .config = PERF_COUNT_SW_BPF_OUTPUT, .fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT, \
	    .lasts = true, .on_request = true, .total = "off the CPU", \
	    .hint = {"threads also spent", "; -e offcpu-time shows where, and --wall shows both"}, \
	    .state_flag = WAIT_RUNNABLE, .state = "runnable", .state_frame = "[runnable]") \
	row(WAKEUP, .name = "wakeup", .unit = UNIT_COUNT, .weighing = WEIGH_SAMPLES, \
	    .config = PERF_COUNT_SW_DUMMY, .fields = PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW, \
	    .on_request = true, .in_tracepoint = true)
/* clang-format on */
