#include "event/sample_kind.h"

#include <linux/perf_event.h>
#include <string.h>

#define KIND_ROW(constant, ...) [KIND_##constant] = {__VA_ARGS__},

const struct sample_kind sample_kinds[SAMPLE_KINDS] = {
	[KIND_COUNTER] = {.unit = UNIT_COUNT, .weighing = WEIGH_PERIODS_THAT_VARY},
	[KIND_CLOCK] = {.unit = UNIT_NANOSECONDS,
			.weighing = WEIGH_SAMPLES,
			.total = "of CPU time"},
	FOR_EACH_KIND(KIND_ROW)};

enum sample_kind_id sample_kind__of(const char *name, uint32_t type, uint64_t config)
{
	for (int kind = 0; kind < SAMPLE_KINDS; kind++)
		if (sample_kinds[kind].name && !strcmp(name, sample_kinds[kind].name))
			return kind;
	return type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK ? KIND_CLOCK
										: KIND_COUNTER;
}
