#include "formats/perfdata/read/read_header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "elf/byte_reader.h"

#define ATTR_SIZE_MAX 4096 /* the kernel's own limit */
#define EVENT_UPDATE_NAME 2

#define READ_TRIES 100

static const struct {
	enum perfdata_feature which;
	const char *name;
} wanted_features[] = {
	{PERFDATA_FEATURE_BUILD_ID, "table of build-ids"},
	{PERFDATA_FEATURE_HOSTNAME, "host name"},
	{PERFDATA_FEATURE_OSRELEASE, "kernel release"},
	{PERFDATA_FEATURE_VERSION, "version"},
	{PERFDATA_FEATURE_ARCH, "architecture"},
	{PERFDATA_FEATURE_EVENT_DESC, "description of events"},
	{PERFDATA_FEATURE_CLOCK_DATA, "description of the clock"},
};

#define TAKE(in, type) ((type)byte_reader__unsigned(in, sizeof(type)))

static size_t left_in(const struct byte_reader *in)
{
	return (size_t)(in->end - in->at);
}

static struct byte_reader take_string(struct byte_reader *in)
{
	return byte_reader__take(in, TAKE(in, uint32_t));
}

static bool is_attr_size(uint64_t size)
{
	return size >= PERF_ATTR_SIZE_VER0 && size <= ATTR_SIZE_MAX && size % 8 == 0;
}

/* @budget is what the file has room for: sections that overlap must not multiply it. */
static int read_attr(struct header *header, struct source *source, struct perfdata_section entry,
		     uint64_t *budget, struct buffer *scratch)
{
	size_t size = entry.size - sizeof(struct perfdata_section);
	struct perfdata_section ids;
	int ret;

	scratch->size = 0;
	ret = extent__read(&source->file, entry.offset, entry.size, scratch);
	if (ret)
		return ret;
	memcpy(&ids, scratch->data + size, sizeof(ids));
	if (ids.size > *budget || (ids.size && !extent__holds(&source->file, ids.offset, ids.size)))
		return source__corrupt(source, "the ids of an event lie outside the file");
	*budget -= ids.size;
	if (ids.size)
		ret = extent__read(&source->file, ids.offset, ids.size, scratch);
	return ret ? ret
		   : attr_set__add(&header->attrs, scratch->data, size, scratch->data + entry.size,
				   ids.size / sizeof(uint64_t));
}

static int read_attrs(struct header *header, struct source *source,
		      const struct perfdata_file_header *file, struct buffer *scratch)
{
	struct perfdata_section entry = {file->attrs.offset, file->attr_size};
	uint64_t budget = source->file.end;
	int ret = 0;

	if (!is_attr_size(file->attr_size - sizeof(entry)) || file->attrs.size % file->attr_size)
		return source__corrupt(source, "its events have impossible sizes");
	if (!extent__holds(&source->file, file->attrs.offset, file->attrs.size))
		return source__cut(source, "it ends before its list of events does");
	for (uint64_t left = file->attrs.size; left && !ret; left -= entry.size) {
		ret = read_attr(header, source, entry, &budget, scratch);
		entry.offset += entry.size;
	}
	return ret;
}

static int locate_features(struct header *header, struct source *source,
			   const struct perfdata_file_header *file, struct buffer *scratch)
{
	uint64_t offset = file->data.offset + file->data.size;
	uint64_t budget = source->file.end, end = file->attrs.offset + file->attrs.size;
	struct perfdata_section section;

	for (size_t i = 0; i < PERFDATA_FEATURE_BITS; i++) {
		int ret;

		if (!(file->features[i / 64] >> i % 64 & 1))
			continue;
		scratch->size = 0;
		ret = extent__read(&source->file, offset, sizeof(section), scratch);
		if (ret && ret != -ERANGE)
			return ret;
		if (!ret)
			memcpy(&section, scratch->data, sizeof(section));
		if (ret || !extent__holds(&source->file, section.offset, section.size)) {
			source__cut(source, "it ends inside the tables that follow its records");
		} else if (section.size > budget) {
			source__corrupt(source, "the tables that follow its records overlap");
		} else {
			header->features[i] = section;
			budget -= section.size;
			end = MAX(end, section.offset + section.size);
		}
		offset += sizeof(section);
	}
	scratch->size = 0;
	if (!extent__read(&source->file, MAX(end, offset), sizeof(uint64_t), scratch) &&
	    *(const uint64_t *)scratch->data == PERFDATA_MAGIC)
		source->next_recording = MAX(end, offset);
	return buffer__status(scratch);
}

/* They are read with the header, because a recorder puts its next records where they are. */
static int copy_features(struct header *header, const struct source *source)
{
	size_t starts[ARRAY_SIZE(wanted_features)];
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(wanted_features); i++) {
		const struct perfdata_section *section =
			&header->features[wanted_features[i].which];

		starts[i] = header->copied_features.size;
		if (section->size)
			ret = extent__read(&source->file, section->offset, section->size,
					   &header->copied_features);
	}
	for (size_t i = 0; !ret && header->copied_features.size && i < ARRAY_SIZE(wanted_features);
	     i++)
		header->kept_features[wanted_features[i].which] =
			header->copied_features.data + starts[i];
	return ret;
}

