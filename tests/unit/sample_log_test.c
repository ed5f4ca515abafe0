/* The log of a profile's samples stays within its limit, and loses none of them. */
#include "profile/sample_log.h"

#include <stdlib.h>

#include "support/unit.h"

#define STACKS 3
#define SAMPLES (2 * SAMPLE_LOG_MAX + 5000)

static struct log_entry nth_sample(uint32_t number)
{
	return (struct log_entry){1000000 + number / STACKS, .period = number % 7,
				  .stack = number % STACKS, .samples = 1};
}

static void beyond_its_limit_steps_get_longer_and_no_sample_is_lost(void **state)
{
	static const int same[STACKS] = {0, 1, 2};
	struct sample_log whole = {0}, parts[2] = {0};
	uint64_t samples = 0, periods = 0;

	for (uint32_t i = 0; i < SAMPLES; i++) {
		periods += nth_sample(i).period;
		if (sample_log__add(&whole, nth_sample(i)) ||
		    sample_log__add(&parts[i % 5 == 0], nth_sample(i)))
			fail();
	}
	assert_true(whole.entries.count <= 2UL * SAMPLE_LOG_MAX);
	assert_int_equal(sample_log__merge(&parts[0], &parts[1], same), 0);
	assert_int_equal(sample_log__limit(&parts[0]) ?: sample_log__sort(&parts[0]), 0);
	assert_int_equal(sample_log__limit(&whole) ?: sample_log__sort(&whole), 0);

	assert_int_equal(sample_log__step(&whole), 10);
	assert_int_equal(parts[0].entries.count, whole.entries.count);
	assert_memory_equal(parts[0].entries.items, whole.entries.items,
			    whole.entries.count * sizeof(struct log_entry));
	for (size_t i = 0; i < whole.entries.count; i++) {
		samples += whole.entries.items[i].samples;
		periods -= whole.entries.items[i].period;
	}
	assert_int_equal(samples, SAMPLES);
	assert_int_equal(periods, 0);
	free(whole.entries.items);
	free(parts[0].entries.items);
	free(parts[1].entries.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(beyond_its_limit_steps_get_longer_and_no_sample_is_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
