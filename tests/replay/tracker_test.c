/* The seed, the stream and the repair after a loss, in orders that a live test cannot force. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "support/staged.h"
#include "support/unit.h"

#define PID STAGED_PID
#define PAGES 12

static const struct process_identity first_life = {1, 1, 1};

/* Writes the events of tasks as words, such as "fork:1" for the thread PID + 1. */
struct task_log {
	struct sink sink;
	struct buffer words;
	uint64_t time;
};

static int note(struct sink *sink, const struct event *event, struct error *err)
{
	struct task_log *task_log = CONTAINER_OF(sink, struct task_log, sink);
	uint32_t id = event->tid - PID;

	assert_true(event->time >= task_log->time);
	task_log->time = event->time;
	if (event->type == EVENT_FORK || event->type == EVENT_EXIT)
		buffer__printf(&task_log->words, "%s:%u ",
			       event->type == EVENT_FORK ? "fork" : "exit", id);
	else if (event->type == EVENT_COMM && event->comm.exec)
		buffer__printf(&task_log->words, "exec:%u ", id);
	else if (event->type == EVENT_SAMPLE)
		buffer__printf(&task_log->words, "frames:%u ", event->sample.depth);
	return 0;
}

static void free_task_log(struct sink *sink)
{
	buffer__release(&CONTAINER_OF(sink, struct task_log, sink)->words);
	free(sink);
}

static int set_up(void **state)
{
	static const struct sink_ops ops = {.write = note, .free = free_task_log};
	struct staged *staged = malloc(sizeof(*staged));
	struct task_log *task_log = calloc(1, sizeof(*task_log));

	*state = staged;
	if (!staged || !task_log)
		abort();
	task_log->sink.ops = &ops;
	return staged__start(staged, &task_log->sink, true);
}

static int tear_down(void **state)
{
	staged__release(*state);
	free(*state);
	return 0;
}

/* Compares what was written since the last call. */
static void expect(struct staged *staged, uint64_t horizon, const char *words)
{
	struct task_log *task_log = CONTAINER_OF(staged->sink, struct task_log, sink);

	assert_int_equal(staged__deliver(staged, horizon), 0);
	assert_string_equal(buffer__string(&task_log->words), words);
	task_log->words.size = 0;
}

static void expect_pages(const struct staged *staged, uint32_t pid, const char *files)
{
	char held[PAGES + 1];

	staged__pages(staged, pid, held, strlen(files));
	assert_string_equal(held, files);
}

static struct scan found(struct process_identity identity, const char *files, uint32_t thread)
{
	struct scan scan = {0};

	assert_int_equal(staged__scanned(&scan, PID, identity, files), 0);
	if (thread)
		assert_int_equal(array__push(&scan.processes.items->threads,
					     (struct scanned_thread){.tid = thread}),
				 0);
	return scan;
}

static void seed(struct staged *staged, const char *files, uint32_t thread)
{
	struct scan scan = found(first_life, files, thread);

	assert_int_equal(staged__seed(staged, &scan), 0);
	scan__release(&scan);
}

static void offer(struct staged *staged, struct scan scan, uint64_t began, uint64_t ended)
{
	assert_int_equal(
		identify__scanned(&staged->identify, scan.processes.items, scan.processes.count),
		0);
	assert_int_equal(rescan__offer(&staged->tracker, &scan, began, ended, true), 0);
}

static void task(struct staged *staged, enum message_type type, uint16_t flags, uint32_t tid,
		 uint64_t time)
{
	staged__task(
		&staged->batch,
		(struct task_message){{type, flags, 0, PID, tid, time}, PID, PID, 1, 1, 1, "task"});
}

static void a_thread_seen_by_the_scan_and_a_hook_is_announced_once(void **state)
{
	seed(*state, "a", PID + 1);
	task(*state, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 1, 10);
	task(*state, MESSAGE_EXIT, 0, PID + 1, 11);
	task(*state, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 1, 12);
	expect(*state, 20, "fork:0 fork:1 exit:1 fork:1 ");
}

static void a_thread_that_the_scan_came_too_late_for_is_announced(void **state)
{
	seed(*state, "a", 0);
	task(*state, MESSAGE_EXIT, 0, PID + 1, 10);
	expect(*state, 20, "fork:0 fork:1 exit:1 ");
}

