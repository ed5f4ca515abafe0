/*
 * Only a record's size leads to the next one, so this pass would be serial, and on many cores most
 * of a report's time. Instead the file is cut into slices, and threads guess where each slice's
 * first record is. A guess counts only if the slice before ends exactly there; otherwise the slice
 * is walked again from the right place. The result is that of a serial walk, whatever the bytes.
 */
#include "formats/perfdata/read/read_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/pool.h"

#define SLICE_SIZE (1024UL * 1024)
#define BATCH_SLICES 128
#define THREADS_MAX 16 /* more only wait for memory */
#define GUESS_WINDOW (72UL * 1024) /* the largest record, and some after it */
#define GUESS_CHAIN 8
#define NOWHERE UINT64_MAX

/* The records that start in one stretch of the file. */
struct slice {
	uint64_t begin, end;
	uint64_t first, next; /* where its first record starts, and the one after its last */
	uint64_t samples;
	struct buffer kept;
	enum walk_fault fault;
	bool compressed;
};

struct indexer {
	const struct extent *records;
	struct slice slices[BATCH_SLICES];
	struct buffer windows[THREADS_MAX];
};

bool kept_records__takes(uint32_t type)
{
	switch (type) {
	case PERFDATA_RECORD_ID_INDEX:
	case PERFDATA_RECORD_HEADER_ATTR:
	case PERFDATA_RECORD_HEADER_EVENT_TYPE:
	case PERFDATA_RECORD_HEADER_TRACING_DATA:
	case PERFDATA_RECORD_HEADER_BUILD_ID:
	case PERFDATA_RECORD_HEADER_FEATURE:
	case PERFDATA_RECORD_EVENT_UPDATE:
		return true;
	default:
		return type < ARRAY_SIZE(record_layouts) && record_layouts[type].size;
	}
}

static int walk_slice(struct slice *slice, const struct extent *records, uint64_t first,
		      struct buffer *window)
{
	struct record_walk walk = walk__start(records, window, first, slice->end);
	const struct perf_event_header *record;
	uint64_t samples = 0;

	slice->kept.size = 0;
	slice->compressed = false;
	while ((record = walk__next(&walk))) {
		if (record->type == PERF_RECORD_SAMPLE) {
			samples++;
		} else if (kept_records__takes(record->type)) {
			kept_records__add(&slice->kept, record, walk.at);
		} else if (record__is_compressed(record)) {
			slice->compressed = true;
			break;
		}
	}
	slice->first = first;
	slice->next = walk.next;
	slice->samples = samples;
	slice->fault = walk.fault;
	return walk.error ? walk.error : buffer__status(&slice->kept);
}

static bool looks_like_records(const struct buffer *window, size_t at)
{
	struct perf_event_header header;
	int seen = 0;

	for (; seen < GUESS_CHAIN && at + sizeof(header) <= window->size; at += header.size) {
		memcpy(&header, window->data + at, sizeof(header));
		if (!record__is_sound(header) || header.size % 8 ||
		    header.type > PERFDATA_RECORD_COMPRESSED2)
			return false;
		seen++;
	}
	return seen > 1;
}

static int guess_slice(void *context, size_t index, unsigned int worker)
{
	struct indexer *indexer = context;
	struct slice *slice = &indexer->slices[index];
	struct buffer window = indexer->windows[worker];
	int ret;

	window.size = 0;
	ret = extent__read(indexer->records, slice->begin,
			   MIN(GUESS_WINDOW, slice->end - slice->begin), &window);
	for (size_t at = 0; !ret && at < window.size; at += sizeof(uint32_t)) {
		if (looks_like_records(&window, at)) {
			ret = walk_slice(slice, indexer->records, slice->begin + at, &window);
			break;
		}
	}
	indexer->windows[worker] = window;
	return ret;
}

static size_t plan_batch(struct indexer *indexer, uint64_t from)
{
	const struct extent *records = indexer->records;
	uint64_t begin = from - (from - records->begin) % SLICE_SIZE;
	size_t count = 0;

	for (; count < BATCH_SLICES && begin < records->end; count++, begin += SLICE_SIZE) {
		indexer->slices[count].begin = begin;
		indexer->slices[count].end = MIN(begin + SLICE_SIZE, records->end);
		indexer->slices[count].first = NOWHERE;
	}
	return count;
}

/* Adds the slice, whose first record is at *@next, and moves that on: to NOWHERE to stop. */
static int add_slice(struct record_index *index, struct source *source, struct slice *slice,
		     struct buffer *window, uint64_t *next)
{
	int ret = slice->first == *next ? 0 : walk_slice(slice, &source->records, *next, window);

	if (!ret && slice->samples)
		ret = array__push(&index->chunks, ((struct chunk){slice->first, slice->next}));
	if (ret)
		return ret;
	index->samples += slice->samples;
	index->compressed = slice->compressed;
	buffer__append(&index->kept, slice->kept.data, slice->kept.size);
	buffer__release(&slice->kept);
	walk__note_fault(source, &source->records, slice->fault, slice->next);
	*next = slice->fault || slice->compressed ? NOWHERE : slice->next;
	return buffer__status(&index->kept);
}

int record_index__build(struct record_index *index, struct source *source)
{
	const struct extent *records = &source->records;
	unsigned int threads = MIN(source->options->threads, THREADS_MAX);
	bool parallel = threads > 1 && records->end - records->begin > SLICE_SIZE;
	struct pool *pool = parallel ? pool__new(threads, 0) : NULL;
	struct indexer *indexer = calloc(1, sizeof(*indexer));
	int ret = !indexer || (parallel && !pool) ? -ENOMEM : 0;

	if (indexer)
		indexer->records = records;
	for (uint64_t next = records->begin; !ret && next < records->end;) {
		size_t count = plan_batch(indexer, next);

		if (pool)
			ret = pool__for(pool, 0, count, guess_slice, indexer);
		for (size_t i = 0; !ret && i < count && next != NOWHERE; i++)
			ret = add_slice(index, source, &indexer->slices[i], &indexer->windows[0],
					&next);
		source__progress(source, MIN(next, records->end), records->end);
	}
	pool__free(pool);
	for (size_t i = 0; indexer && i < BATCH_SLICES; i++)
		buffer__release(&indexer->slices[i].kept);
	for (size_t i = 0; indexer && i < THREADS_MAX; i++)
		buffer__release(&indexer->windows[i]);
	free(indexer);
	return ret;
}

void record_index__release(struct record_index *index)
{
	free(index->chunks.items);
	buffer__release(&index->kept);
	*index = (struct record_index){0};
}

void kept_records__add(struct buffer *kept, const struct perf_event_header *record,
		       uint64_t position)
{
	buffer__append(kept, &position, sizeof(position));
	buffer__append(kept, record, record->size);
	buffer__zeros(kept, ROUND_UP(record->size, 8U) - record->size);
}

const struct kept_record *kept_records__next(const struct buffer *kept,
					     const struct kept_record *after)
{
	size_t at = 0;

	if (after)
		at = (size_t)((const char *)after->words - kept->data) +
		     ROUND_UP(kept_record__header(after)->size, 8U);
	return at < kept->size ? (const struct kept_record *)(kept->data + at) : NULL;
}
