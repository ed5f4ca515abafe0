#include "event/generic.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"

static const struct {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
} events[] = {
	{"cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
	{"task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
	{"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
	{"minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
	{"major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
	{"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
	{"alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
	{"emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
	{"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
	{"instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
	{"cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
	{"cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
	{"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
	{"branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
	{"bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
	{"ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
	{"stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
	 PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
	{"stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
	 PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
};

static bool is_named(const char *name, const char *text, size_t length)
{
	return name && strlen(name) == length && !memcmp(name, text, length);
}

bool generic_event__parse(const char *text, size_t length, struct sampled_event *event)
{
	const char *end = text + length, *colon = memchr(text, ':', length) ?: end;
	bool user = false, kernel = false;

	for (const char *at = colon + 1; at < end; at++) {
		if (*at != 'u' && *at != 'k')
			return false;
		*(*at == 'u' ? &user : &kernel) = true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (!is_named(events[i].name, text, (size_t)(colon - text)) &&
		    !is_named(events[i].alias, text, (size_t)(colon - text)))
			continue;
		*event = (struct sampled_event){
			.kind = sample_kind__of("", events[i].type, events[i].config),
			.type = events[i].type,
			.config = events[i].config,
			.exclude_user = kernel && !user,
			.exclude_kernel = user && !kernel,
		};
		snprintf(event->name, sizeof(event->name), "%s%s", events[i].name,
			 user == kernel ? ""
			 : user		? ":u"
					: ":k");
		return true;
	}
	return false;
}

const char *generic_event__name(uint32_t type, uint64_t config)
{
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i].type == type && events[i].config == config)
			return events[i].name;
	return NULL;
}
