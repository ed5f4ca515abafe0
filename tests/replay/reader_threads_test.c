/* Many threads read one recording, each chunk once and in any order. */
#include <stdlib.h>
#include <unistd.h>

#include "formats/perfdata/read/reader.h"
#include "base/pool.h"
#include "support/long_recording.h"
#include "support/unit.h"

#define THREADS 4
#define MOMENTS 2000
#define SAMPLES 50

struct totals {
	struct reader *reader;
	struct buffer scratch[THREADS];
	atomic_uint right;
};

static int check_sample(void *context, const struct event *event)
{
	struct totals *totals = context;
	const struct mapping *mapping = model__lookup(reader__model(totals->reader), event->pid,
						      event->time, event->sample.ip);

	if (mapping && strtoull(mapping->image->name + 1, NULL, 10) == event->sample.period)
		totals->right++;
	return 0;
}

static int read_backwards(void *context, size_t item, unsigned int worker)
{
	struct totals *totals = context;

	return reader__samples(totals->reader, reader__chunk_count(totals->reader) - 1 - item,
			       &totals->scratch[worker], check_sample, totals, NULL);
}

static void each_sample_finds_the_map_of_its_own_time(void **state)
{
	for (enum perfdata_form form = PERFDATA_FILE; form <= PERFDATA_PIPE; form++) {
		const struct reader_options options = {.threads = THREADS};
		int fd = long_recording__make(form, MOMENTS, SAMPLES);
		struct totals totals = {.reader = reader__open_fd(fd, "recording", &options, NULL)};
		struct pool *pool = pool__new(THREADS, 0);
		size_t chunks;

		assert_non_null(totals.reader);
		chunks = reader__chunk_count(totals.reader);
		assert_true(chunks > THREADS);
		assert_int_equal(pool__for(pool, 0, chunks, read_backwards, &totals), 0);
		assert_int_equal(totals.right, MOMENTS * SAMPLES);
		assert_int_equal(reader__summary(totals.reader)->samples, MOMENTS * SAMPLES);
		assert_int_equal(reader__check(totals.reader, NULL), 0);
		for (size_t i = 0; i < THREADS; i++)
			buffer__release(&totals.scratch[i]);
		pool__free(pool);
		reader__free(totals.reader);
		close(fd);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_sample_finds_the_map_of_its_own_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
