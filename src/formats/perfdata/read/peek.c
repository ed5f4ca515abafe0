#include "formats/perfdata/read/peek.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"
#include "base/trust.h"
#include "formats/perfdata/format.h"
#include "formats/perfdata/note.h"

/* All the features that are needed here are among the first 64. */
struct peeked_file {
	int fd;
	struct perfdata_file_header header;
	struct perfdata_section sections[64];
};

static bool read_at(int fd, void *into, size_t size, uint64_t offset)
{
	return pread(fd, into, size, (off_t)offset) == (ssize_t)size;
}

static bool has_feature(const struct peeked_file *file, enum perfdata_feature feature)
{
	return file->header.features[0] >> feature & 1;
}

static const struct perfdata_section *section_of(const struct peeked_file *file,
						 enum perfdata_feature feature)
{
	return &file->sections[__builtin_popcountll(file->header.features[0] &
						    ((1ULL << feature) - 1))];
}

static bool read_feature(const struct peeked_file *file, enum perfdata_feature feature, void *into,
			 size_t size)
{
	return has_feature(file, feature) && section_of(file, feature)->size >= size &&
	       read_at(file->fd, into, size, section_of(file, feature)->offset);
}

static bool is_ours(const struct peeked_file *file)
{
	char version[64];
	size_t size = MIN(sizeof(version), section_of(file, PERFDATA_FEATURE_VERSION)->size);

	return read_feature(file, PERFDATA_FEATURE_VERSION, version, size) &&
	       memmem(version, size, "synthtrace", strlen("synthtrace"));
}

/* Only the end of a round follows it. */
static void read_span(const struct peeked_file *file, struct stretch *span)
{
	const struct perfdata_section *data = &file->header.data;
	char tail[256 + 1] = "";
	const size_t size = MIN(sizeof(tail) - 1, data->size);

	if (read_at(file->fd, tail, size, data->offset + data->size - size))
		note__find_span(tail, size, span);
}

/* perf writes two zeros if it has not looked at its samples. Our files then have none. */
static bool read_times(struct peeked_file *file, struct perfdata_outline *outline)
{
	const struct perfdata_file_header *header = &file->header;
	size_t table = (size_t)__builtin_popcountll(header->features[0]) * sizeof(*file->sections);
	struct perfdata_file_header again;
	struct perfdata_clock_data clock;
	uint64_t times[2] = {0};

	if (!header->data.size ||
	    !read_at(file->fd, file->sections, table, header->data.offset + header->data.size))
		return false;
	outline->has_samples = has_feature(file, PERFDATA_FEATURE_SAMPLE_TIME) || !is_ours(file);
	if (outline->has_samples &&
	    (!read_feature(file, PERFDATA_FEATURE_SAMPLE_TIME, times, sizeof(times)) || !times[0] ||
	     times[0] > times[1] || times[1] >= MADE_UP_TIME))
		return false;
	outline->first = times[0];
	outline->last = times[1];
	read_span(file, &outline->span);
	if (read_feature(file, PERFDATA_FEATURE_CLOCK_DATA, &clock, sizeof(clock)) && clock.version)
		outline->wall_offset = (int64_t)(clock.wall_time - clock.clock_time);
	/* A recorder that is still writing may have put records where the features were. */
	return read_at(file->fd, &again, sizeof(again), 0) &&
	       !memcmp(&again, header, sizeof(again));
}

int perfdata__peek(const char *path, struct perfdata_outline *outline)
{
	struct peeked_file file = {
		.fd = trust__open(AT_FDCWD, path, O_RDONLY | O_NOCTTY | O_NONBLOCK)};
	bool whole;

	*outline = (struct perfdata_outline){0};
	if (file.fd < 0)
		return file.fd;
	whole = read_at(file.fd, &file.header, sizeof(file.header), 0);
	outline->is_perfdata = file.header.magic == PERFDATA_MAGIC;
	if (whole && outline->is_perfdata && file.header.size >= sizeof(file.header)) {
		outline->is_part = has_feature(&file, PERFDATA_FEATURE_DIR_FORMAT);
		outline->has_times = read_times(&file, outline);
	}
	io__close(&file.fd);
	return 0;
}
