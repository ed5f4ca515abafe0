/* A perf.data file is whole after each of the writer's writes, and on a disk of any size. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"
#include "formats/perfdata/format.h"
#include "formats/perfdata/writer.h"
#include "support/unit.h"

struct contents {
	uint64_t samples;
	size_t features, largest_record, build_ids_size;
};

/* What the wrapped pwrite() does. */
static struct {
	off_t size;
	bool check_each_write;
	uint64_t samples_seen;
	size_t writes, writes_without_features;
} disk;

static const struct recording_info plain = {.events = {{.name = "cpu-clock"}},
					    .event_count = 1,
					    .frequency = 997,
					    .call_graph = CALL_GRAPH_FP};

static void check_features(const struct buffer *file, struct contents *contents)
{
	const struct perfdata_file_header *header = (const void *)file->data;
	size_t at = header->data.offset + header->data.size;

	for (size_t bit = 0; bit < 64; bit++) {
		struct perfdata_section section;

		if (!(header->features[0] >> bit & 1))
			continue;
		assert_true(at + sizeof(section) <= file->size);
		memcpy(&section, file->data + at, sizeof(section));
		assert_in_range(section.offset, at, file->size);
		assert_true(section.size <= file->size - section.offset);
		if (bit == PERFDATA_FEATURE_EVENT_DESC)
			assert_non_null(
				memmem(file->data + section.offset, section.size, "cpu-clock", 10));
		if (bit == PERFDATA_FEATURE_BUILD_ID)
			contents->build_ids_size = section.size;
		contents->features++;
		at += sizeof(section);
	}
}

/* Samples are numbered by their address, so a missing or a torn one shows. */
static struct contents check_file(int fd)
{
	const struct perfdata_file_header *header;
	struct contents contents = {0};
	struct buffer file = {0};
	size_t at, end;

	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(io__read_all(fd, &file), 0);
	header = (const void *)file.data;
	assert_true(file.size >= sizeof(*header) && header->magic == PERFDATA_MAGIC);
	end = header->data.offset + header->data.size;
	assert_true(header->data.size && end <= file.size);
	for (at = header->data.offset; at < end;) {
		const struct perf_event_header *record = (const void *)(file.data + at);

		assert_true(record->size && record->size % 8 == 0);
		if (record->type == PERF_RECORD_SAMPLE)
			assert_int_equal(*(const uint64_t *)(record + 1), contents.samples++);
		else
			assert_int_equal(record->type, PERFDATA_RECORD_FINISHED_ROUND);
		contents.largest_record = MAX(contents.largest_record, record->size);
		at += record->size;
	}
	assert_int_equal(at, end);
	check_features(&file, &contents);
	buffer__release(&file);
	return contents;
}

ssize_t __real_pwrite(int fd, const void *bytes, size_t size, off_t offset);
ssize_t __wrap_pwrite(int fd, const void *bytes, size_t size, off_t offset);

ssize_t __wrap_pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	struct contents contents;
	ssize_t count;

	if (offset >= disk.size) {
		errno = ENOSPC;
		return -1;
	}
	count = __real_pwrite(fd, bytes, MIN(size, (size_t)(disk.size - offset)), offset);
	disk.writes++;
	if (disk.check_each_write) {
		contents = check_file(fd);
		assert_true(contents.samples >= disk.samples_seen);
		disk.samples_seen = contents.samples;
		disk.writes_without_features += !contents.features;
	}
	return count;
}

static int new_disk(off_t size)
{
	memset(&disk, 0, sizeof(disk));
	disk.size = size;
	return memfd_create("recording", MFD_CLOEXEC);
}

static off_t size_of(int fd)
{
	return lseek(fd, 0, SEEK_END);
}

static int write_samples(struct sink *sink, uint64_t *next, size_t count, struct error *err)
{
	int ret = 0;

	for (; count && !ret; count--, ++*next) {
		const struct event event = {
			.type = EVENT_SAMPLE, .time = *next + 1, .sample.ip = *next};

		ret = sink->ops->write(sink, &event, err);
	}
	return ret;
}

static void a_kill_after_any_write_leaves_all_that_was_flushed(void **state)
{
	static const size_t batches[] = {1, 0, 3, 10, 11, 12, 13, 500, 1, 9000, 2};
	int fd = new_disk(INT32_MAX);
	uint64_t next = 0;
	struct sink *sink;

	disk.check_each_write = true;
	sink = perfdata_writer__new(fd, "out", PERFDATA_FILE, &plain, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(batches); i++) {
		assert_int_equal(write_samples(sink, &next, batches[i], NULL), 0);
		assert_int_equal(sink->ops->flush(sink, NULL), 0);
		assert_int_equal(check_file(fd).samples, next);
		assert_true(check_file(fd).features);
		assert_int_equal(sink->bytes, size_of(fd));
	}
	assert_int_equal(sink->ops->finish(sink, NULL), 0);
	assert_true(disk.writes_without_features <= disk.writes / 2);
	sink__free(sink);
	close(fd);
}

static void a_full_disk_keeps_the_features_and_every_record_that_fits(void **state)
{
	for (off_t size = 1500; size < 9000; size += 37) {
		int fd = new_disk(size);
		struct error err = {0};
		struct sink *sink = perfdata_writer__new(fd, "out", PERFDATA_FILE, &plain, &err);
		struct contents contents;
		uint64_t next = 0;

		assert_non_null(sink);
		disk.check_each_write = true;
		while (!write_samples(sink, &next, 1 + size % 40, &err) &&
		       !sink->ops->flush(sink, &err))
			continue;
		assert_int_equal(err.code, -ENOSPC);
		assert_string_equal(err.text, "cannot write out: No space left on device");
		contents = check_file(fd);
		assert_true(contents.features && contents.samples);
		assert_true((size_t)(size - size_of(fd)) < contents.largest_record);
		sink__free(sink);
		close(fd);
	}
}