static void an_exec_before_the_scan_does_not_end_the_threads_that_it_found(void **state)
{
	struct scan scan = found(first_life, "a", PID + 1);
	struct staged *staged = *state;

	scan.processes.items->ended = 20;
	assert_int_equal(staged__seed(staged, &scan), 0);
	scan__release(&scan);
	task(staged, MESSAGE_EXEC, 0, PID, 10);
	task(staged, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 1, 11);
	expect(staged, 25, "fork:0 fork:1 ");
	assert_true(rescan__is_pending(&staged->tracker));
	task(staged, MESSAGE_EXEC, 0, PID, 30);
	expect(staged, 35, "exit:1 exec:0 ");
}

static void the_leader_exits_last_whatever_order_the_hooks_tell(void **state)
{
	seed(*state, "a", PID + 1);
	task(*state, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 2, 5);
	task(*state, MESSAGE_EXIT, 0, PID, 10);
	expect(*state, 15, "fork:0 fork:1 fork:2 ");
	task(*state, MESSAGE_EXIT, EXIT_LAST, PID + 1, 20);
	task(*state, MESSAGE_EXIT, 0, PID + 2, 21);
	expect(*state, 30, "exit:1 exit:2 exit:0 ");
}

static void the_end_of_a_pids_last_owner_does_not_end_the_one_in_the_seed(void **state)
{
	struct staged *staged = *state;

	seed(staged, "ab", 0);
	staged__task(&staged->batch,
		     (struct task_message){{MESSAGE_EXIT, EXIT_LAST, 0, PID, PID, 5}, .born = 0});
	expect(staged, 10, "fork:0 ");
	expect_pages(staged, PID, "ab");
}

static void messages_are_merged_by_time_and_held_to_the_horizon(void **state)
{
	struct staged *staged = *state;

	seed(staged, "X", 0);
	task(staged, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 2, 12);
	task(staged, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 1, 10);
	task(staged, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 4, 30);
	staged__sample(&staged->batch, PID, 11, &(uint64_t){1}, 1);
	expect(staged, 20, "fork:0 fork:1 frames:1 fork:2 ");
	task(staged, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 3, 3);
	expect(staged, 40, "fork:3 fork:4 ");
}

static void a_chain_ends_before_a_caller_that_is_not_code(void **state)
{
	const uint64_t frames[] = {1, STAGED_PAGE, STAGED_PAGE + 8, 2};
	struct staged *staged = *state;

	seed(staged, "Xa", 0);
	staged__sample(&staged->batch, PID, 10, frames, ARRAY_SIZE(frames));
	expect(staged, 20, "fork:0 frames:2 ");
}

static void a_repair_mends_missed_threads(void **state)
{
	struct staged *staged = *state;

	seed(staged, "ab", PID + 1);
	staged__loss(&staged->batch, PID, 10, 20);
	expect(staged, 25, "fork:0 fork:1 ");
	expect_pages(staged, PID, "?? ");
	offer(staged, found(first_life, " bc", PID + 2), 30, 40);
	task(staged, MESSAGE_FORK, FORK_SHARES_SPACE, PID + 3, 35);
	expect(staged, 39, "fork:3 ");
	expect_pages(staged, PID, "?? ");
	expect(staged, 40, "exit:1 fork:2 ");
	expect_pages(staged, PID, " bc");
	assert_false(rescan__is_pending(&staged->tracker));
}

static void a_repair_mends_a_missed_exec_a_reused_pid_and_an_exit(void **state)
{
	struct staged *staged = *state;

	seed(staged, "a", 0);
	staged__loss(&staged->batch, PID, 10, 11);
	expect(staged, 12, "fork:0 ");
	offer(staged, found((struct process_identity){1, 2, 2}, "b", 0), 13, 14);
	staged__loss(&staged->batch, PID, 20, 21);
	expect(staged, 22, "exec:0 ");
	offer(staged, found((struct process_identity){15, 2, 2}, "c", 0), 23, 24);
	expect(staged, 25, "exit:0 fork:0 ");
	expect_pages(staged, PID, "c");
	staged__loss(&staged->batch, 0, 30, 31);
	expect(staged, 32, "");
	offer(staged, (struct scan){0}, 33, 34);
	expect(staged, 35, "exit:0 ");
}

static void a_child_whose_exec_was_lost_no_longer_changes_its_parents_maps(void **state)
{
	const uint32_t child = PID + 1;
	struct staged *staged = *state;

	seed(staged, "aa", 0);
	staged__task(&staged->batch,
		     (struct task_message){{MESSAGE_FORK, FORK_SHARES_SPACE, 0, child, child, 5},
					   PID,
					   PID,
					   .born = 5});
	staged__range(&staged->batch, child, 6, 0, "b");
	expect(staged, 7, "fork:0 fork:1 ");
	expect_pages(staged, PID, "ba");
	staged__loss(&staged->batch, child, 10, 20);
	staged__range(&staged->batch, child, 25, 0, "c");
	expect(staged, 30, "");
	expect_pages(staged, PID, "??");
	expect_pages(staged, child, "c?");
}

