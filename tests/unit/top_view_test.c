/* How much the screen of top adds up for each update. */
#include <stdlib.h>

#include "base/clock.h"
#include "support/unit.h"
#include "top/top_view.h"

#define STACKS 1000

static uint32_t frame(struct profile *profile, enum profile_key key, uint32_t id)
{
	return (uint32_t)profile__frame(
		profile, &(struct frame){id % 2 ? "odd" : "even", .file = "",
					 .kind = key ? FRAME_ROOT : FRAME_USER, .key = key});
}

/* A second of stacks that all differ. */
static struct profile *interval_of(uint32_t depth)
{
	struct profile *profile = calloc(1, sizeof(*profile));
	uint32_t frames[1024], functions[2];

	assert_non_null(profile);
	profile->duration = NS_PER_SEC;
	profile__event(profile, "cpu-clock", KIND_CLOCK);
	frames[0] = frame(profile, KEY_THREAD, 0);
	functions[0] = frame(profile, KEY_NONE, 0);
	functions[1] = frame(profile, KEY_NONE, 1);
	for (uint32_t i = 0; i < STACKS; i++) {
		for (uint32_t level = 1; level < depth; level++)
			frames[level] = functions[i >> level % 10 & 1];
		assert_int_equal(
			profile__add(profile, 0, frames, depth, (struct counts){1, .period = 1}),
			0);
	}
	return profile;
}

static uint64_t seconds_shown(uint32_t depth)
{
	struct top_view view = {.pages[0].key = KEY_SYMBOL, .window = TOP_WINDOW_DEFAULT};
	uint64_t seconds;

	for (int i = 0; i <= TOP_WINDOW_DEFAULT; i++)
		top_view__add(&view, interval_of(depth));
	assert_int_equal(top_view__update(&view), 0);
	seconds = view.profile.duration / NS_PER_SEC;
	assert_int_equal(view.sum.samples, seconds * STACKS);
	top_view__release(&view);
	return seconds;
}

static void deep_stacks_shorten_the_window_by_whole_intervals(void **state)
{
	assert_int_equal(seconds_shown(50), TOP_WINDOW_DEFAULT);
	assert_int_equal(seconds_shown(900), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(deep_stacks_shorten_the_window_by_whole_intervals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
