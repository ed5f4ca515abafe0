#include "formats/perfdata/read/read_walk.h"

#include <inttypes.h>

#include "base/io.h"
#include "base/macros.h"

#define WINDOW_SIZE (256UL * 1024) /* small enough to stay in the CPU's cache */
#define READ_PAST_STOP 4096

static void *fault(struct record_walk *walk, enum walk_fault kind)
{
	walk->fault = kind;
	return NULL;
}

/* Drops what lies before ->next, a payload too, and waits for more. False at the end. */
static bool receive(struct record_walk *walk)
{
	size_t used = MIN(walk->next, walk->window_end) - walk->window_at;
	struct buffer *window = walk->window;
	ssize_t count;

	window->size -= used;
	if (used)
		memmove(window->data, window->data + used, window->size);
	walk->window_at += used;
	count = io__receive(walk->extent->fd, window, WINDOW_SIZE);
	if (count < 0)
		walk->error = (int)count;
	else if (!count && walk->next != walk->window_end)
		fault(walk, WALK_OVERRUN);
	walk->window_end = walk->window_at + window->size;
	return count > 0;
}

static bool refill(struct record_walk *walk, size_t size)
{
	uint64_t left = walk->extent->end - walk->next;
	uint64_t wanted = MIN(walk->stop - walk->next + READ_PAST_STOP, WINDOW_SIZE);

	if (left < size)
		return fault(walk, WALK_OVERRUN);
	if (walk->extent->sequential)
		return receive(walk);
	walk->window->size = 0;
	walk->error =
		extent__read(walk->extent, walk->next, MIN(MAX(wanted, size), left), walk->window);
	walk->window_at = walk->next;
	walk->window_end = walk->next + walk->window->size;
	return !walk->error;
}

/* The @size bytes at ->next. NULL if they are not there. */
static inline __attribute__((always_inline)) char *fetch(struct record_walk *walk, size_t size)
{
	while (walk->next + size > walk->window_end)
		if (!refill(walk, size))
			return NULL;
	return walk->window->data + (walk->next - walk->window_at);
}

static uint64_t payload_size(const struct perf_event_header *record)
{
	if (record__precedes_tracing_data(record))
		return *(const uint32_t *)(record + 1);
	if (record->type == PERFDATA_RECORD_AUXTRACE &&
	    record->size >= sizeof(*record) + sizeof(uint64_t))
		return *(const uint64_t *)(record + 1);
	return 0;
}

const struct perf_event_header *walk__next(struct record_walk *walk)
{
	const struct perf_event_header *record;
	struct perf_event_header header;
	char *bytes = walk->next < walk->stop ? fetch(walk, sizeof(header)) : NULL;

	if (!bytes)
		return NULL;
	memcpy(&header, bytes, sizeof(header));
	if (!record__is_sound(header))
		return fault(walk, memcmp(&header, &(uint64_t){PERFDATA_MAGIC}, sizeof(header))
					   ? WALK_BAD_HEADER
					   : WALK_NEXT_RECORDING);
	bytes = fetch(walk, header.size);
	if (!bytes)
		return NULL;
	record = record__align(bytes, header.size);
	walk->payload = payload_size(record);
	if (walk->payload > walk->extent->end - walk->next - header.size)
		return fault(walk, WALK_OVERRUN);
	walk->at = walk->next;
	walk->next += header.size + walk->payload;
	return record;
}

void walk__note_fault(struct source *source, const struct extent *extent, enum walk_fault kind,
		      uint64_t offset)
{
	if (kind == WALK_NEXT_RECORDING)
		source->next_recording = offset;
	else if (kind == WALK_BAD_HEADER)
		source__corrupt(source,
				"the record at byte %" PRIu64 " has an impossible type or size",
				offset);
	else if (kind == WALK_OVERRUN && extent->open_ended)
		source__cut(source, "it ends inside the record at byte %" PRIu64, offset);
	else if (kind == WALK_OVERRUN)
		source__corrupt(source, "the record at byte %" PRIu64 " runs past the last one",
				offset);
}

int walk__copy(struct record_walk *walk, const struct perf_event_header *record,
	       int (*take)(void *context, const void *bytes, size_t size), void *context)
{
	int ret = take(context, record, record->size);

	for (uint64_t left = walk->payload; left && !ret; left -= walk->window->size) {
		walk->window->size = 0;
		walk->window_end = 0;
		ret = extent__read(walk->extent, walk->next - left, MIN(left, WINDOW_SIZE),
				   walk->window);
		if (!ret)
			ret = take(context, walk->window->data, walk->window->size);
	}
	return ret;
}
