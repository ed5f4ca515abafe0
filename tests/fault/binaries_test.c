/* The Nth allocation fails, in whichever thread: an error or "unknown", never a wrong build. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/kernel_code/kernel_events.h"
#include "procfs/kernel.h"
#include "support/stage.h"
#include "elf/build_id.h"

static atomic_long countdown;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *old, size_t size);

void *__wrap_malloc(size_t size)
{
	return --countdown ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
	return --countdown ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *old, size_t size)
{
	return --countdown ? __real_realloc(old, size) : NULL;
}

static int ignore(void *context, const struct event *event)
{
	return 0;
}

static int record(struct stage *stage, struct mapping mappings[static 2], unsigned int build)
{
	const struct build_id wanted = stage__id(build), *found;
	struct collector *collector = collector__new(&stage->config, NULL);
	int ret = collector ? collector__identify(collector, getpid(), NULL, mappings, 2) : -ENOMEM;

	if (!ret) {
		found = &mappings[1].image->info.build_id;
		assert_true(build_id__equal(found, &wanted) || build_id__is_unreached(found));
	}
	for (size_t i = 0; i < 2 && ret >= 0; i++)
		ret = collector__hit(collector, getpid(), &mappings[i]);
	if (collector) {
		collector__end_batch(collector);
		collector__finish(collector, UINT64_MAX, &stage->stats);
	}
	collector__free(collector);
	return ret < 0 ? ret : 0;
}

static void identifying_and_copying_survive_each_failure(void **state)
{
	const struct image_info anon = {.name = IMAGE_NAME_ANON, .kind = IMAGE_ANON};
	struct stage *stage = *state;
	size_t descriptors = stage__count_descriptors();
	unsigned int nth = 0;
	bool failed = true;

	stage->config.cache_limit = 2 * STAGE_FILE_SIZE;
	while (failed) {
		struct mapping mappings[2] = {{.start = 4096, .end = 8192, .prot = PROT_EXEC}};
		int ret;

		stage__write("program", ++nth, STAGE_FILE_SIZE);
		mappings[0].image = image_set__intern(&stage->sources, &anon);
		mappings[1] = stage__map(stage, "program", AS_LIVE);
		countdown = nth;
		ret = record(stage, mappings, nth);
		failed = atomic_exchange(&countdown, 0) <= 0;
		assert_true(!ret || (failed && ret == -ENOMEM));
		assert_true(ret || stage__has_copy(stage, nth) || stage->stats.not_copied ||
			    stage->stats.unreachable);
		assert_int_equal(stage__count_descriptors(), descriptors);
	}
	assert_true(nth > 20 && stage__has_copy(stage, nth));
}

static void kernel_code_survives_each_failure(void **state)
{
	bool failed = true;

	for (long nth = 1; failed; nth++) {
		struct kernel_events *kernel;
		int ret;

		countdown = nth;
		kernel = kernel_events__new();
		ret = kernel ? procfs__kernel_maps(ignore, NULL, NULL) : -ENOMEM;
		ret = ret ?: kernel_events__poll(kernel);
		ret = ret ?: kernel_events__deliver(kernel, UINT64_MAX, ignore, NULL);
		kernel_events__free(kernel);
		failed = atomic_exchange(&countdown, 0) <= 0;
		assert_true(!ret || (failed && ret == -ENOMEM));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(identifying_and_copying_survive_each_failure),
		STAGED(kernel_code_survives_each_failure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
