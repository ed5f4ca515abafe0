#include "profile/filter.h"

#include <string.h>

#include "base/macros.h"

static bool lists(const id_list *ids, uint32_t id)
{
	return !ids->count || ids__contain(ids, id);
}

/* The kernel keeps only the start of a long name. */
static bool is_called(const struct listed_name *wanted, const char *name)
{
	return !strncmp(wanted->name, name, COMM_SIZE - 1) ||
	       !strncmp(wanted->list, name, COMM_SIZE - 1);
}

static uint64_t overlap(struct stretch stretch, uint64_t from, uint64_t to)
{
	from = MAX(from, stretch.from);
	to = MIN(to, stretch.to);
	return to > from ? to - from : 0;
}

uint64_t profile_filter__time_in(const struct profile_filter *filter, struct stretch stretch)
{
	uint64_t time = overlap(stretch, filter->from, filter->to);

	stretch = (struct stretch){MAX(stretch.from, filter->from), MIN(stretch.to, filter->to)};
	for (size_t i = 0; i < filter->gap_count; i++)
		time -= MIN(time, overlap(stretch, filter->gaps[i].from, filter->gaps[i].to));
	return time;
}

void profile_filter__clip(const struct profile_filter *filter, struct event *event)
{
	const struct stretch stretch = sample__stretch(event);
	const uint64_t whole = stretch.to - stretch.from;
	const uint64_t part = profile_filter__time_in(filter, stretch);

	if (!whole || part == whole)
		return;
	event->sample.period = (uint64_t)((unsigned __int128)event->sample.period * part / whole);
	event->time = MIN(stretch.to, filter->to);
}

static bool is_in_span(const struct profile_filter *filter, const struct event *event)
{
	const struct stretch stretch = sample__stretch(event);

	if (stretch.from < stretch.to)
		return profile_filter__time_in(filter, stretch);
	for (size_t i = 0; i < filter->gap_count; i++)
		if (event->time >= filter->gaps[i].from && event->time <= filter->gaps[i].to)
			return false;
	return event->time >= filter->from && event->time <= filter->to;
}

bool profile_filter__passes(const struct profile_filter *filter, const struct event *event)
{
	return is_in_span(filter, event) && profile_filter__has_task(filter, event);
}

bool profile_filter__has_task(const struct profile_filter *filter, const struct event *event)
{
	bool listed = !filter->names.count;

	if (!lists(&filter->pids, event->pid) || !lists(&filter->tids, event->tid))
		return false;
	for (size_t i = 0; i < filter->names.count; i++) {
		struct listed_name *wanted = &filter->names.items[i];

		if (!is_called(wanted, comm__or_default(event->sample.comm, event->tid)) &&
		    !is_called(wanted, comm__or_default(event->sample.process_comm, event->pid)))
			continue;
		listed = true;
		if (!wanted->found)
			wanted->found = true;
	}
	return listed;
}