static int begin_file(struct header *header, struct source *source,
		      const struct perfdata_file_header *file, struct buffer *scratch)
{
	struct extent *records = &source->records;
	int ret = read_attrs(header, source, file, scratch);

	if (ret)
		return ret;
	if (file->data.offset < file->size)
		return source__corrupt(source, "its records start inside its header");
	records->begin = MIN(file->data.offset, records->end);
	if (!file->data.size) {
		source__cut(source, "the program that wrote it did not finish");
	} else if (!extent__holds(records, file->data.offset, file->data.size)) {
		source__cut(source, "it has %" PRIu64 " of its %" PRIu64 " bytes of records",
			    records->end - records->begin, file->data.size);
	} else {
		records->end = file->data.offset + file->data.size;
		records->open_ended = false;
		ret = locate_features(header, source, file, scratch)
			      ?: copy_features(header, source);
	}
	return ret;
}

static int begin(struct header *header, struct source *source, struct perfdata_file_header *file)
{
	size_t size = MIN(source->file.end, sizeof(*file));
	struct buffer scratch = {0};
	int ret = extent__read(&source->file, 0, size, &scratch);

	if (ret)
		goto out;
	memcpy(file, scratch.data, size);
	source->records = source->file;
	header->pipe = file->size == sizeof(struct perfdata_pipe_header);
	if (size < (header->pipe ? file->size : sizeof(*file)))
		ret = source__cut(source, "it ends inside its header");
	else if (header->pipe)
		source->records.begin = file->size;
	else if (file->size < sizeof(*file) || file->size > source->file.end)
		ret = source__corrupt(source, "its header has an impossible size");
	else
		ret = begin_file(header, source, file, &scratch);
out:
	buffer__release(&scratch);
	return ret;
}

/*
 * Whether a recorder changed the file while its header was read. Ours clears the features' bits
 * for a moment, as it moves them. Updates the file's size if so. 1, 0 or a negative errno.
 */
static int was_changed(const struct header *header, struct source *source,
		       const struct perfdata_file_header *seen)
{
	struct perfdata_file_header now;
	struct stat status;
	bool is_moving;
	ssize_t size;

	if (header->pipe)
		return 0;
	size = pread(source->file.fd, &now, sizeof(now), (off_t)source->file.base);
	if (size < 0 || fstat(source->file.fd, &status))
		return -errno;
	if (size != sizeof(now))
		return 0;
	is_moving = now.data.size && !now.features[0] && header->attrs.list.count &&
		    header->attrs.list.items[0]->attr.use_clockid;
	if (!is_moving && !memcmp(&now, seen, sizeof(now)) &&
	    !(source->cut.code && (uint64_t)status.st_size > source->file.base + source->file.end))
		return 0;
	source->file.end = (uint64_t)status.st_size - source->file.base;
	return 1;
}

int header__begin(struct header *header, struct source *source)
{
	for (int tries = 1;; tries++) {
		struct perfdata_file_header file = {0};
		int ret = begin(header, source, &file), changed = 0;

		if (ret != -ENOMEM && ret != -EIO && tries < READ_TRIES)
			changed = was_changed(header, source, &file);
		if (changed <= 0)
			return ret ?: changed;
		header__release(header);
		*header = (struct header){0};
		source->cut = source->corrupt = (struct error){0};
		source->next_recording = 0;
		usleep(1000);
	}
}

/* The first text that is not empty stays. */
static int set_text(char **into, struct byte_reader text)
{
	if (*into || !left_in(&text) || !*text.at)
		return 0;
	*into = strndup((const char *)text.at, left_in(&text));
	return *into ? 0 : -ENOMEM;
}

static int name_event(struct reader_attr *attr, struct byte_reader text)
{
	int ret = set_text(&attr->name, text);

	attr->kind = sample_kind__of(attr->name ?: "", attr->attr.type, attr->attr.config);
	return ret;
}

static int take_attr_record(struct header *header, struct byte_reader body)
{
	struct byte_reader peek = body, attr;
	uint32_t size;

	byte_reader__take(&peek, offsetof(struct perf_event_attr, size));
	size = TAKE(&peek, uint32_t);
	attr = byte_reader__take(&body, size ? size : PERF_ATTR_SIZE_VER0);
	if (!is_attr_size(left_in(&attr)))
		return -EBADMSG;
	return attr_set__add(&header->attrs, attr.at, left_in(&attr), body.at,
			     left_in(&body) / sizeof(uint64_t));
}

static int take_pipe_record(struct header *header, const struct kept_record *kept,
			    struct byte_reader body)
{
	uint64_t end = kept->position + kept_record__header(kept)->size, number;

