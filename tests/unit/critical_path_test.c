/* Whatever a recording says of waits and wakers, a path ends, and adds up to its span. */
#include <stdlib.h>

#include "profile/waits/critical_path.h"
#include "profile/waits/wait_list.h"
#include "support/unit.h"

#define THREADS 5
#define END 1000

struct random_run {
	struct profile profile;
	struct timeline timeline;
	struct wait_graph graph;
	unsigned int seed;
};

static const struct profile_filter all = {.to = UINT64_MAX};

static uint32_t below(struct random_run *run, uint32_t limit)
{
	return (uint32_t)rand_r(&run->seed) % limit;
}

/* The events are in the order of their kinds. */
static void add(struct random_run *run, uint32_t tid, uint64_t time, struct sample_event sample)
{
	const uint32_t frames[] = {0, 1 + below(run, 2)};
	struct timed_sample timed = {
		time, sample.period, profile__stack(&run->profile, sample.kind, frames, 2),
		1,    tid,	     sample.kind,
		0};

	assert_non_null(timed.stack);
	assert_int_equal(timeline__add_facts(&run->timeline, &sample, &timed.facts), 0);
	assert_int_equal(timeline__add_sample(&run->timeline, timed), 0);
}

static void start(struct random_run *run, unsigned int seed)
{
	*run = (struct random_run){.seed = seed};
	for (int kind = 0; kind <= KIND_WAKEUP; kind++)
		profile__event(&run->profile, (char[]){(char)('a' + kind), 0}, kind);
	for (int i = 0; i < 3; i++)
		profile__frame(&run->profile, &(struct frame){.name = (char[]){(char)('a' + i), 0},
							      .file = "",
							      .kind = i ? FRAME_USER : FRAME_ROOT,
							      .key = i ? KEY_NONE : KEY_THREAD});
	assert_int_equal(timeline__init(&run->timeline, &all), 0);
	for (uint32_t tid = 1; tid <= THREADS; tid++)
		timeline__observe(
			&run->timeline,
			&(struct event){EVENT_FORK, .pid = 1, .tid = tid, .time = (tid - 1) * 50ULL,
					.task = {.ppid = 1, .ptid = below(run, THREADS + 2)}});
}

static void stop(struct random_run *run)
{
	wait_graph__release(&run->graph);
	timeline__release(&run->timeline);
	profile__release(&run->profile);
}

/* On a coarse clock, so that waits overlap and threads wake each other at one instant. */
static void add_random_wait(struct random_run *run)
{
	const uint64_t begin = 10ULL * (1 + below(run, END / 10)),
		       size = 10ULL * (1 + below(run, 8));
	const struct wakeup wakeup = {1 + below(run, THREADS), "waker", below(run, 8)};

	add(run, wakeup.woken_tid, begin + size,
	    (struct sample_event){
		    .kind = KIND_WAIT,
		    .peer = begin,
		    .size = size,
		    .period = size << below(run, 2),
		    .flags = (uint16_t)(below(run, 16) | below(run, 3) << WAIT_WAKER_SHIFT)});
	add(run, below(run, THREADS + 2), begin + size,
	    (struct sample_event){.kind = KIND_WAKEUP,
				  .peer = begin,
				  .detail = &wakeup,
				  .detail_size = sizeof(wakeup)});
	add(run, 1 + below(run, THREADS), begin,
	    (struct sample_event){.kind = KIND_CLOCK, .period = 7});
}

static void a_path_covers_its_span_without_gaps(void **state)
{
	for (unsigned int seed = 0; seed < 500; seed++) {
		struct critical_path path = {0};
		struct profile profile = {0};
		struct random_run run;
		uint64_t time, sum = 0;

		start(&run, seed);
		for (uint32_t count = below(&run, 200); count--;)
			add_random_wait(&run);
		assert_int_equal(wait_graph__build(&run.graph, &run.profile, &run.timeline), 0);
		assert_int_equal(critical_path__find(&path, &run.graph, 1 + below(&run, THREADS),
						     below(&run, END / 2),
						     END / 2 + below(&run, END)),
				 0);
		time = path.from;
		for (size_t i = 0; i < path.steps.count; time = path.steps.items[i++].end)
			assert_int_equal(path.steps.items[i].start, time);
		assert_int_equal(time, path.to);
		assert_int_equal(critical_path__profile(&path, &run.graph, &profile, NULL), 0);
		for (size_t i = 0; i < profile.events.count; i++)
			sum += profile.events.items[i].counts.period;
		assert_int_equal(sum, path.to - path.from);
		profile__release(&profile);
		critical_path__release(&path);
		stop(&run);
	}
}

static void a_sampled_wait_counts_for_those_that_it_stands_for(void **state)
{
	/* 90 waits of 1, nine of 10 and one of 100. */
	static const uint64_t sizes[][2] = {{1, 90}, {10, 90}, {100, 100}};
	wait_groups groups = {0};
	wait_list list = {0};
	struct random_run run;

	start(&run, 0);
	for (size_t i = 0; i < 3; i++) {
		run.seed = 0;
		add(&run, 1, 200 * i + 200,
		    (struct sample_event){.kind = KIND_WAIT,
					  .peer = 200 * i + 1,
					  .size = sizes[i][0],
					  .period = sizes[i][1]});
	}
	assert_int_equal(wait_graph__build(&run.graph, &run.profile, &run.timeline), 0);
	assert_int_equal(wait_list__longest(&run.graph, &all, &list), 0);
	assert_int_equal(wait_list__group(&run.graph, &list, &groups), 0);
	assert_int_equal(groups.count, 1);
	assert_int_equal(groups.items->count, 100);
	assert_int_equal(groups.items->median, 1);
	assert_int_equal(groups.items->percentile_99, 10);
	assert_int_equal(wait__length(groups.items->longest), 100);
	assert_true(groups.items->estimated);
	free(list.items);
	free(groups.items);
	stop(&run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_covers_its_span_without_gaps),
		cmocka_unit_test(a_sampled_wait_counts_for_those_that_it_stands_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
