/*
 * Reads the pipe form as it comes. Its writer drains one buffer for each CPU in turn and then ends
 * a round, so no record is older than the newest one in the last round but one.
 */
#include "base/clock.h"
#include "formats/perfdata/read/read_state.h"

/* A task is sampled for a while after its EXIT, so it is remembered for this many more changes. */
#define CHANGES_REMEMBERED 4096

static int receive(struct reader *reader, const struct perf_event_header **record)
{
	*record = unpacker__next(&reader->stream);
	reader->stream_ended = !*record;
	if (!*record)
		return reader->stream.walk.error;
	if ((*record)->type == PERF_RECORD_SAMPLE || kept_records__takes((*record)->type))
		kept_records__add(&reader->index.kept, *record, reader->position);
	reader->position += (*record)->size + reader->stream.walk.payload;
	return buffer__status(&reader->index.kept);
}

int reader__begin_stream(struct reader *reader)
{
	const struct perf_event_header *record;
	bool described = false;
	int ret;

	reader->header.pipe = true;
	reader->position = reader->source.records.begin;
	unpacker__start(&reader->stream, &reader->source, &reader->source.records);
	while (!(ret = receive(reader, &record)) && record) {
		described |= record->type == PERFDATA_RECORD_HEADER_ATTR;
		if (described && (record->type == PERF_RECORD_SAMPLE ||
				  record->type == PERFDATA_RECORD_FINISHED_ROUND))
			break;
	}
	return ret;
}

static int take_late_header(struct reader *reader, const struct perf_event_header *record)
{
	uint64_t position = reader->position - record->size;
	int ret = 0;

	if (record->type == PERFDATA_RECORD_HEADER_ATTR)
		source__corrupt(&reader->source,
				"it describes an event after its samples have begun");
	else if (record->type == PERFDATA_RECORD_HEADER_BUILD_ID)
		ret = build_id_table__add(&reader->header.build_ids, (const char *)record,
					  record->size);
	if (ret == -EBADMSG)
		source__malformed(&reader->source, position);
	return ret == -EBADMSG ? 0 : ret;
}

/*
 * `perf inject -b` gives a path's build ID after its mappings, and only the end shows whether the
 * path stood for one file. Nothing has been named by then, so the images can still take the IDs.
 */
static void add_build_ids(struct reader *reader)
{
	struct build_id_table *table = &reader->header.build_ids;
	const struct build_id *listed;
	struct image *image;

	table__for_each(&reader->images.images, image)
		build_id_table__note_mapping(table, &image->info);
	table__for_each(&reader->images.images, image) {
		if (!image_info__perf_id(&image->info).size &&
		    (listed = build_id_table__find(table, image->name)))
			image->info.build_id = *listed;
	}
}

static int end_round(struct reader *reader, uint64_t until, const struct sample_target *target)
{
	if (reader->source.piped)
		reader->source.modified = (int64_t)clock__read(CLOCK_REALTIME);
	reader__update_age(reader);
	reader__progress(reader, reader->stream.walk.next, 0);
	return reader__apply_kept(reader, until, target);
}

int reader__run_stream(struct reader *reader, const struct sample_target *target)
{
	const struct perf_event_header *record;
	uint64_t forget_before = 0;
	int ret = 0;

	while (!ret && !reader->stream_ended && !(ret = receive(reader, &record)) && record) {
		uint64_t until = reader->latest;

		if (record->type != PERFDATA_RECORD_FINISHED_ROUND) {
			ret = take_late_header(reader, record);
			continue;
		}
		ret = end_round(reader, until, target);
		if (reader->changes >= CHANGES_REMEMBERED) {
			model__forget(reader->model, forget_before);
			forget_before = until;
			reader->changes = 0;
		}
	}
	ret = ret ?: end_round(reader, UINT64_MAX, target);
	add_build_ids(reader);
	return ret;
}
