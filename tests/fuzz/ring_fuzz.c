/* Any bytes in a ring, through the decoder and the tracker, to a sink that checks each event. */
#include <stdlib.h>
#include <string.h>

#include "support/staged.h"

/* Made-up ids and paths must lead to no real process or file. */
int __wrap_collector__identify(struct collector *collector, uint32_t pid, const struct maps *before,
			       struct mapping *mappings, size_t count)
{
	return 0;
}

int __wrap_collector__hit(struct collector *collector, uint32_t pid, const struct mapping *mapping)
{
	return 0;
}

static int check(struct sink *sink, const struct event *event, struct error *err)
{
	const struct mapping *range = event->type == EVENT_MAP ? &event->map : &event->unmap.now;

	if (event->time < sink->bytes)
		abort();
	sink->bytes = event->time;
	if ((event->type == EVENT_MAP || event->type == EVENT_UNMAP) && range->start >= range->end)
		abort();
	if (event->type == EVENT_COMM && strlen(event->comm.name) >= COMM_SIZE)
		abort();
	return 0;
}

static void keep(struct sink *sink)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct sink_ops ops = {.write = check, .free = keep};
	struct sink sink = {.ops = &ops};
	struct staged staged;

	if (!staged__start(&staged, &sink, size % 16 < 8)) {
		buffer__append(&staged.batch.streams[STREAM_CHANGES], data, size);
		if (!staged__deliver(&staged, 50))
			staged__deliver(&staged, UINT64_MAX);
	}
	staged__release(&staged);
	return 0;
}
