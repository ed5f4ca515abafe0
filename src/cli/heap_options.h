/* --heap: its events, and the environment in which a command gets the preloaded library. */
#pragma once

#include "cli/record_options.h"

option_take_fn heap_options__take_distance;

#define HEAP_MANUAL                                                                                \
	"A command and its children get a small library through LD_PRELOAD. Other targets must "   \
	"have been started with it. heap-live is what was allocated during the recording and not " \
	"freed."

/* For a table whose struct has its struct record_options at @base. */
#define HEAP_OPTION(base)                                                                       \
	{                                                                                       \
		0, "heap", "[=BYTES]",                                                          \
			"also sample allocations, one per 512K: heap-live and heap-allocated",  \
			heap_options__take_distance,                                            \
			.offset = (base), .min = 1, .max = HEAP_DISTANCE_MAX,                   \
			.expected = "a size from 1 to 1G, such as 64K", .repeat = REPEAT_NOTED, \
			.manual = HEAP_MANUAL,                                                  \
	}

/* Call it once the targets are known, and before the command is forked. Returns an exit status. */
int heap_options__complete(struct record_options *options);
