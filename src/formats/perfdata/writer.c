#include "formats/perfdata/writer.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "formats/perfdata/describe.h"
#include "formats/perfdata/encode.h"
#include "model/ksymbols.h"

/*
 * When hotspot reaches a process's FORK on its way to a sample, it replaces the maps of that time
 * by the parent's, and so would undo the seed. A round without samples makes it take the FORKs in
 * the older half of its queue harmlessly. This many halvings use up the largest seed.
 */
#define ROUNDS_AFTER_SEED 24

struct writer {
	struct sink sink;
	struct perfdata_container container;
	struct recording_info info;
	struct ksymbols symbols;
	struct perfdata_encoder encoder;
	struct build_id vdso32;
	bool seed_over; /* an event with a time has been written */
	bool round_open; /* there are records after the last FINISHED_ROUND */
	char name[];
};

static struct writer *writer_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct writer, sink);
}

static void note_map(struct writer *writer, const struct mapping *map)
{
	if (map->end <= 1ULL << 32 && map->image->info.kind == IMAGE_SPECIAL &&
	    map->image->info.code.version != VDSO_VERSION_64 &&
	    !strcmp(map->image->info.name, "[vdso]"))
		writer->vdso32 = map->image->info.build_id;
}

/* Both vDSOs are mapped as "[vdso]". Listed alike, perf would give them each other's symbols. */
static const char *name_in_table(const struct writer *writer, const struct image *image)
{
	if (image->info.kind == IMAGE_SPECIAL &&
	    build_id__equal(&image->info.build_id, &writer->vdso32))
		return "[vdso32]";
	return perfdata__is_kernel(image) ? PERFDATA_NAME_KERNEL : image->info.name;
}

static int add_binary(struct writer *writer, const struct event *event, struct error *err)
{
	const struct build_id id = image_info__perf_id(&event->binary->info);

	if (writer->container.form == PERFDATA_FILE &&
	    perfdata_container__add_build_id(&writer->container,
					     name_in_table(writer, event->binary), &id,
					     event->pid == KERNEL_PID))
		return error__system(err, -ENOMEM, "cannot write %s", writer->name);
	return 0;
}

static void append_round(struct writer *writer)
{
	const struct perf_event_header round = {PERFDATA_RECORD_FINISHED_ROUND, 0, sizeof(round)};

	buffer__append(&writer->container.pending, &round, sizeof(round));
}

static int append_event(void *context, const struct event *event)
{
	struct writer *writer = context;

	perfdata__encode(&writer->encoder, &writer->container.pending, &writer->info, event);
	writer->round_open = true;
	return 0;
}

static int writer_write(struct sink *sink, const struct event *event, struct error *err)
{
	struct writer *writer = writer_of(sink);

	if (event->type == EVENT_BINARY && !event->binary->info.code.digest)
		return add_binary(writer, event, err);
	if (event->time != SEED_TIME && !writer->seed_over) {
		for (int i = 0; i < ROUNDS_AFTER_SEED; i++)
			append_round(writer);
		writer->seed_over = true;
	}
	if (event->type == EVENT_MAP)
		note_map(writer, &event->map);
	if (event->type == EVENT_SAMPLE)
		perfdata_container__note_sample(&writer->container, event);
	if (ksymbols__pass_on(&writer->symbols, event, append_event, writer))
		return error__system(err, -ENOMEM, "cannot write %s", writer->name);
	sink->bytes = perfdata_container__size(&writer->container);
	return perfdata_container__added(&writer->container, err);
}

/*
 * perf holds an event until the second round after it, so a pipe gets rounds while idle too. They
 * also tell us when its reader has gone.
 */
static int end_round(struct writer *writer, bool last, struct error *err)
{
	struct perfdata_container *container = &writer->container;
	int ret;

	if (writer->round_open || container->form == PERFDATA_PIPE)
		append_round(writer);
	writer->round_open = false;
	ret = perfdata_container__flush(container, last, err);
	writer->sink.bytes = perfdata_container__size(&writer->container);
	return ret;
}

static int writer_flush(struct sink *sink, struct error *err)
{
	return end_round(writer_of(sink), false, err);
}

static int writer_finish(struct sink *sink, struct error *err)
{
	return end_round(writer_of(sink), true, err);
}

static void writer_free(struct sink *sink)
{
	struct writer *writer = writer_of(sink);

	perfdata_container__release(&writer->container);
	ksymbols__release(&writer->symbols);
	perfdata_encoder__release(&writer->encoder);
	free(writer);
}

static const struct sink_ops writer_ops = {
	.write = writer_write, .flush = writer_flush, .finish = writer_finish, .free = writer_free};

struct sink *perfdata_writer__new(int fd, const char *name, enum perfdata_form form,
				  const struct recording_info *info, struct error *err)
{
	size_t name_size = strlen(name) + 1;
	struct writer *writer = calloc(1, sizeof(*writer) + name_size);

	if (!writer) {
		error__system(err, -ENOMEM, "cannot write %s", name);
		return NULL;
	}
	writer->sink.ops = &writer_ops;
	writer->info = *info;
	writer->container.fd = fd;
	writer->container.name = memcpy(writer->name, name, name_size);
	writer->container.form = form;
	if (perfdata__describe(&writer->container, info, err) ||
	    perfdata_container__begin(&writer->container, err)) {
		writer_free(&writer->sink);
		return NULL;
	}
	writer->sink.bytes = perfdata_container__size(&writer->container);
	return &writer->sink;
}