static void a_child_that_inherits_its_maps_is_read_only_if_its_parent_is_uncertain(void **state)
{
	struct staged *staged = *state;
	const struct table *pending = &staged->tracker.rescans.pending;

	seed(staged, "ab", 0);
	for (uint32_t n = 1; n <= 2; n++)
		staged__task(&staged->batch,
			     (struct task_message){{MESSAGE_FORK, FORK_INHERITS_MAPS, 0, PID + n,
						    PID + n, 10ULL * n},
						   PID,
						   PID,
						   .born = 5});
	staged__loss(&staged->batch, PID, 14, 15);
	expect(staged, 30, "fork:0 fork:1 fork:2 ");
	expect_pages(staged, PID + 1, "ab");
	assert_null(table__get(pending, PID + 1));
	expect_pages(staged, PID + 2, "??");
	assert_non_null(table__get(pending, PID + 2));
}

static void a_child_in_its_parents_space_is_uncertain_until_the_parent_is_mended(void **state)
{
	struct staged *staged = *state;
	struct scan scan = {0};

	seed(staged, "a", 0);
	staged__loss(&staged->batch, PID + 1, 5, 6);
	expect(staged, 7, "fork:0 ");
	assert_int_equal(staged__scanned(&scan, PID + 1, (struct process_identity){5, 2, 2}, "b"),
			 0);
	scan.processes.items->ppid = PID;
	scan.processes.items->in_parents_space = true;
	offer(staged, scan, 10, 20);
	staged__loss(&staged->batch, PID, 11, 12);
	expect(staged, 25, "fork:1 ");
	expect_pages(staged, PID + 1, "?");
}

static void a_process_that_ends_while_it_is_read_is_not_brought_back(void **state)
{
	struct staged *staged = *state;

	staged__loss(&staged->batch, PID, 5, 6);
	expect(staged, 7, "");
	offer(staged, found(first_life, "a", 0), 10, 20);
	task(staged, MESSAGE_EXIT, EXIT_LAST, PID, 15);
	expect(staged, 25, "");
	assert_false(rescan__is_pending(&staged->tracker));
}

static struct range_message *range(struct staged *staged, uint64_t time, const char *files)
{
	struct buffer *stream = &staged->batch.streams[STREAM_CHANGES];
	size_t at = stream->size + sizeof(struct ring_record);

	staged__range(&staged->batch, PID, time, 0, files);
	return (void *)(stream->data + at);
}

static void a_space_that_is_shared_with_an_unknown_process_names_nothing(void **state)
{
	seed(*state, "a", 0);
	range(*state, 10, "bb")->owner = PID + 1;
	expect(*state, 20, "fork:0 ");
	expect_pages(*state, PID, "? ");
}

static void a_snapshot_that_a_newer_one_overtook_names_nothing(void **state)
{
	seed(*state, "aa", 0);
	range(*state, 20, "cc")->head.flags = RANGE_UNLOCKED;
	expect(*state, 30, "fork:0 ");
	range(*state, 10, "b")->head.flags = RANGE_UNLOCKED;
	expect(*state, 40, "");
	expect_pages(*state, PID, "?c");
}

static void a_loss_and_an_exec_cost_one_event_however_many_mappings_there_are(void **state)
{
	struct staged *staged = *state;
	const uint64_t *counts = staged->tracker.counts;

	seed(staged, "a b c d", 0);
	staged__loss(&staged->batch, PID, 5, 6);
	staged__loss(&staged->batch, PID, 7, 8);
	expect(staged, 9, "fork:0 ");
	expect_pages(staged, PID, "??????? ");
	assert_int_equal(counts[EVENT_MAP], 4 + 1);
	offer(staged, found(first_life, "a b c d", 0), 10, 20);
	expect(staged, 25, "");
	expect_pages(staged, PID, "a b c d ");
	assert_int_equal(counts[EVENT_UNMAP], 1);
	task(staged, MESSAGE_EXEC, 0, PID, 30);
	expect(staged, 35, "exec:0 ");
	assert_int_equal(counts[EVENT_UNMAP], 2);
}

/* quipper would drop the whole of a mapping that one record overlaps together with others. */
static void a_mapping_that_is_only_partly_uncertain_gets_a_mark_of_its_own(void **state)
{
	struct staged *staged = *state;
	struct range_message *unread;

	seed(staged, "", 0);
	range(staged, 10, "aab cdd");
	unread = range(staged, 20, "      ");
	unread->start = STAGED_PAGE;
	unread->head.flags = RANGE_UNREAD;
	expect(staged, 30, "fork:0 ");
	expect_pages(staged, PID, "a?????d");
	assert_int_equal(staged->tracker.counts[EVENT_MAP], 4 + 3);
}

