#include "formats/perfdata/convert.h"

#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "formats/perfdata/container.h"
#include "formats/perfdata/encode.h"
#include "formats/perfdata/read/read_state.h"
#include "elf/build_id.h"
#include "base/regular_file.h"

struct converter {
	struct reader *reader;
	struct error *err;
	struct perfdata_container container;
	struct table hit; /* the images that samples hit */
};

/*
 * perf's own pipes have no build-ids. The file's is taken if it is provably the one that was
 * mapped. If it provably is not, the entry says so, since the new recording's age no longer can.
 */
static struct build_id identify_here(const struct reader_summary *summary,
				     const struct image_info *info)
{
	struct build_id id = {0};
	struct utsname here;
	struct stat status;
	int fd;

	if (info->kind != IMAGE_FILE || !info->file.inode || uname(&here) ||
	    strcmp(here.nodename, summary->hostname) != 0)
		return id;
	fd = regular_file__open(AT_FDCWD, info->name, &status);
	if (fd < 0)
		return id;
	if (status.st_ino == info->file.inode) {
		if (clock__stamp(status.st_mtim) > summary->recorded_at)
			id = build_id__unreached();
		else if (clock__stamp(status.st_ctim) > summary->recorded_at ||
			 build_id__read(fd, &id))
			id.size = 0;
	}
	close(fd);
	return id;
}

static int list_binary(struct converter *converter, const struct image *image)
{
	const char *name = perfdata__is_kernel(image) ? PERFDATA_NAME_KERNEL : image->info.name;
	struct build_id id = image_info__perf_id(&image->info);

	if (build_id_table__lists(&converter->reader->header.build_ids, name))
		return 0;
	if (!id.size)
		id = identify_here(&converter->reader->summary, &image->info);
	return perfdata_container__add_build_id(&converter->container, name, &id,
						image->info.kind == IMAGE_KERNEL);
}

static int note_address(struct converter *converter, const struct maps *maps, uint64_t address,
			const struct mapping **last)
{
	const struct mapping *mapping;

	if (mapping__holds(*last, address))
		return 0;
	mapping = *last = maps__find(maps, address);
	if (!mapping || table__get(&converter->hit, (uintptr_t)mapping->image))
		return 0;
	return table__put(&converter->hit, (uintptr_t)mapping->image, mapping->image)
		       ?: list_binary(converter, mapping->image);
}

static int note_sample(struct converter *converter, const struct perf_event_header *record,
		       uint64_t position)
{
	const struct mapping *last = NULL;
	struct sample_room room;
	struct event event;
	const struct sample_event *sample = &event.sample;
	int ret;

	if (!reader__decode_sample(converter->reader, record, position, &event, &room))
		return 0;
	if (converter->reader->summary.timed)
		perfdata_container__note_sample(&converter->container, &event);
	ret = note_address(converter, sample->in_kernel ? sample->kernel_maps : sample->maps,
			   sample->ip, &last);
	for (uint32_t i = 0; i < sample->depth && !ret; i++)
		if (sample->frames[i].kind != STACK_SCRIPT)
			ret = note_address(converter,
					   i < sample->kernel_depth ? sample->kernel_maps
								    : sample->maps,
					   sample->frames[i].address, &last);
	return ret;
}

/* These describe how the input was stored, or point into it. */
static bool is_left_out(const struct reader *reader, unsigned int feature)
{
	/* Ours only marks the end of a pipe's features. In a file, it crashes perf 6's inject. */
	if (feature == PERFDATA_FEATURE_CPU_DOMAIN_INFO)
		return reader->summary.is_ours;
	return feature == PERFDATA_FEATURE_COMPRESSED || feature == PERFDATA_FEATURE_DIR_FORMAT ||
	       feature == PERFDATA_FEATURE_AUXTRACE;
}

/* perf refuses a file whose attrs are larger than its own, even if all that they add is 0. */
static size_t size_in_use(const struct reader_attr *attr)
{
	size_t size = attr->size;

	while (size > PERFDATA_ATTR_SIZE && !attr->words[size / sizeof(uint64_t) - 1])
		size -= sizeof(uint64_t);
	return size;
}

static int copy_header(struct converter *converter)
{
	const struct reader *reader = converter->reader;
	const struct header *header = &reader->header;
	int ret = 0;

	for (size_t i = 0; i < header->attrs.list.count && !ret; i++) {
		const struct reader_attr *attr = header->attrs.list.items[i];

		ret = perfdata_container__add_attr(&converter->container, attr->words,
						   size_in_use(attr), reader_attr__ids(attr),
						   attr->id_count, converter->err);
	}
	for (unsigned int i = 0; i < PERFDATA_FEATURE_BITS && !ret; i++)
		if (header->features[i].offset && !is_left_out(reader, i))
			ret = header__read_feature(
				header, &reader->source, i,
				perfdata_container__feature(&converter->container, i));
	return ret ? ret : perfdata_container__begin(&converter->container, converter->err);
}

static int take(void *context, const void *bytes, size_t size)
{
	struct converter *converter = context;

	buffer__append(&converter->container.pending, bytes, size);
	return perfdata_container__added(&converter->container, converter->err);
}

static int copy_record(struct converter *converter, struct record_walk *walk,
		       const struct perf_event_header *record)
{
	int ret;

	switch (record->type) {
	case PERFDATA_RECORD_HEADER_ATTR:
	case PERFDATA_RECORD_HEADER_FEATURE:
	case PERFDATA_RECORD_HEADER_TRACING_DATA:
		return 0;
	case PERFDATA_RECORD_HEADER_BUILD_ID:
		buffer__append(perfdata_container__feature(&converter->container,
							   PERFDATA_FEATURE_BUILD_ID),
			       record, record->size);
		return 0;
	case PERF_RECORD_SAMPLE:
		ret = note_sample(converter, record, walk->at);
		return ret ? ret : take(converter, record, record->size);
	default:
		return walk__copy(walk, record, take, converter);
	}
}

static int copy_records(struct converter *converter)
{
	const struct extent *records = &converter->reader->source.records;
	struct buffer window = {0};
	struct record_walk walk = walk__start(records, &window, records->begin, records->end);
	const struct perf_event_header *record;
	int ret = 0;

	while (!ret && (record = walk__next(&walk))) {
		if (walk.at == walk.window_at)
			reader__progress(converter->reader, walk.at, records->end);
		ret = copy_record(converter, &walk, record);
	}
	buffer__release(&window);
	return ret ? ret : walk.error;
}

int perfdata__convert(struct reader *reader, int fd, const char *name, struct error *err)
{
	struct converter converter = {
		.reader = reader,
		.err = err,
		.container = {.fd = fd, .name = name, .form = PERFDATA_FILE},
	};
	int ret = copy_header(&converter) ?: copy_records(&converter) ?: perfdata_container__flush(&converter.container, true, err);

	perfdata_container__release(&converter.container);
	table__release(&converter.hit);
	return ret ? source__fail(&reader->source, ret, err) : 0;
}
