/* The lives of processes and threads in the model. */
#include <malloc.h>
#include <stdio.h>

#include "model/event_copy.h"
#include "model/model.h"
#include "support/unit.h"

#define ADDRESS 0x1000

static void apply(struct model *model, struct event event)
{
	assert_int_equal(model__apply(model, &event), 0);
}

static void spawn(struct model *model, uint64_t time, uint32_t pid, uint32_t tid, uint32_t parent)
{
	apply(model,
	      (struct event){EVENT_FORK, 0, pid, tid, time, .task = {parent, .ptid = parent}});
}

static void name(struct model *model, uint64_t time, uint32_t pid, uint32_t tid, const char *text,
		 bool exec)
{
	apply(model, (struct event){EVENT_COMM, 0, pid, tid, time, .comm = {text, exec}});
}

static void leave(struct model *model, uint64_t time, uint32_t pid, uint32_t tid)
{
	apply(model, (struct event){.type = EVENT_EXIT, .pid = pid, .tid = tid, .time = time});
}

static void map(struct model *model, uint64_t time, uint32_t pid, uint32_t tid, const char *path)
{
	struct mapping mapping = {ADDRESS, ADDRESS + 1, .prot = PROT_EXEC};

	mapping.image = image__new(&(struct image_info){.name = path});
	apply(model, (struct event){EVENT_MAP, 0, pid, tid, time, .map = mapping});
	image__put(mapping.image);
}

static const char *mapped(const struct model *model, uint32_t pid, uint64_t time)
{
	const struct mapping *mapping = model__lookup(model, pid, time, ADDRESS);

	return mapping ? mapping->image->name : "";
}

static size_t count_threads(const struct model *model, uint32_t pid)
{
	const struct process *process = model__process(model, pid, MODEL_NOW);
	size_t count = 0;

	for (const struct thread *thread = NULL; (thread = process__next_thread(process, thread));)
		count++;
	return count;
}

static void names_are_inherited_and_kept_by_time(void **state)
{
	struct model *model = model__new(MODEL_HISTORY);

	name(model, 0, 1, 1, "parent", false);
	spawn(model, 10, 1, 2, 1);
	name(model, 20, 1, 2, "a name that is too long", false);
	assert_null(model__thread(model, 2, 9));
	assert_string_equal(thread__comm(model__thread(model, 2, 19), 19), "parent");
	assert_string_equal(thread__comm(model__thread(model, 2, 20), 20), "a name that is ");
	assert_string_equal(thread__comm(model__thread(model, 1, 20), 20), "parent");
	model__free(model);
}

static void each_owner_of_an_id_is_found_by_time(void **state)
{
	struct model *model = model__new(MODEL_HISTORY);
	char path[32];

	for (uint64_t i = 1; i <= 1000; i++) {
		snprintf(path, sizeof(path), "/%d", (int)i);
		spawn(model, 10 * i, 5, 5, 1);
		map(model, 10 * i + 1, 5, 5, path);
		if (i % 2)
			leave(model, 10 * i + 2, 5, 5);
	}
	for (uint64_t i = 1; i < 1000; i++) {
		struct lifetime life = process__lifetime(model__process(model, 5, 10 * i + 9));

		snprintf(path, sizeof(path), "/%d", (int)i);
		assert_string_equal(mapped(model, 5, 10 * i), "");
		assert_string_equal(mapped(model, 5, 10 * i + 9), path);
		assert_int_equal(life.start, 10 * i);
		assert_int_equal(life.end, 10 * i + (i % 2 ? 2 : 10));
	}
	model__free(model);
}

static void a_pid_that_acts_after_its_exit_has_a_new_owner(void **state)
{
	struct model *model = model__new(MODEL_HISTORY);

	map(model, 1, 5, 5, "/old");
	leave(model, 2, 5, 5);
	name(model, 3, 5, 5, "new", false);
	assert_string_equal(mapped(model, 5, 2), "/old");
	assert_string_equal(mapped(model, 5, 3), "");
	model__free(model);
}