/* A process that changes its maps at each tick, behind a ring that drops some of the changes. */
struct world {
	char truth[PAGES + 1], reading[PAGES + 1];
	uint64_t first_drop, reading_began;
	size_t read;
};

static void change_some_pages(struct world *world, struct staged *staged, uint64_t time, bool drop)
{
	size_t first = (size_t)rand() % PAGES, count = 1 + (size_t)rand() % (PAGES - first);
	char files[PAGES + 1] = "";

	memset(files, " abc"[rand() % 4], count);
	memcpy(world->truth + first, files, count);
	if (!drop)
		staged__range(&staged->batch, PID, time, first, files);
	else if (!world->first_drop)
		world->first_drop = time;
}

/* Like /proc, the reading is no snapshot: each page is read at a moment of its own. */
static void read_on(struct world *world, uint64_t time)
{
	if (!world->read)
		world->reading_began = time;
	world->reading[world->read] = world->truth[world->read];
	world->read++;
}

static void run_round(struct world *world, struct staged *staged, uint64_t *time, int drop_percent)
{
	bool reads = rescan__is_pending(&staged->tracker);

	world->read = world->first_drop = 0;
	for (size_t tick = 0; tick < PAGES; tick++) {
		read_on(world, ++*time);
		if (rand() % 3 == 0)
			change_some_pages(world, staged, ++*time, rand() % 100 < drop_percent);
	}
	if (reads)
		offer(staged, found(first_life, world->reading, 0), world->reading_began, ++*time);
	if (world->first_drop)
		staged__loss(&staged->batch, rand() % 4 ? PID : 0, world->first_drop, ++*time);
	assert_int_equal(staged__deliver(staged, ++*time), 0);
}

static void under_random_loss_a_page_is_right_or_not_named(void **state)
{
	struct world world = {.truth = "aaaabbbb    "};
	struct staged *staged = *state;
	size_t exact = 0, uncertain = 0;
	char held[PAGES + 1];
	uint64_t time = 0;

	srand(1);
	seed(staged, world.truth, 0);
	for (int round = 0; round < 5000; round++) {
		run_round(&world, staged, &time, 15);
		staged__pages(staged, PID, held, PAGES);
		if (!rescan__is_pending(&staged->tracker)) {
			assert_string_equal(held, world.truth);
			exact++;
			continue;
		}
		for (size_t page = 0; page < PAGES; page++)
			assert_true(held[page] == world.truth[page] || strchr("? ", held[page]));
		uncertain++;
	}
	assert_true(exact > 500 && uncertain > 500);
	run_round(&world, staged, &time, 0);
	expect_pages(staged, PID, world.truth);
}

#define STAGED_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED_TEST(a_thread_seen_by_the_scan_and_a_hook_is_announced_once),
		STAGED_TEST(a_thread_that_the_scan_came_too_late_for_is_announced),
		STAGED_TEST(an_exec_before_the_scan_does_not_end_the_threads_that_it_found),
		STAGED_TEST(the_leader_exits_last_whatever_order_the_hooks_tell),
		STAGED_TEST(the_end_of_a_pids_last_owner_does_not_end_the_one_in_the_seed),
		STAGED_TEST(messages_are_merged_by_time_and_held_to_the_horizon),
		STAGED_TEST(a_chain_ends_before_a_caller_that_is_not_code),
		STAGED_TEST(a_repair_mends_missed_threads),
		STAGED_TEST(a_repair_mends_a_missed_exec_a_reused_pid_and_an_exit),
		STAGED_TEST(a_snapshot_that_a_newer_one_overtook_names_nothing),
		STAGED_TEST(a_child_whose_exec_was_lost_no_longer_changes_its_parents_maps),
		STAGED_TEST(a_child_that_inherits_its_maps_is_read_only_if_its_parent_is_uncertain),
		STAGED_TEST(a_child_in_its_parents_space_is_uncertain_until_the_parent_is_mended),
		STAGED_TEST(a_space_that_is_shared_with_an_unknown_process_names_nothing),
		STAGED_TEST(a_process_that_ends_while_it_is_read_is_not_brought_back),
		STAGED_TEST(a_loss_and_an_exec_cost_one_event_however_many_mappings_there_are),
		STAGED_TEST(a_mapping_that_is_only_partly_uncertain_gets_a_mark_of_its_own),
		STAGED_TEST(under_random_loss_a_page_is_right_or_not_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
