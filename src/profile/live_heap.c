#include "profile/live_heap.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "event/heap/heap_facts.h"

/* Periods come from the file, and could be anything. */
#define STEP_MAX (1ULL << 56)

uint64_t live_heap__allocated(const struct event *sample)
{
	uint64_t allocated = sample->time;

	if (sample->sample.detail_size >= sizeof(allocated))
		memcpy(&allocated, sample->sample.detail, sizeof(allocated));
	return MIN(allocated, sample->time);
}

void live_heap__restore_thread(struct event *sample)
{
	struct heap_lifetime lifetime;

	if (!sample__repeats(&sample->sample) || sample->sample.detail_size < sizeof(lifetime))
		return;
	memcpy(&lifetime, sample->sample.detail, sizeof(lifetime));
	sample->tid = lifetime.tid;
	if (memchr(lifetime.comm, 0, sizeof(lifetime.comm)))
		sample->sample.comm =
			(const char *)sample->sample.detail + offsetof(struct heap_lifetime, comm);
}

bool live_heap__has(const struct profile_filter *filter, const struct event *sample)
{
	const uint64_t moment = filter->peak ?: filter->to;

	if (filter->peak == PEAK_ELSEWHERE || live_heap__allocated(sample) > moment)
		return false;
	if (sample->sample.kind == KIND_HEAP_FREED)
		return moment < sample->time;
	if (filter->peak)
		return moment <= sample->time;
	return filter->from <= sample->time &&
	       !(filter->is_continued && sample__is_continued(&sample->sample));
}

int heap_steps__add(heap_steps *steps, const struct event *sample)
{
	const bool was_freed = sample->sample.kind == KIND_HEAP_FREED;
	const int64_t bytes = (int64_t)MIN(sample->sample.period, STEP_MAX);

	if ((!was_freed && sample->sample.kind != KIND_HEAP_LIVE) || sample->time == UINT64_MAX)
		return 0;
	return array__push(steps, ((struct heap_step){live_heap__allocated(sample), bytes}))
		       ?: array__push(steps,
				      ((struct heap_step){sample->time + !was_freed, -bytes}));
}

static int compare_steps(const void *a, const void *b)
{
	return COMPARE(((const struct heap_step *)a)->time, ((const struct heap_step *)b)->time);
}

struct heap_step heap_steps__peak(heap_steps *steps, uint64_t from, uint64_t to)
{
	struct heap_step peak = {0};
	uint64_t live = 0;

	if (steps->count)
		qsort(steps->items, steps->count, sizeof(*steps->items), compare_steps);
	for (size_t i = 0; i + 1 < steps->count && steps->items[i].time <= to; i++) {
		const uint64_t moment = MAX(steps->items[i].time, from);

		live += (uint64_t)steps->items[i].bytes;
		if (moment < steps->items[i + 1].time && (int64_t)live > peak.bytes)
			peak = (struct heap_step){moment, (int64_t)live};
	}
	return peak;
}
