#include "formats/perfdata/read/read_counters.h"

#include <stdlib.h>

static struct running_total *find_counter(struct counters *counters, uint64_t key)
{
	struct running_total *counter = table__get(&counters->by_key, key);

	if (counter)
		return counter;
	counter = malloc(sizeof(*counter));
	if (!counter || table__put(&counters->by_key, key, counter)) {
		free(counter);
		return NULL;
	}
	*counter = (struct running_total){.key = key, .chunk = counters->chunk};
	return counter;
}

int counters__restore(struct counters *counters, const counter_list *before)
{
	for (size_t i = 0; i < before->count; i++) {
		struct running_total *counter = find_counter(counters, before->items[i].key);

		if (!counter)
			return -ENOMEM;
		counter->total = before->items[i].total;
	}
	return 0;
}

static int advance(struct counters *counters, uint64_t key, uint64_t total, uint64_t *growth)
{
	struct running_total *counter = find_counter(counters, key);

	if (!counter || (counters->before && counter->chunk != counters->chunk &&
			 array__push(counters->before, *counter)))
		return -ENOMEM;
	/* A total falls only when a new thread has taken an old one's id. */
	*growth = total >= counter->total ? total - counter->total : total;
	*counter = (struct running_total){key, total, counters->chunk};
	return 0;
}

int counters__emit(struct counters *counters, const struct attr_set *attrs,
		   const struct sample_totals *totals, struct event *event, event_fn emit,
		   void *context)
{
	/* An inherited event has one id for all its threads, and a total for each. */
	uint64_t thread = attrs->list.items[event->sample.attr]->attr.inherit ? event->tid : 0;
	bool known = false;
	int ret = 0;

	for (size_t i = 0; i < totals->count && !ret; i++) {
		uint64_t id = totals->ids[i * totals->stride];
		const struct reader_attr *attr = table__get(&attrs->by_id, id);

		if (!attr)
			continue;
		known = true;
		event->sample.attr = attr->index;
		ret = advance(counters, id ^ thread << 32, totals->values[i * totals->stride],
			      &event->sample.period);
		if (!ret && event->sample.period)
			ret = emit(context, event);
	}
	return known ? ret : emit(context, event);
}
