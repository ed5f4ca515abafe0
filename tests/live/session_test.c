/* A live run that feeds the caller's sink, beside a file or instead of one. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "event/generic.h"
#include "model/event_copy.h"
#include "session/recording.h"
#include "support/unit.h"

#define LOOP "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"

struct keeper {
	struct sink sink;
	ARRAY(struct event *) samples;
	size_t in_batch; /* events since the last end of a batch */
	int finishes;
};

static int keep(struct sink *sink, const struct event *event, struct error *err)
{
	struct keeper *keeper = CONTAINER_OF(sink, struct keeper, sink);

	keeper->in_batch++;
	return event->type == EVENT_SAMPLE ? array__push(&keeper->samples, event__copy(event)) : 0;
}

static int end_batch(struct sink *sink, struct error *err)
{
	CONTAINER_OF(sink, struct keeper, sink)->in_batch = 0;
	return 0;
}

static int flush(struct sink *sink, struct error *err)
{
	assert_int_equal(CONTAINER_OF(sink, struct keeper, sink)->in_batch, 0);
	return 0;
}

static int finish(struct sink *sink, struct error *err)
{
	CONTAINER_OF(sink, struct keeper, sink)->finishes++;
	return flush(sink, err);
}

/* The process and the whole run have ended, so only the copies can still hold its maps and name. */
static void check_and_release(struct keeper *keeper)
{
	char *shell = realpath("/bin/sh", NULL);
	size_t in_shell = 0;

	for (size_t i = 0; i < keeper->samples.count; i++) {
		const struct sample_event *sample = &keeper->samples.items[i]->sample;
		const struct mapping *mapping = maps__find(sample->maps, sample->ip);

		if (mapping && !strcmp(mapping->image->name, shell)) {
			assert_string_equal(sample->comm, "sh");
			assert_string_equal(sample->process_comm, "sh");
			assert_int_equal(sample->frames[0].address, sample->ip);
			in_shell++;
		}
		event__release(keeper->samples.items[i]);
	}
	assert_true(in_shell > 0);
	free(keeper->samples.items);
	free(shell);
}

/* Returns how many samples the sink got. */
static size_t record_shell(const char *path, struct recording_stats *stats)
{
	static const struct sink_ops ops = {
		.write = keep, .flush = flush, .finish = finish, .end_batch = end_batch};
	struct keeper keeper = {.sink.ops = &ops};
	const struct recording_config config = {
		.capture.info = {.events = {GENERIC_EVENT_DEFAULT},
				 .event_count = 1,
				 .frequency = 997,
				 .max_stack = 16,
				 .call_graph = CALL_GRAPH_FP},
		.destination = {.path = path, .format = FORMAT_JSON},
		.sink = &keeper.sink,
		.workers = 1,
		.duration_ns = DURATION_UNLIMITED,
		.finish_timeout_ns = NS_PER_SEC,
		.ready_fd = -1,
		.stop = &(sig_atomic_t){0},
	};
	struct command command;
	struct error err = {0};

	if (geteuid()) {
		print_message("needs root, to load BPF\n");
		skip();
	}
	assert_int_equal(command__fork(&command, (char *[]){"/bin/sh", "-c", LOOP, NULL}, -1, &err),
			 0);
	assert_int_equal(recording__run(&config, &command, stats, &err), 0);
	command__wait(&command, -1);
	command__release(&command);
	assert_int_equal(keeper.finishes, 1);
	assert_int_equal(keeper.samples.count, stats->counts[EVENT_SAMPLE]);
	check_and_release(&keeper);
	return keeper.samples.count;
}

static void a_run_needs_no_file(void **state)
{
	struct recording_stats stats = {0};

	record_shell(NULL, &stats);
	assert_int_equal(stats.files, 0);
}

static void the_file_and_the_sink_get_the_same_samples(void **state)
{
	char path[] = "/tmp/synthtrace-session-XXXXXX";
	struct recording_stats stats = {0};
	struct buffer text = {0};
	size_t kept, written = 0;

	close(mkstemp(path));
	unlink(path);
	kept = record_shell(path, &stats);
	assert_int_equal(io__read_file(AT_FDCWD, path, &text), 0);
	unlink(path);
	for (const char *at = text.data; (at = strstr(at, "{\"type\":\"sample\"")); at++)
		written++;
	assert_int_equal(written, kept);
	buffer__release(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_needs_no_file),
		cmocka_unit_test(the_file_and_the_sink_get_the_same_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
