/* The pool: jobs that hang, many threads at one store, and many tracers at one cache. */
#include <glob.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "binary/file_job.h"
#include "binary/store.h"
#include "support/stage.h"

#define LONG_NS (60 * NS_PER_SEC)

struct control {
	sem_t entered, opened, released;
	atomic_uint runs, frees;
};

struct gated_job {
	struct job job;
	struct control *control;
	bool hangs;
};

static bool run(struct job *job)
{
	struct gated_job *self = CONTAINER_OF(job, struct gated_job, job);

	self->control->runs++;
	if (self->hangs) {
		sem_post(&self->control->entered);
		sem_wait(&self->control->opened);
	}
	return false;
}

static void free_job(struct job *job)
{
	struct gated_job *self = CONTAINER_OF(job, struct gated_job, job);

	self->control->frees++;
	free(self);
}

static void release(void *control)
{
	sem_post(&((struct control *)control)->released);
}

static bool stop_at_third_call(void *calls)
{
	return ++*(unsigned int *)calls == 3;
}

static struct job *submit(struct pool *pool, struct control *control, uint32_t device, bool hangs)
{
	struct gated_job *self = malloc(sizeof(*self));

	if (!self)
		abort();
	*self = (struct gated_job){
		{.run = run, .free = free_job, .lane = lane__of(LANE_READ, 0, device)},
		control,
		hangs};
	pool__submit(pool, &self->job);
	return &self->job;
}

static void a_hung_device_holds_up_neither_the_others_nor_the_end(void **state)
{
	static struct control control;
	struct pool *pool = pool__new(25, 0);
	struct wait_budget budget = {.most = NS_PER_MS};
	struct job *hung[100], *other;
	unsigned int calls = 0;

	pool__on_release(pool, release, &control);
	sem_init(&control.entered, 0, 0);
	sem_init(&control.opened, 0, 0);
	sem_init(&control.released, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(hung); i++)
		hung[i] = submit(pool, &control, 1, true);
	sem_wait(&control.entered);
	sem_wait(&control.entered);
	other = submit(pool, &control, 2, false);
	assert_true(pool__wait(pool, other, LONG_NS));
	pool__drop(pool, other);
	pool__stop_waiting_when(pool, stop_at_third_call, &calls);
	assert_false(pool__wait_within(pool, hung[0], &(struct wait_budget){.most = LONG_NS}));
	assert_int_equal(calls, 3);
	for (size_t i = 0; i < ARRAY_SIZE(hung); i++) {
		assert_false(pool__wait_within(pool, hung[i], &budget));
		pool__drop(pool, hung[i]);
	}
	pool__free(pool);

	assert_int_equal(sem_trywait(&control.released), -1);
	sem_post(&control.opened);
	sem_post(&control.opened);
	sem_wait(&control.released);
	assert_int_equal(control.runs, 3);
	assert_int_equal(control.frees, ARRAY_SIZE(hung) + 1);
}

static void tracers_that_share_a_cache_keep_it_whole_and_under_its_cap(void **state)
{
	enum {
		TRACERS = 3,
		BUILDS = 60,
		ROOM = 10
	};
	struct stage *stage = *state;
	struct collector *tracers[TRACERS];
	size_t kept = 0;
	char name[16];
	glob_t copies;

	stage->config.cache_limit = ROOM * STAGE_FILE_SIZE;
	for (size_t i = 0; i < TRACERS; i++)
		tracers[i] = collector__new(&stage->config, NULL);
	for (unsigned int build = 1; build <= BUILDS; build++) {
		struct mapping source;

		snprintf(name, sizeof(name), "%u", build);
		stage__write(name, build, STAGE_FILE_SIZE);
		source = stage__map(stage, name, AS_LIVE);
		for (size_t i = 0; i < TRACERS; i++)
			assert_int_equal(collector__prefetch(tracers[i], getpid(), &source), 0);
		for (size_t i = 0; i < TRACERS; i++) {
			struct mapping mapping = source;

			assert_int_equal(
				collector__identify(tracers[i], getpid(), NULL, &mapping, 1), 0);
			assert_int_equal(collector__hit(tracers[i], getpid(), &mapping), 1);
			collector__end_batch(tracers[i]);
		}
	}
	for (size_t i = 0; i < TRACERS; i++) {
		collector__finish(tracers[i], UINT64_MAX, &stage->stats);
		collector__free(tracers[i]);
		assert_int_equal(stage->stats.not_copied, 0);
	}
	for (unsigned int build = 1; build <= BUILDS; build++)
		kept += stage__has_copy(stage, build);
	assert_int_equal(kept, ROOM);
	assert_int_equal(
		glob("home/cache/{tmp/*/*/*/elf,.synthtrace/new-*}", GLOB_BRACE, NULL, &copies), 0);
	assert_int_equal(copies.gl_pathc, ROOM);
	globfree(&copies);
}

#define SHARED_BUILDS 8

struct shared_store {
	struct binary_store *store;
	struct mapping mappings[SHARED_BUILDS];
};

static atomic_uint loads;

static int load_id(const struct binary *binary, const struct build_files *files, void **data,
		   size_t *bytes)
{
	loads++;
	*data = malloc(sizeof(files->main.id));
	memcpy(*data, &files->main.id, sizeof(files->main.id));
	return 0;
}

static int look_up(void *context, size_t item, unsigned int worker)
{
	static const struct part_loader loader = {PART_UNWIND, .load = load_id, free};
	const struct shared_store *shared = context;
	const struct mapping *mapping = &shared->mappings[item / 4 % SHARED_BUILDS];
	struct binary_address at;
	int ret = binary_store__locate(shared->store, &loader, getpid(), 0, mapping, mapping->start,
				       &at);

	return ret ?: !at.part || !build_id__equal(at.part, &mapping->image->info.build_id);
}

static void threads_at_one_store_read_each_part_once(void **state)
{
	struct stage *stage = *state;
	struct binary_store *reader =
		binary_store__new(&(struct lookup_config){.cache_dir = "none"}, NULL, NULL);
	struct binary_store *stores[] = {reader, stage->collector->state.store};
	struct pool *pool = pool__new(4, 0);
	struct shared_store shared;

	for (unsigned int i = 0; i < SHARED_BUILDS; i++)
		shared.mappings[i] =
			stage__run(stage, (char[]){(char)('a' + i), 0}, i + 1, STAGE_FILE_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(stores); i++) {
		shared.store = stores[i];
		loads = 0;
		assert_int_equal(pool__for(pool, 0, 10000, look_up, &shared), 0);
		assert_int_equal(loads, SHARED_BUILDS);
	}
	pool__free(pool);
	binary_store__free(reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(a_hung_device_holds_up_neither_the_others_nor_the_end),
		STAGED(threads_at_one_store_read_each_part_once),
		STAGED(tracers_that_share_a_cache_keep_it_whole_and_under_its_cap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
