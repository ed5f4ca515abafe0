#include "profile/sample_log.h"

#include <stdbool.h>

#include "base/macros.h"
#include "base/radix_sort.h"

/* 1, 2, 10, 20, 100 and so on: each is round, and a multiple of the one before. */
uint64_t sample_log__step(const struct sample_log *log)
{
	uint64_t step = 1;

	for (unsigned int i = 0; i < log->coarseness; i++)
		step *= i % 2 ? 5 : 2;
	return step;
}

static uint64_t stack_of(const void *entry)
{
	return ((const struct log_entry *)entry)->stack;
}

static uint64_t time_of(const void *entry)
{
	return ((const struct log_entry *)entry)->time;
}

static bool absorb(struct log_entry *entry, const struct log_entry *next)
{
	if (entry->time != next->time || entry->stack != next->stack ||
	    next->samples > INT32_MAX - entry->samples)
		return false;
	entry->samples += next->samples;
	entry->period += MIN(next->period, UINT64_MAX - entry->period);
	return true;
}

/* @stacks gets how many different ones it has. */
static int sort(struct sample_log *log, size_t *stacks)
{
	const uint64_t step = sample_log__step(log);
	struct log_entry *entries;
	size_t kept = 0;

	if (radix_sort(&log->entries, stack_of))
		return -ENOMEM;
	entries = log->entries.items;
	*stacks = 0;
	for (size_t i = 0; i < log->entries.count; i++) {
		*stacks += !i || entries[i].stack != entries[i - 1].stack;
		if (step > 1 && entries[i].time != SAMPLE_LOG_UNTIMED)
			entries[i].time -= entries[i].time % step;
	}
	if (radix_sort(&log->entries, time_of))
		return -ENOMEM;
	entries = log->entries.items;
	for (size_t i = 0; i < log->entries.count; i++)
		if (!kept || !absorb(&entries[kept - 1], &entries[i]))
			entries[kept++] = entries[i];
	log->entries.count = kept;
	return 0;
}

int sample_log__sort(struct sample_log *log)
{
	size_t stacks;

	return sort(log, &stacks);
}

/* What is too much for a part of the samples is too much for all, so threads cannot change it. */
int sample_log__limit(struct sample_log *log)
{
	size_t stacks;

	while (log->entries.count > SAMPLE_LOG_MAX) {
		if (sort(log, &stacks))
			return -ENOMEM;
		if (log->entries.count - stacks <= SAMPLE_LOG_MAX ||
		    sample_log__step(log) > UINT32_MAX)
			break;
		log->coarseness++;
	}
	log->limited = log->entries.count;
	return 0;
}

int sample_log__add(struct sample_log *log, struct log_entry entry)
{
	if (log->entries.count >= 2 * MAX(log->limited, SAMPLE_LOG_MAX) && sample_log__limit(log))
		return -ENOMEM;
	return array__push(&log->entries, entry);
}

int sample_log__merge(struct sample_log *log, const struct sample_log *from, const int *stacks)
{
	log->coarseness = MAX(log->coarseness, from->coarseness);
	for (size_t i = 0; i < from->entries.count; i++) {
		struct log_entry entry = from->entries.items[i];

		if (stacks[entry.stack] == SAMPLE_LOG_DROPPED)
			continue;
		entry.stack = (uint32_t)stacks[entry.stack];
		if (sample_log__add(log, entry))
			return -ENOMEM;
	}
	return 0;
}
