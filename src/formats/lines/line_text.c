#include <inttypes.h>

#include "base/clock.h"
#include "base/escape.h"
#include "formats/lines/line.h"

static void put_task(struct buffer *out, const struct event *event)
{
	if (event->pid != event->tid)
		buffer__puts(out, "thread");
	else if (event->type == EVENT_EXIT)
		buffer__puts(out, "process");
	else
		buffer__printf(out, "process, parent %" PRIu32, event->task.ppid);
}

static void put_range(struct buffer *out, const struct mapping *mapping)
{
	char permissions[5];

	buffer__printf(out, "%012" PRIx64 "-%012" PRIx64, mapping->start, mapping->end);
	if (!mapping->image)
		return;
	buffer__printf(out, " %s %08" PRIx64 " ", line__permissions(mapping, permissions),
		       mapping->offset);
	escape__text(out, mapping->image->info.name);
}

static void put_sample(struct buffer *out, const struct event *event, const char *event_name)
{
	const struct mapping *mapping = line__mapping(&event->sample);
	const char *comm = event->sample.comm;
	size_t column;

	if (event_name)
		buffer__printf(out, "%-16s ", event_name);
	buffer__printf(out, "%-16" PRIx64 " ", event->sample.ip);
	column = out->size + COMM_SIZE;
	escape__text(out, comm && *comm ? comm : "-");
	buffer__printf(out, "%*s", out->size < column ? (int)(column - out->size) : 1, "");
	if (!mapping) {
		buffer__puts(out, event->sample.in_kernel ? "[kernel]" : "[unknown]");
		return;
	}
	escape__text(out, mapping->image->info.name);
	if (mapping->image->info.kind != IMAGE_UNCERTAIN)
		buffer__printf(out, "+0x%" PRIx64, line__offset(mapping, event->sample.ip));
}

static void put_ksymbol(struct buffer *out, const struct ksymbol_event *symbol)
{
	buffer__printf(out, "%012" PRIx64 "-%012" PRIx64 " %s ", symbol->address,
		       symbol->address + symbol->size, symbol->removed ? "removed" : "added");
	escape__text(out, symbol->name);
}

void line__text(struct buffer *out, const struct event *event, const char *event_name)
{
	buffer__printf(out, "%7llu.%06llu %7" PRId32 " %7" PRId32 "  %-7s ",
		       event->time / NS_PER_SEC, event->time % NS_PER_SEC / 1000,
		       (int32_t)event->pid, (int32_t)event->tid, line__type(event));
	switch (event->type) {
	case EVENT_FORK:
	case EVENT_EXIT:
		put_task(out, event);
		break;
	case EVENT_COMM:
		escape__text(out, event->comm.name);
		break;
	case EVENT_ARGS:
		escape__text(out, event->args);
		break;
	case EVENT_MAP:
		put_range(out, &event->map);
		break;
	case EVENT_UNMAP:
		put_range(out, &event->unmap.now);
		break;
	case EVENT_SAMPLE:
		put_sample(out, event, event_name);
		break;
	case EVENT_LOST:
		buffer__printf(out, "%" PRIu64 " %s", event->lost.count,
			       event->lost.samples ? "samples" : "events");
		break;
	case EVENT_KSYMBOL:
		put_ksymbol(out, &event->ksymbol);
		break;
	case EVENT_CGROUP:
		buffer__printf(out, "%" PRIu64 " ", event->cgroup.id);
		escape__text(out, event->cgroup.path);
		break;
	case EVENT_BINARY:
	case EVENT_ORIGIN:
	case EVENT_SPAN:
		break;
	}
	buffer__puts(out, "\n");
}
