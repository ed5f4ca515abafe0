#include "event/sink.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "base/macros.h"

bool recording_info__add(struct recording_info *info, enum sample_kind_id kind)
{
	struct sampled_event event = {
		.kind = kind, .type = PERF_TYPE_SOFTWARE, .config = sample_kinds[kind].config};

	if (info->event_count == SAMPLED_EVENTS_MAX)
		return false;
	snprintf(event.name, sizeof(event.name), "%s", sample_kinds[kind].name);
	info->events[info->event_count++] = event;
	return true;
}

int recording_info__find(const struct recording_info *info, enum sample_kind_id kind)
{
	for (uint32_t i = 0; i < info->event_count; i++)
		if (info->events[i].kind == kind)
			return (int)i;
	return -1;
}

uint32_t recording_info__perf_events(const struct recording_info *info)
{
	uint32_t count = 0;

	while (count < info->event_count && !sample_kinds[info->events[count].kind].name)
		count++;
	return count;
}

int sink__end_batch(struct sink *sink, struct error *err)
{
	int ret = 0;

	for (; sink && !ret; sink = sink->next)
		ret = sink->ops->end_batch ? sink->ops->end_batch(sink, err) : 0;
	return ret;
}

int sink__flush(struct sink *sink, struct error *err)
{
	int ret = 0;

	for (; sink && !ret; sink = sink->next)
		ret = sink->ops->flush ? sink->ops->flush(sink, err) : 0;
	return ret;
}

int sink__finish(struct sink *sink, struct error *err)
{
	int ret = 0;

	for (; sink && !ret; sink = sink->next)
		ret = sink->ops->finish ? sink->ops->finish(sink, err) : 0;
	return ret;
}

static struct sink *branch_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct tee, sink)->branch;
}

static int tee_write(struct sink *sink, const struct event *event, struct error *err)
{
	return sink__write(branch_of(sink), event, err) ?: sink__write(sink->next, event, err);
}

static int tee_end_batch(struct sink *sink, struct error *err)
{
	return sink__end_batch(branch_of(sink), err);
}

static int tee_flush(struct sink *sink, struct error *err)
{
	return sink__flush(branch_of(sink), err);
}

static int tee_finish(struct sink *sink, struct error *err)
{
	return sink__finish(branch_of(sink), err);
}

struct sink *tee__init(struct tee *tee, struct sink *first, struct sink *second)
{
	static const struct sink_ops ops = {
		.write = tee_write,
		.flush = tee_flush,
		.finish = tee_finish,
		.end_batch = tee_end_batch,
	};

	*tee = (struct tee){{.ops = &ops, .next = second}, first};
	return first && second ? &tee->sink : first ?: second;
}
