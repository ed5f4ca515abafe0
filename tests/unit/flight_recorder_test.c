/* What the flight recorder keeps, on a clock of the test's own. */
#include <errno.h>

#include "base/clock.h"
#include "base/macros.h"
#include "session/flight_recorder.h"
#include "support/unit.h"

#define KEEP (10 * NS_PER_SEC)
#define STEP (10 * NS_PER_MS)
#define BEGIN (1000 * NS_PER_SEC)

/* Each step has a sample and a fork. The state is one event, whose ID is that of the last fork. */
struct run {
	struct flight_recorder flight;
	uint64_t now;
	uint32_t forks;
};

struct replayed {
	struct sink sink;
	uint32_t states, last_fork;
	uint64_t first_sample, last_sample;
};

static void put(struct run *run, enum event_type type, uint64_t time)
{
	struct event event = {type, .pid = run->forks, .time = time};

	assert_int_equal(sink__write(&run->flight.sink, &event, NULL), 0);
}

static void begin_segment(struct run *run)
{
	assert_int_equal(flight_recorder__add_segment(&run->flight, run->now), 0);
	put(run, EVENT_FORK, SEED_TIME);
	flight_recorder__end_state(&run->flight);
}

static void start(struct run *run, uint64_t size_limit)
{
	*run = (struct run){.now = BEGIN};
	flight_recorder__init(&run->flight, KEEP, size_limit, NULL);
	begin_segment(run);
}

static void take_batch(struct run *run, unsigned int steps)
{
	while (steps--) {
		run->now += STEP;
		run->forks++;
		put(run, EVENT_FORK, run->now);
		put(run, EVENT_SAMPLE, run->now);
	}
	assert_int_equal(sink__flush(&run->flight.sink, NULL), 0);
	if (flight_recorder__wants_segment(&run->flight, run->now))
		begin_segment(run);
}

static int check_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct replayed *seen = CONTAINER_OF(sink, struct replayed, sink);

	sink->bytes++;
	if (event->type == EVENT_SAMPLE) {
		assert_true(!seen->last_sample || event->time == seen->last_sample + STEP);
		seen->first_sample = seen->first_sample ?: event->time;
		seen->last_sample = event->time;
		return 0;
	}
	if (event->time == SEED_TIME)
		seen->states++;
	else
		assert_int_equal(event->pid, seen->last_fork + 1);
	seen->last_fork = event->pid;
	return 0;
}

static const struct sink_ops checker = {.write = check_event};

/* Returns the time that the samples cover. */
static uint64_t replay(const struct run *run)
{
	struct replayed seen = {.sink.ops = &checker};

	assert_int_equal(
		flight_recorder__replay(&run->flight, run->now, &seen.sink, UINT64_MAX, NULL), 0);
	assert_int_equal(seen.states, 1);
	assert_int_equal(seen.last_fork, run->forks);
	assert_int_equal(seen.last_sample, run->now);
	return seen.last_sample - seen.first_sample + STEP;
}

static void it_keeps_the_time_and_at_most_half_again_however_long_the_batches(void **state)
{
	struct run run;

	start(&run, UINT64_MAX);
	for (unsigned int i = 0; i < 300; i++) {
		take_batch(&run, i % 50 == 49 ? 2000 : 1 + i * 7919 % 40);
		assert_in_range(replay(&run), MIN(KEEP, run.now - BEGIN), KEEP * 3 / 2);
		assert_in_range(run.flight.segments.count, 1, 5);
	}
	flight_recorder__release(&run.flight);
}

static void it_stays_within_its_memory_and_uses_half_of_it(void **state)
{
	const uint64_t limit = 64 << 10;
	struct run run;

	start(&run, limit);
	for (unsigned int i = 0; i < 1000; i++) {
		take_batch(&run, 2);
		assert_in_range(run.flight.bytes, i < 500 ? 1 : limit / 2, limit);
		assert_in_range(replay(&run), 1, KEEP - 1);
	}
	flight_recorder__release(&run.flight);
}

static void a_replay_stops_where_the_disk_would_be_full(void **state)
{
	struct replayed seen = {.sink.ops = &checker};
	struct run run;

	start(&run, UINT64_MAX);
	take_batch(&run, 100);
	assert_int_equal(flight_recorder__replay(&run.flight, run.now, &seen.sink, 50, NULL),
			 -ENOSPC);
	assert_int_equal(seen.sink.bytes, 51);
	flight_recorder__release(&run.flight);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_keeps_the_time_and_at_most_half_again_however_long_the_batches),
		cmocka_unit_test(it_stays_within_its_memory_and_uses_half_of_it),
		cmocka_unit_test(a_replay_stops_where_the_disk_would_be_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
