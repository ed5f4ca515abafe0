#include "session/flight_recorder.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "model/event_copy.h"

/* A segment takes this share of the time or of the memory, so dropping one loses little. */
#define SEGMENTS 3
/* A segment lasts at least this long for each event of its state, to keep the copying cheap. */
#define NS_PER_STATE_EVENT 20000
/* For each event, the allocator's header, and its place in an array that grows by doubling. */
#define EVENT_OVERHEAD (3 * sizeof(void *))
/* Samples hold their version of the mappings, and a change copies a path of that tree. */
#define CHANGE_OVERHEAD 1024

static struct flight_segment *newest(const struct flight_recorder *flight)
{
	return &flight->segments.items[flight->segments.count - 1];
}

static void drop_oldest(struct flight_recorder *flight)
{
	struct flight_segment *oldest = flight->segments.items;

	for (size_t i = 0; i < oldest->events.count; i++)
		event__release(oldest->events.items[i]);
	free(oldest->events.items);
	flight->bytes -= oldest->bytes;
	memmove(oldest, oldest + 1, --flight->segments.count * sizeof(*oldest));
}

static void make_room(struct flight_recorder *flight, uint64_t now)
{
	while (flight->bytes > flight->size_limit && flight->segments.count > 1) {
		uint64_t left = now - MIN(now, flight->segments.items[1].began);

		drop_oldest(flight);
		if (flight->warned || left >= flight->keep_ns)
			continue;
		flight->warned = true;
		notifier__warn(
			flight->notifier,
			"only the last %.1f s fit in memory; raise --keep-size or lower -F to keep more",
			(double)left / NS_PER_SEC);
	}
}

static int append(struct flight_recorder *flight, struct event *copy, size_t size)
{
	struct flight_segment *segment = newest(flight);

	if (array__push(&segment->events, copy))
		return -ENOMEM;
	segment->bytes += size + EVENT_OVERHEAD;
	flight->bytes += size + EVENT_OVERHEAD;
	return 0;
}

static int keep_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct flight_recorder *flight = CONTAINER_OF(sink, struct flight_recorder, sink);
	bool changes_maps = event->time != SEED_TIME &&
			    (event->type == EVENT_MAP || event->type == EVENT_UNMAP);
	struct event kept = *event, *copy;

	/* Writers need no generation, which would keep the JIT names of a process that has gone. */
	kept.generation = NULL;
	if (kept.type == EVENT_FORK)
		kept.task.parent = NULL;
	copy = event__copy(&kept);
	if (!copy ||
	    append(flight, copy, malloc_usable_size(copy) + (changes_maps ? CHANGE_OVERHEAD : 0))) {
		event__release(copy);
		return error__system(err, -ENOMEM, "cannot keep the recording in memory");
	}
	make_room(flight, MAX(event->time, newest(flight)->began));
	return 0;
}

/* Readers sort what lies between two flushes, and would otherwise have to hold the whole file. */
static int keep_flush(struct sink *sink, struct error *err)
{
	struct flight_recorder *flight = CONTAINER_OF(sink, struct flight_recorder, sink);
	const struct flight_segment *segment = newest(flight);

	if (segment->events.count && segment->events.items[segment->events.count - 1] &&
	    append(flight, NULL, 0))
		return error__system(err, -ENOMEM, "cannot keep the recording in memory");
	return 0;
}

void flight_recorder__init(struct flight_recorder *flight, uint64_t keep_ns, uint64_t size_limit,
			   const struct notifier *notifier)
{
	static const struct sink_ops ops = {.write = keep_event, .flush = keep_flush};

	*flight =
		(struct flight_recorder){{.ops = &ops}, keep_ns, size_limit, .notifier = notifier};
}

void flight_recorder__release(struct flight_recorder *flight)
{
	while (flight->segments.count)
		drop_oldest(flight);
	free(flight->segments.items);
}

int flight_recorder__add_segment(struct flight_recorder *flight, uint64_t now)
{
	while (flight->segments.count > 1 &&
	       flight->segments.items[1].began + flight->keep_ns <= now)
		drop_oldest(flight);
	return array__push(&flight->segments, ((struct flight_segment){.began = now}));
}

void flight_recorder__end_state(struct flight_recorder *flight)
{
	struct flight_segment *segment = newest(flight);

	segment->state_events = segment->events.count;
	segment->state_bytes = segment->bytes;
}

bool flight_recorder__wants_segment(const struct flight_recorder *flight, uint64_t now)
{
	const struct flight_segment *segment = newest(flight);

	return now >= segment->began + MAX(flight->keep_ns / SEGMENTS,
					   segment->state_events * NS_PER_STATE_EVENT) ||
	       segment->bytes - segment->state_bytes >= flight->size_limit / (SEGMENTS + 1);
}

/* Segments are longer where the state is large, or the recorder was held up. */
uint64_t flight_recorder__start(const struct flight_recorder *flight, uint64_t now)
{
	uint64_t longest = flight->keep_ns + flight->keep_ns / SEGMENTS;

	return MAX(flight->segments.items->began, now - MIN(now, longest));
}

int flight_recorder__replay(const struct flight_recorder *flight, uint64_t now, struct sink *writer,
			    uint64_t most_bytes, struct error *err)
{
	uint64_t start = flight_recorder__start(flight, now);
	int ret = 0;

	for (size_t i = 0; i < flight->segments.count; i++) {
		const struct flight_segment *segment = &flight->segments.items[i];

		for (size_t at = i ? segment->state_events : 0; !ret && at < segment->events.count;
		     at++) {
			const struct event *event = segment->events.items[at];

			if (!event)
				ret = sink__flush(writer, err);
			else if (event->type != EVENT_SAMPLE ||
				 (event->time >= start && (i + 1 == flight->segments.count ||
							   !sample__is_continued(&event->sample))))
				ret = sink__write(writer, event, err);
			if (!ret && writer->bytes > most_bytes)
				ret = -ENOSPC;
		}
	}
	return ret;
}
