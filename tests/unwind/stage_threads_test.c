/* The unwinding stage on several threads, fed with stored stacks. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/macros.h"
#include "elf/elf_file.h"
#include "model/model.h"
#include "support/unit.h"
#include "unwind/stored_stack.h"
#include "runtime/unwind_stage.h"

#define FIXTURE "tests/fixtures/stacks/x86_64"
#define PID 1
#define MAP_EVERY 7

struct stored_sample {
	struct stored_stack stored;
	struct stack_region region;
	struct stack_copy copy;
};

struct replay {
	struct sink end;
	struct model *model;
	struct event code; /* maps the program, which is linked at a fixed address */
	ARRAY(struct stored_sample) samples;
	struct binary_store *store;
	struct sink *stage;
	uint64_t ends[CHAIN_ENDS];
	uint64_t sent, received, fails_at; /* each event's time is its number */
};

static void read_stacks(struct replay *replay)
{
	gzFile file = gzopen(FIXTURE ".stacks.gz", "r");
	struct stored_sample sample = {0};

	while (gzread(file, &sample.stored, sizeof(sample.stored)) == sizeof(sample.stored)) {
		unsigned int size = (unsigned int)sample.stored.size;
		char *bytes = malloc(size);

		assert_int_equal(gzread(file, bytes, size), size);
		sample.region = (struct stack_region){sample.stored.address, size, bytes};
		assert_int_equal(array__push(&replay->samples, sample), 0);
	}
	gzclose(file);
	for (size_t i = 0; i < replay->samples.count; i++) {
		struct stored_sample *kept = &replay->samples.items[i];

		kept->copy = (struct stack_copy){&kept->region, 1, CHAIN_COPY_TOO_SHORT,
						 .initial_sp = kept->stored.initial_sp};
	}
}

static void map_program(struct replay *replay)
{
	char *path = realpath(FIXTURE ".program", NULL);
	struct elf_file file;
	GElf_Phdr code;

	assert_int_equal(elf_file__open(&file, open(path, O_RDONLY)), 0);
	assert_true(elf_file__next_segment(&file, PT_LOAD, PF_X, &(int){0}, &code));
	replay->code = (struct event){EVENT_MAP, 0, PID, PID, .map = {.prot = PROT_EXEC}};
	replay->code.map.start = code.p_vaddr;
	replay->code.map.end = code.p_vaddr + code.p_memsz;
	replay->code.map.offset = code.p_offset;
	replay->code.map.image = image__new(
		&(struct image_info){.name = path, .kind = IMAGE_FILE, .build_id = file.id});
	assert_int_equal(model__apply(replay->model, &replay->code), 0);
	elf_file__close(&file);
	free(path);
}

static const struct stored_sample *sample_of(const struct replay *replay, uint64_t number)
{
	return &replay->samples.items[number % MAX(replay->samples.count, 1)];
}

static int check(struct sink *sink, const struct event *event, struct error *err)
{
	struct replay *replay = CONTAINER_OF(sink, struct replay, end);
	const struct stored_stack *truth = &sample_of(replay, event->time)->stored;
	const struct sample_event *sample = &event->sample;

	assert_int_equal(event->time, ++replay->received);
	assert_int_equal(event->type, event->time % MAP_EVERY ? EVENT_SAMPLE : EVENT_MAP);
	if (event->type == EVENT_SAMPLE) {
		assert_null(sample->raw);
		assert_int_equal(sample->chain_end == CHAIN_WHOLE,
				 sample->depth == truth->depth + 1);
		for (uint32_t i = 1; i < sample->depth; i++)
			assert_in_range(sample->frames[i].address, truth->callers[i - 1] - 1,
					truth->callers[i - 1] + 1);
	}
	return event->time == replay->fails_at ? -EIO : 0;
}

/* The maps change while the threads work, as in a live run. */
static int send_events(struct replay *replay, size_t count)
{
	int ret = 0;

	while (count-- && !ret) {
		const struct stored_sample *stored = sample_of(replay, ++replay->sent);
		const struct raw_sample raw = {.regs_abi = PERF_SAMPLE_REGS_ABI_64,
					       .regs_mask = stored->stored.regs_mask,
					       .regs = stored->stored.regs,
					       .stack_copy = &stored->copy};
		struct event event = replay->code;

		if (replay->sent % MAP_EVERY) {
			event.type = EVENT_SAMPLE;
			event.sample = (struct sample_event){
				.maps = model__maps(replay->model, PID, MODEL_NOW),
				.comm = "stacks",
				.raw = &raw};
		} else {
			event.map.start = (1ULL << 40) + replay->sent % 101 * 4096;
			event.map.end = event.map.start + 4096;
			assert_int_equal(model__apply(replay->model, &event), 0);
		}
		event.time = replay->sent;
		ret = sink__write(replay->stage, &event, NULL);
	}
	return ret;
}

static int send_batch(struct replay *replay, size_t count)
{
	return send_events(replay, count) ?: sink__end_batch(replay->stage, NULL);
}

/* After a first batch that is large enough for the next to be shared. */
static int set_up(void **state)
{
	static const struct sink_ops ops = {.write = check};
	struct replay *replay = *state = calloc(1, sizeof(*replay));

	replay->end.ops = &ops;
	replay->model = model__new(MODEL_PRESENT);
	replay->store = binary_store__new(&(struct lookup_config){.cache_dir = "none"}, NULL, NULL);
	replay->stage = unwind_stage__new(
		&(struct unwind_stage_config){"x86_64", 16, 4, replay->store, .ends = replay->ends},
		&replay->end);
	read_stacks(replay);
	map_program(replay);
	return send_batch(replay, 1000);
}

static int tear_down(void **state)
{
	struct replay *replay = *state;

	sink__free(replay->stage);
	binary_store__free(replay->store);
	model__free(replay->model);
	image__put(replay->code.map.image);
	for (size_t i = 0; i < replay->samples.count; i++)
		free((void *)replay->samples.items[i].region.bytes);
	free(replay->samples.items);
	free(replay);
	return 0;
}

/* Every other batch has to read the table again, and one is larger than the stage can hold. */
static void events_keep_their_order_and_get_their_own_chains(void **state)
{
	static const size_t sizes[] = {1000, 1024, 1025, 10000, 4096, 4097, 1, 1000, 1000};
	struct replay *replay = *state;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (i % 2)
			binary_store__unload(replay->store);
		assert_int_equal(send_batch(replay, sizes[i]), 0);
		assert_int_equal(replay->received, replay->sent);
	}
	/* One stored stack cannot be unwound. */
	assert_true(replay->ends[CHAIN_WHOLE] >= replay->sent - replay->sent / MAP_EVERY -
							 replay->sent / replay->samples.count - 1);
}

static void a_failure_further_on_ends_the_batch(void **state)
{
	struct replay *replay = *state;

	replay->fails_at = replay->sent + 500;
	assert_int_equal(send_batch(replay, 1000), -EIO);
	assert_int_equal(replay->received, replay->fails_at);
}

static void it_can_be_freed_while_its_threads_work(void **state)
{
	struct replay *replay = *state;
	uint64_t received = replay->received;

	assert_int_equal(send_events(replay, 3000), 0);
	assert_true(replay->received <= received + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(events_keep_their_order_and_get_their_own_chains,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_failure_further_on_ends_the_batch, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(it_can_be_freed_while_its_threads_work, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
