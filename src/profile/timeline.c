#include "profile/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

int timeline__init(struct timeline *timeline, const struct profile_filter *filter)
{
	*timeline = (struct timeline){.filter = filter, .tasks = model__new(MODEL_HISTORY)};
	return timeline->tasks ? 0 : -ENOMEM;
}

bool timeline__shows(const struct timeline *timeline, uint32_t pid, uint32_t tid, uint64_t time)
{
	struct event sample = {EVENT_SAMPLE, .pid = pid, .tid = tid, .time = time};

	model__describe_sample(timeline->tasks, &sample);
	return profile_filter__passes(timeline->filter, &sample);
}

/* Returns false if the event makes no marker. Its text is borrowed. */
static bool describe(const struct event *event, struct marker *marker, const char **text)
{
	*marker = (struct marker){.pid = event->pid, .tid = event->tid, .time = event->time};
	switch (event->type) {
	case EVENT_FORK:
		*marker = (struct marker){MARKER_FORK, event->task.ppid, event->task.ptid,
					  event->time, event->tid,	 NULL};
		return marker->pid && marker->tid;
	case EVENT_COMM:
		marker->type = MARKER_EXEC;
		*text = event->comm.name;
		return event->comm.exec;
	case EVENT_EXIT:
		marker->type = MARKER_EXIT;
		return true;
	case EVENT_MAP:
		marker->type = MARKER_LIBRARY;
		*text = event->map.image->name;
		return event->map.image->info.kind == IMAGE_FILE && (event->map.prot & PROT_EXEC);
	case EVENT_LOST:
		marker->type = event->lost.samples ? MARKER_LOST_SAMPLES : MARKER_LOST_RECORDS;
		marker->number = event->lost.count;
		return true;
	default:
		return false;
	}
}

/* A loss may have hit any thread, and perf gives its totals no time. */
static bool passes(const struct timeline *timeline, const struct marker *marker)
{
	const struct profile_filter *filter = timeline->filter;

	if (marker->type >= MARKER_LOST_RECORDS)
		return marker->time >= filter->from && marker->time <= filter->to;
	return marker->time != SEED_TIME &&
	       timeline__shows(timeline, marker->pid, marker->tid, marker->time);
}

static void note_time(struct timeline *timeline, uint64_t time)
{
	if (time != SEED_TIME && time < MADE_UP_TIME)
		bounds__add(&timeline->times, time);
}

int timeline__observe(struct timeline *timeline, const struct event *event)
{
	const char *text = NULL;
	struct marker marker;

	/* Each file of a series opens with the tasks that the last one ended with. */
	if (event->time == SEED_TIME && timeline->times.any &&
	    model__thread(timeline->tasks, event->tid, timeline->times.most))
		return 0;
	if (event->type != EVENT_MAP && model__apply(timeline->tasks, event))
		return -ENOMEM;
	if (!describe(event, &marker, &text))
		return 0;
	note_time(timeline, event->time);
	if (!passes(timeline, &marker))
		return 0;
	if (array__reserve(&timeline->markers, 1) || (text && !(marker.text = strdup(text))))
		return -ENOMEM;
	timeline->markers.items[timeline->markers.count++] = marker;
	return 0;
}

static int push_facts(struct timeline *timeline, struct sample_facts facts, const void *detail,
		      uint32_t *number)
{
	if (timeline->facts.count >= UINT32_MAX || timeline->details.size > UINT32_MAX)
		return -ENOMEM;
	facts.detail_at = (uint32_t)timeline->details.size;
	if (facts.detail_size)
		buffer__append(&timeline->details, detail, facts.detail_size);
	*number = (uint32_t)timeline->facts.count + 1;
	return buffer__status(&timeline->details) ?: array__push(&timeline->facts, facts);
}

int timeline__add_facts(struct timeline *timeline, const struct sample_event *sample,
			uint32_t *facts)
{
	if (!sample_kinds[sample->kind].fields)
		return 0;
	if (sample_kinds[sample->kind].lasts && sample->size)
		note_time(timeline,
			  sample->peer + sample->size - MIN(sample->period, sample->size));
	return push_facts(timeline,
			  (struct sample_facts){sample->peer, sample->size, .flags = sample->flags,
						.detail_size = sample->detail_size},
			  sample->detail, facts);
}

int timeline__merge(struct timeline *timeline, const struct timeline *from)
{
	int ret = array__reserve(&timeline->samples, from->samples.count);

	for (size_t i = 0; !ret && i < from->samples.count; i++) {
		struct timed_sample sample = from->samples.items[i];
		const struct sample_facts *facts = timeline__facts(from, &sample);

		if (sample.facts)
			ret = push_facts(timeline, *facts,
					 facts->detail_size ? from->details.data + facts->detail_at
							    : NULL,
					 &sample.facts);
		timeline->samples.items[timeline->samples.count++] = sample;
	}
	note_time(timeline, from->times.least);
	note_time(timeline, from->times.most);
	return ret;
}

int timeline__add_sample(struct timeline *timeline, struct timed_sample sample)
{
	note_time(timeline, sample.time);
	return array__push(&timeline->samples, sample);
}

void timeline__move_stacks(struct timeline *timeline, const struct table *moved)
{
	struct timed_sample *samples = timeline->samples.items;
	size_t kept = 0;

	for (size_t i = 0; i < timeline->samples.count; i++) {
		samples[kept] = samples[i];
		samples[kept].stack = table__get(moved, (uintptr_t)samples[i].stack);
		if (samples[kept].stack) {
			samples[kept].event = samples[kept].stack->event;
			kept++;
		}
	}
	timeline->samples.count = kept;
}

void timeline__release(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->markers.count; i++)
		free(timeline->markers.items[i].text);
	free(timeline->markers.items);
	free(timeline->samples.items);
	free(timeline->facts.items);
	buffer__release(&timeline->details);
	model__free(timeline->tasks);
}