static void a_disk_too_small_for_the_header_fails_at_once(void **state)
{
	int fd = new_disk(200);
	struct error err = {0};

	assert_null(perfdata_writer__new(fd, "out", PERFDATA_FILE, &plain, &err));
	assert_int_equal(err.code, -ENOSPC);
	close(fd);
}

static void an_idle_file_is_not_written(void **state)
{
	int fd = new_disk(INT32_MAX);
	struct sink *sink = perfdata_writer__new(fd, "out", PERFDATA_FILE, &plain, NULL);
	uint64_t next = 0;

	write_samples(sink, &next, 1, NULL);
	sink->ops->flush(sink, NULL);
	disk.writes = 0;
	for (int i = 0; i < 10; i++)
		assert_int_equal(sink->ops->flush(sink, NULL), 0);
	assert_int_equal(disk.writes, 0);
	sink__free(sink);
	close(fd);
}

static void a_large_build_id_table_is_written_only_at_the_end(void **state)
{
	int fd = new_disk(INT32_MAX);
	struct sink *sink = perfdata_writer__new(fd, "out", PERFDATA_FILE, &plain, NULL);
	uint64_t next = 0;

	for (uint32_t i = 0; i < 4000; i++) {
		struct image_info info = {.name = "/bin/x", .build_id.size = 4, .file.inode = i};
		struct event event = {.type = EVENT_BINARY};
		uint32_t build = i / 2;

		memcpy(info.build_id.bytes, &build, sizeof(build));
		event.binary = image__new(&info);
		assert_int_equal(sink->ops->write(sink, &event, NULL), 0);
		image__put(event.binary);
		if (i % 500)
			continue;
		write_samples(sink, &next, 1, NULL);
		assert_int_equal(sink->ops->flush(sink, NULL), 0);
		disk.check_each_write = true;
	}
	assert_int_equal(check_file(fd).build_ids_size, 0);
	assert_int_equal(sink->ops->finish(sink, NULL), 0);
	assert_int_equal(check_file(fd).build_ids_size,
			 2000 * (sizeof(struct perfdata_build_id) + 8));
	sink__free(sink);
	close(fd);
}

static size_t size_of_dwarf_sample(uint32_t stack_size, uint32_t depth)
{
	const struct recording_info info = {.events = {{.name = "cpu-clock"}},
					    .event_count = 1,
					    .call_graph = CALL_GRAPH_DWARF,
					    .stack_size = 65528,
					    .regs_mask = 7,
					    .cgroups = true};
	uint64_t *memory = calloc(1, MAX(stack_size, 8 * MAX(depth, 3)));
	struct stack_frame *frames = calloc(depth + 1, sizeof(*frames));
	const struct raw_sample raw = {PERF_SAMPLE_REGS_ABI_64, stack_size, 7, memory,
				       .stack = memory};
	const struct event event = {
		.type = EVENT_SAMPLE,
		.sample = {.raw = &raw, .frames = frames, .depth = depth, .kernel_depth = depth}};
	int fd = new_disk(INT32_MAX);
	struct sink *sink = perfdata_writer__new(fd, "out", PERFDATA_FILE, &info, NULL);
	size_t size;

	assert_int_equal(sink->ops->write(sink, &event, NULL), 0);
	assert_int_equal(sink->ops->finish(sink, NULL), 0);
	size = check_file(fd).largest_record;
	sink__free(sink);
	close(fd);
	free(frames);
	free(memory);
	return size;
}

static void a_stack_takes_only_its_own_bytes_and_never_overflows_a_record(void **state)
{
	assert_int_equal(size_of_dwarf_sample(1001, 0) - size_of_dwarf_sample(8, 0), 1000);
	assert_int_equal(size_of_dwarf_sample(65528, 0), PERFDATA_RECORD_MAX);
	assert_int_equal(size_of_dwarf_sample(65528, 100000), PERFDATA_RECORD_MAX);
}

static void an_idle_pipe_gets_rounds_and_notices_that_its_reader_has_gone(void **state)
{
	struct perf_event_header round;
	struct error err = {0};
	struct sink *sink;
	char opening[4096];
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(pipe(ends), 0);
	sink = perfdata_writer__new(ends[1], "out", PERFDATA_PIPE, &plain, NULL);
	assert_int_equal(sink->ops->flush(sink, NULL), 0);
	assert_int_equal(read(ends[0], opening, sizeof(opening)), sink->bytes);
	assert_int_equal(sink->ops->flush(sink, NULL), 0);
	assert_int_equal(read(ends[0], &round, sizeof(round)), sizeof(round));
	assert_int_equal(round.type, PERFDATA_RECORD_FINISHED_ROUND);
	close(ends[0]);
	assert_int_equal(sink->ops->flush(sink, &err), -EPIPE);
	sink__free(sink);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kill_after_any_write_leaves_all_that_was_flushed),
		cmocka_unit_test(a_full_disk_keeps_the_features_and_every_record_that_fits),
		cmocka_unit_test(a_disk_too_small_for_the_header_fails_at_once),
		cmocka_unit_test(an_idle_file_is_not_written),
		cmocka_unit_test(a_large_build_id_table_is_written_only_at_the_end),
		cmocka_unit_test(a_stack_takes_only_its_own_bytes_and_never_overflows_a_record),
		cmocka_unit_test(an_idle_pipe_gets_rounds_and_notices_that_its_reader_has_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
