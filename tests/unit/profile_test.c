/* A profile that is read, reset and merged between samples, with a model that frees its past. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/model.h"
#include "profile/profile_sink.h"
#include "profile/rows.h"
#include "support/unit.h"

#define PID 7
#define ADDRESS 0x1000

struct live_run {
	struct model *model;
	struct symbolizer *symbolizer;
	struct profile profile;
	struct sink *sink;
};

static int start(void **state)
{
	struct live_run *run = *state = calloc(1, sizeof(*run));

	assert_non_null(run);
	run->model = model__new(MODEL_PRESENT);
	run->symbolizer = symbolizer__new(&(struct lookup_config){.cache_dir = "/dev/null"});
	assert_int_equal(profile__event(&run->profile, "cpu-clock", KIND_CLOCK), 0);
	run->sink = profile_sink__new(
		&(struct profile_feed){.profile = &run->profile, .symbolizer = run->symbolizer});
	return !run->model || !run->symbolizer || !run->sink;
}

static int stop(void **state)
{
	struct live_run *run = *state;

	sink__free(run->sink);
	profile__release(&run->profile);
	symbolizer__free(run->symbolizer);
	model__free(run->model);
	free(run);
	return 0;
}

/* Puts a file that does not exist at the one address, in place of the last. */
static void load(struct live_run *run, const char *path)
{
	struct image *image = image__new(&(struct image_info){.name = path});
	struct event event = {EVENT_MAP, 0, PID, PID,
			      .map = {ADDRESS, ADDRESS + 1, .prot = PROT_EXEC, .image = image}};

	assert_int_equal(model__apply(run->model, &event), 0);
	assert_int_equal(sink__write(run->sink, &event, NULL), 0);
	image__put(image);
}

static void sample(struct live_run *run, const char *comm)
{
	struct event event = {EVENT_SAMPLE, 0, PID, PID,
			      .sample = {.ip = ADDRESS,
					 .period = 1,
					 .comm = comm,
					 .maps = model__maps(run->model, PID, MODEL_NOW)}};

	assert_int_equal(sink__write(run->sink, &event, NULL), 0);
}

static void assert_rows(struct profile *profile, enum profile_key key, const char *expected)
{
	struct buffer text = {0};
	struct rows rows;

	assert_int_equal(profile__prepare(profile, WEIGHT_AUTO), 0);
	assert_int_equal(
		rows__by_key(&rows, profile, SHOWN_EVENTS, &(struct profile_view){.keys = {key}}),
		0);
	for (const struct row *row = rows.items; row < rows.items + rows.count; row++)
		buffer__printf(&text, "%s=%d ",
			       key == KEY_BINARY ? row->frame->file : row->frame->name,
			       (int)row->self.weight);
	assert_string_equal(buffer__string(&text), expected);
	buffer__release(&text);
	free(rows.items);
}

static void it_goes_on_after_being_read(void **state)
{
	struct live_run *run = *state;

	load(run, "/none/z");
	sample(run, "z");
	load(run, "/none/a");
	sample(run, "a");
	assert_rows(&run->profile, KEY_BINARY, "/none/a=1 /none/z=1 ");
	sample(run, "a");
	assert_rows(&run->profile, KEY_BINARY, "/none/a=2 /none/z=1 ");
	assert_rows(&run->profile, KEY_THREAD, "a=2 z=1 ");
	assert_int_equal(run->profile.stacks.count, 2);
}

static void a_reset_leaves_nothing_and_a_merge_keeps_all(void **state)
{
	struct live_run *run = *state;
	struct profile sum = {0};
	char path[32], expected[32];

	for (int i = 0; i < 9; i++) {
		snprintf(path, sizeof(path), "/none/%d", i / 3);
		snprintf(expected, sizeof(expected), "/none/%d=1 ", i / 3);
		if (i % 3 == 0)
			load(run, path);
		sample(run, "t");
		assert_int_equal(profile__merge(&sum, &run->profile, NULL), 0);
		assert_rows(&run->profile, KEY_BINARY, expected);
		assert_int_equal(run->profile.frames.count, 2);
		profile__reset(&run->profile);
	}
	assert_rows(&sum, KEY_BINARY, "/none/0=3 /none/1=3 /none/2=3 ");
	assert_int_equal(sum.samples, 9);
	profile__release(&sum);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(it_goes_on_after_being_read, start, stop),
		cmocka_unit_test_setup_teardown(a_reset_leaves_nothing_and_a_merge_keeps_all, start,
						stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
