/* The store of binaries in a live run: how it finds their files, and what it keeps of them. */
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/macros.h"
#include "binary/store.h"
#include "support/stage.h"
#include "symbols/symbolizer.h"

#define PART_BYTES 1000

extern const char __executable_start[];

static atomic_uint loads, frees;
static sem_t *hold_up;

/* The part is the file's size. */
static int load_size(const struct binary *binary, const struct build_files *files, void **data,
		     size_t *bytes)
{
	if (hold_up)
		sem_wait(hold_up);
	*data = (void *)(uintptr_t)files->main.size;
	*bytes = PART_BYTES;
	loads++;
	return 0;
}

static void count_free(void *data)
{
	frees++;
}

static uintptr_t size_of(struct stage *stage, const struct mapping *mapping)
{
	static const struct part_loader loader = {PART_UNWIND, .load = load_size, count_free};
	struct binary_address at;

	assert_int_equal(binary_store__locate(stage->collector->state.store, &loader, getpid(), 0,
					      mapping, mapping->start, &at),
			 0);
	return (uintptr_t)at.part;
}

static struct mapping map_new(struct stage *stage, const char *name, unsigned int build,
			      size_t size)
{
	stage__write(name, build, size);
	return stage__identify(stage, getpid(), stage__map(stage, name, AS_LIVE));
}

static void a_deleted_program_is_named_through_its_process_without_a_cache(void **state)
{
	struct stage *stage = *state;
	int from = open("/proc/self/exe", O_RDONLY), to = creat("copy", 0700);
	struct symbolizer *symbolizer = symbolizer__new_on(stage->collector->state.store);
	struct mapping mapping;
	struct location location;

	while (sendfile(to, from, NULL, 1 << 30) > 0)
		;
	close(from);
	close(to);
	mapping = stage__identify(stage, getpid(), stage__map(stage, "copy", AS_LIVE));
	from = open("copy", O_RDONLY); /* map_files needs privilege */
	unlink("copy");
	assert_int_equal(symbolizer__resolve(symbolizer, getpid(), 0, &mapping,
					     mapping.start + (uintptr_t)size_of -
						     (uintptr_t)__executable_start,
					     &location),
			 0);
	assert_int_equal(location.unknown, UNKNOWN_NONE);
	assert_string_equal(symbol__raw_name(location.symbol), "size_of");
	symbolizer__free(symbolizer);
	close(from);
}

static void the_least_recently_used_parts_go_past_the_limit(void **state)
{
	struct stage *stage = *state;
	struct mapping mappings[3];

	stage->config.memory_limit = 2 * PART_BYTES;
	stage__restart(stage);
	loads = frees = 0;
	for (unsigned int i = 0; i < ARRAY_SIZE(mappings); i++) {
		mappings[i] = map_new(stage, (char[]){(char)('a' + i), 0}, i + 1, STAGE_FILE_SIZE);
		assert_int_equal(size_of(stage, &mappings[i]), STAGE_FILE_SIZE);
		size_of(stage, &mappings[0]);
		collector__end_batch(stage->collector);
	}
	assert_int_equal(frees, 1);
	size_of(stage, &mappings[0]);
	size_of(stage, &mappings[2]);
	assert_int_equal(loads, 3);
	assert_int_equal(size_of(stage, &mappings[1]), STAGE_FILE_SIZE);
	assert_int_equal(loads, 4);
}

static void a_thousand_binaries_that_come_and_go_do_not_pile_up(void **state)
{
	struct stage *stage = *state;
	char name[16];

	loads = frees = 0;
	for (unsigned int build = 1; build <= 1000; build++) {
		struct mapping mapping;

		snprintf(name, sizeof(name), "%u", build);
		stage__write(name, build, 8192);
		mapping = stage__identify(stage, getpid(), stage__map(stage, name, AS_LIVE));
		assert_int_equal(size_of(stage, &mapping), 8192);
		stage__unmap(&mapping);
		unlink(name);
		collector__end_batch(stage->collector);
		assert_in_range(loads - frees, 0, 300);
	}
}

static void a_file_without_an_id_is_read_again_once_it_is_rewritten(void **state)
{
	struct stage *stage = *state;
	struct mapping mapping = map_new(stage, "app", 0, STAGE_FILE_SIZE), later;

	assert_int_equal(size_of(stage, &mapping), STAGE_FILE_SIZE);
	stage__tick();
	later = map_new(stage, "app", 0, 2 * STAGE_FILE_SIZE);
	assert_int_equal(size_of(stage, &later), 2 * STAGE_FILE_SIZE);
	assert_int_equal(size_of(stage, &mapping), STAGE_FILE_SIZE);
}

static bool is_held_up(void *context)
{
	return hold_up;
}

static void a_slow_part_is_waited_for_once_and_used_when_it_comes(void **state)
{
	struct stage *stage = *state;
	struct mapping mapping;
	static sem_t resume;

	stage->config.stop_waiting = is_held_up;
	stage__restart(stage);
	mapping = map_new(stage, "app", 1, STAGE_FILE_SIZE);
	sem_init(&resume, 0, 0);
	hold_up = &resume;
	loads = 0;
	assert_int_equal(size_of(stage, &mapping), 0);
	assert_int_equal(size_of(stage, &mapping), 0);
	sem_post(&resume);
	while (!size_of(stage, &mapping))
		usleep(1000);
	assert_int_equal(loads, 1);
	hold_up = NULL;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(a_deleted_program_is_named_through_its_process_without_a_cache),
		STAGED(the_least_recently_used_parts_go_past_the_limit),
		STAGED(a_thousand_binaries_that_come_and_go_do_not_pile_up),
		STAGED(a_file_without_an_id_is_read_again_once_it_is_rewritten),
		STAGED(a_slow_part_is_waited_for_once_and_used_when_it_comes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