	switch (kept_record__header(kept)->type) {
	case PERFDATA_RECORD_HEADER_ATTR:
		return take_attr_record(header, body);
	case PERFDATA_RECORD_HEADER_FEATURE:
		/* One with no contents marks the end of them. */
		number = TAKE(&body, uint64_t);
		if (left_in(&body) && number < PERFDATA_FEATURE_BITS) {
			header->features[number] =
				(struct perfdata_section){end - left_in(&body), left_in(&body)};
			header->kept_features[number] = body.at;
		}
		return 0;
	case PERFDATA_RECORD_HEADER_TRACING_DATA:
		if (record__precedes_tracing_data(kept_record__header(kept)))
			header->features[PERFDATA_FEATURE_TRACING_DATA] =
				(struct perfdata_section){end, TAKE(&body, uint32_t)};
		return 0;
	case PERFDATA_RECORD_HEADER_EVENT_TYPE:
		/* Old perf names a config, not an event: that is clear only if there is one. */
		byte_reader__take(&body, sizeof(uint64_t));
		return header->attrs.list.count == 1 ? name_event(header->attrs.list.items[0], body)
						     : 0;
	default:
		return 0;
	}
}

static int take_record(struct header *header, const struct kept_record *kept)
{
	const struct perf_event_header *record = kept_record__header(kept);
	struct byte_reader body = byte_reader__at(record, record->size, sizeof(*record));
	struct reader_attr *attr;

	if (record->type == PERFDATA_RECORD_HEADER_BUILD_ID)
		return build_id_table__add(&header->build_ids, (const char *)record, record->size);
	if (record->type != PERFDATA_RECORD_EVENT_UPDATE)
		return header->pipe ? take_pipe_record(header, kept, body) : 0;
	if (TAKE(&body, uint64_t) != EVENT_UPDATE_NAME)
		return 0;
	attr = table__get(&header->attrs.by_id, TAKE(&body, uint64_t));
	return attr ? name_event(attr, body) : 0;
}

static int take_event_names(struct header *header, struct byte_reader *feature)
{
	uint32_t count = TAKE(feature, uint32_t);
	uint32_t attr_size = TAKE(feature, uint32_t);
	int ret = 0;

	for (size_t i = 0; i < MIN(count, header->attrs.list.count) && !ret; i++) {
		struct reader_attr *attr = NULL;
		struct byte_reader name, ids;
		uint64_t id_count;

		byte_reader__take(feature, attr_size);
		id_count = TAKE(feature, uint32_t);
		name = take_string(feature);
		ids = byte_reader__take(feature, id_count * sizeof(uint64_t));
		if (left_in(&ids))
			attr = table__get(&header->attrs.by_id, TAKE(&ids, uint64_t));
		ret = name_event(attr ?: header->attrs.list.items[i], name);
	}
	return ret;
}

static int take_feature(struct header *header, enum perfdata_feature which,
			struct byte_reader *feature)
{
	switch (which) {
	case PERFDATA_FEATURE_BUILD_ID:
		return build_id_table__add(&header->build_ids, (const char *)feature->at,
					   left_in(feature));
	case PERFDATA_FEATURE_HOSTNAME:
		return set_text(&header->hostname, take_string(feature));
	case PERFDATA_FEATURE_OSRELEASE:
		return set_text(&header->os_release, take_string(feature));
	case PERFDATA_FEATURE_VERSION:
		return set_text(&header->version, take_string(feature));
	case PERFDATA_FEATURE_ARCH:
		return set_text(&header->arch, take_string(feature));
	case PERFDATA_FEATURE_EVENT_DESC:
		return take_event_names(header, feature);
	default:
		*feature = byte_reader__take(feature, sizeof(header->clock));
		memcpy(&header->clock, feature->at, left_in(feature));
		return 0;
	}
}

int header__read_feature(const struct header *header, const struct source *source,
			 unsigned int feature, struct buffer *into)
{
	const struct perfdata_section *section = &header->features[feature];

	into->size = 0;
	if (!section->offset)
		return 0;
	return extent__read(header->pipe ? &source->records : &source->file, section->offset,
			    section->size, into);
}

static int read_features(struct header *header, struct source *source)
{
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(wanted_features) && !ret; i++) {
		const enum perfdata_feature which = wanted_features[i].which;
		struct byte_reader feature = byte_reader__at(header->kept_features[which],
							     header->features[which].size, 0);

		if (!left_in(&feature))
			continue;
		ret = take_feature(header, which, &feature);
		if (ret == -EBADMSG || (!ret && feature.failed)) {
			source__corrupt(source, "its %s is malformed", wanted_features[i].name);
			header->features[which].offset = 0;
			ret = 0;
		}
	}
	return ret;
}

int header__finish(struct header *header, struct source *source, const struct buffer *records)
{
	for (const struct kept_record *kept = NULL; (kept = kept_records__next(records, kept));) {
		int ret = take_record(header, kept);

		if (ret == -EBADMSG)
			source__malformed(source, kept->position);
		else if (ret)
			return ret;
	}
	if (header->attrs.list.count)
		return read_features(header, source);
	if (header->pipe)
		return source__cut(source, "it ends before it describes any event");
	return source__corrupt(source, "it describes no event");
}

void header__release(struct header *header)
{
	attr_set__release(&header->attrs);
	table__free_all(&header->build_ids.names);
	buffer__release(&header->copied_features);
	free(header->arch);
	free(header->os_release);
	free(header->hostname);
	free(header->version);
}