static void a_thread_that_execs_takes_the_leader_s_place(void **state)
{
	struct model *model = model__new(MODEL_HISTORY);
	const struct process *process;

	map(model, 0, 5, 5, "/old");
	spawn(model, 1, 5, 6, 5);
	leave(model, 2, 5, 5);
	name(model, 3, 5, 5, "new", true);
	map(model, 3, 5, 5, "/new");
	leave(model, 4, 5, 5);
	process = model__process(model, 5, MODEL_NOW);
	assert_int_equal(model__process_count(model), 1);
	assert_int_equal(process__lifetime(process).end, 4);
	assert_int_equal(thread__lifetime(model__thread(model, 6, MODEL_NOW)).end, 3);
	assert_int_equal(process__generation_at(process, 2), 0);
	assert_int_equal(process__generation_at(process, 3), 1);
	assert_string_equal(process__generation(process, 0)->program->name, "/old");
	assert_string_equal(process__generation(process, 1)->program->name, "/new");
	model__free(model);
}

static void the_present_holds_only_the_living(void **state)
{
	struct model *model = model__new(MODEL_PRESENT);

	for (uint32_t tid = 5; tid < 9; tid++)
		spawn(model, tid, 5, tid, 1);
	leave(model, 10, 5, 7);
	assert_int_equal(count_threads(model, 5), 3);
	assert_null(model__thread(model, 7, 0));
	spawn(model, 11, 8, 8, 5);
	assert_int_equal(count_threads(model, 5), 2);
	name(model, 12, 5, 5, "new", true);
	assert_int_equal(count_threads(model, 5), 1);
	leave(model, 13, 5, 5);
	leave(model, 14, 5, 6);
	assert_null(model__process(model, 5, 0));
	assert_int_equal(process__pid(model__next_process(model, NULL)), 8);
	assert_null(model__next_process(model, model__next_process(model, NULL)));
	model__free(model);
}

/* Under a sanitizer, glibc's allocator is not the one in use. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_in_use(void)
{
	return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
						       : mallinfo2().uordblks;
}

static void the_present_s_heap_does_not_follow_what_has_lived(void **state)
{
	struct model *model = model__new(MODEL_PRESENT);
	size_t early = 0;

	map(model, 0, 1, 1, "/parent");
	for (uint32_t pid = 2; pid < 200000; pid += 2) {
		spawn(model, pid, pid, pid, 1);
		spawn(model, pid, pid, pid + 1, pid);
		name(model, pid, pid, pid, "child", true);
		map(model, pid, pid, pid, "/child");
		map(model, pid, 1, 1, "/parent");
		leave(model, pid, pid, pid);
		if (pid == 2000)
			early = heap_in_use();
	}
	assert_in_range(heap_in_use(), 1, early + 4096);
	model__free(model);
}

static void a_generation_outlasts_its_process_in_an_event(void **state)
{
	struct model *model = model__new(MODEL_PRESENT);
	struct event sample = {EVENT_SAMPLE, .pid = 7, 7, .time = 15}, *held;

	apply(model, (struct event){EVENT_FORK, .pid = 7, 7, 10, .task.ppid = 1});
	model__describe_sample(model, &sample);
	held = event__copy(&sample);
	assert_int_equal(held->generation->until, STILL_RUNNING);
	apply(model, (struct event){EVENT_COMM, .pid = 7, 7, 20, .comm = {"next", true}});
	model__describe_sample(model, &sample);
	assert_int_equal(sample.generation->since, 20);
	apply(model, (struct event){EVENT_EXIT, .pid = 7, 7, .time = 30});
	assert_int_equal(held->generation->pid, 7);
	assert_int_equal(held->generation->since, 10);
	assert_int_equal(held->generation->until, 20);
	event__release(held);
	model__free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_generation_outlasts_its_process_in_an_event),
		cmocka_unit_test(names_are_inherited_and_kept_by_time),
		cmocka_unit_test(each_owner_of_an_id_is_found_by_time),
		cmocka_unit_test(a_pid_that_acts_after_its_exit_has_a_new_owner),
		cmocka_unit_test(a_thread_that_execs_takes_the_leader_s_place),
		cmocka_unit_test(the_present_holds_only_the_living),
		cmocka_unit_test(the_present_s_heap_does_not_follow_what_has_lived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
