/* perf's generic events, which have the same names and numbers on every machine. */
#pragma once

#include <linux/perf_event.h>

#include "event/sink.h"

#define GENERIC_EVENT_DEFAULT                               \
	((struct sampled_event){.name = "cpu-clock",        \
				.kind = KIND_CLOCK,         \
				.type = PERF_TYPE_SOFTWARE, \
				.config = PERF_COUNT_SW_CPU_CLOCK})

/* Takes a name with optional modifiers, as in "cycles:u". False if it is none of them. */
bool generic_event__parse(const char *text, size_t length, struct sampled_event *event);

/* NULL if it is none of them. */
const char *generic_event__name(uint32_t type, uint64_t config);
