/*
 * What surrounds the records of a perf.data: header, attrs and features. It buffers records and
 * writes them in large pieces. A file is whole after every write, so the writer may die at any
 * time.
 *
 * Zero the container, set the first three members, add the attrs, and call begin; then add records
 * and end with the last flush. A file's features may be set at any time; a pipe's only before
 * begin.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/macros.h"
#include "event/event.h"
#include "formats/perfdata/format.h"
#include "formats/perfdata/read/read_attrs.h"
#include "formats/perfdata/writer.h"

struct perfdata_container {
	int fd;
	const char *name; /* what errors call the output; borrowed */
	enum perfdata_form form;

	struct attr_set attrs;
	struct buffer features[PERFDATA_FEATURE_BITS]; /* one whose ->data is NULL is absent */
	struct image_set binaries; /* each name and build-id that was added to the table */
	uint64_t sample_times[2]; /* the first and the last */
	struct buffer pending; /* whole records that are not written yet */
	struct perfdata_file_header header; /* as it is in the file */
	uint64_t data_offset; /* where the first record goes */
	uint64_t written; /* where the next one goes */
	size_t trailer_size; /* of the features that are in the file after the records */
};

/* Those that return an int return 0 or a negative errno, described in @err. */

/* @attr is @size bytes long, a multiple of 8. Attrs of several sizes are padded to the largest. */
int perfdata_container__add_attr(struct perfdata_container *container, const void *attr,
				 size_t size, const uint64_t *ids, size_t id_count,
				 struct error *err);

/* Makes the feature present, and returns its contents to append to. */
struct buffer *perfdata_container__feature(struct perfdata_container *container,
					   unsigned int feature);

/* Adds an entry to the BUILD_ID feature, unless it is there or @id is empty. 0 or -ENOMEM. */
int perfdata_container__add_build_id(struct perfdata_container *container, const char *name,
				     const struct build_id *id, bool kernel);

/* Widens a file's SAMPLE_TIME feature. */
static inline void perfdata_container__note_sample(struct perfdata_container *container,
						   const struct event *sample)
{
	uint64_t *times = container->sample_times, first = sample__first_time(sample);

	times[0] = times[1] ? MIN(times[0], first) : first;
	times[1] = MAX(times[1], sample->time);
}

int perfdata_container__begin(struct perfdata_container *container, struct error *err);

/* Call it after appending whole records to ->pending: it writes once there is enough. */
int perfdata_container__added(struct perfdata_container *container, struct error *err);

/* When the disk is full, a file keeps its features and as many whole records as fit. */
int perfdata_container__flush(struct perfdata_container *container, bool last, struct error *err);

/* The size of the output, once what is pending has been written. */
static inline uint64_t perfdata_container__size(const struct perfdata_container *container)
{
	return container->written + container->pending.size + container->trailer_size;
}

/* Does not close the descriptor. */
void perfdata_container__release(struct perfdata_container *container);
