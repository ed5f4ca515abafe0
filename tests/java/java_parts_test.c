/* The spelling of names, and the proof that a late read holds for a sample. */
#include "runtime/java/java_names.h"
#include "runtime/java/validity.h"
#include "support/unit.h"

static void assert_text(struct buffer *text, const char *expected)
{
	assert_string_equal(buffer__string(text), expected);
	buffer__release(text);
}

static void a_lambda_has_one_name_in_every_run_and_release(void **state)
{
	static const char *const classes[] = {"a/B$$Lambda$7", "a/B$$Lambda$214+0x0000000800c03000",
					      "a/B$$Lambda+0x00007f0c54001000"};
	struct buffer text = {0};

	for (size_t i = 0; i < sizeof(classes) / sizeof(*classes); i++) {
		java_names__method(&text, classes[i], "run");
		assert_text(&text, "a.B$$Lambda.run");
	}
	java_names__method(&text, "a/B$1", "<init>");
	assert_text(&text, "a.B$1.<init>");
}

static void parameters_are_spelled_as_in_the_source(void **state)
{
	struct buffer text = {0};

	java_names__parameters(&text, "(I[[Ljava/lang/String;[BZ)V");
	assert_text(&text, "(int, java.lang.String[][], byte[], boolean)");
	java_names__parameters(&text, "()J");
	assert_text(&text, "()");
	java_names__parameters(&text, "([Lcut");
	assert_text(&text, "(cut[])");
}

/* A JVM that is only a clock and counters. */
struct counted_jvm {
	struct jvm_memory memory;
	struct free_watch watch;
	uint64_t time, frees, redefinitions, safepoints;
	bool gone;
};

#define AT(counter) offsetof(struct counted_jvm, counter)

static bool read_frees(void *context, uint64_t address, void *into, size_t size)
{
	struct counted_jvm *jvm = context;

	memcpy(into, (char *)jvm + address, size);
	return !jvm->gone;
}

static uint64_t read_time(void *context)
{
	return ((struct counted_jvm *)context)->time;
}

static void attach(struct counted_jvm *jvm, uint64_t time, uint64_t frees)
{
	*jvm = (struct counted_jvm){{read_frees, read_time, jvm}, .time = time, .frees = frees};
	free_watch__add(&jvm->watch, (struct free_counter){AT(frees), .size = 8});
	free_watch__poll(&jvm->watch, &jvm->memory);
}

/* Whether a read at @read_at proves the thing for a sample at @sampled. */
static bool read_for(struct counted_jvm *jvm, struct validity *thing, uint64_t sampled,
		     uint64_t read_at)
{
	bool first = !thing->to;

	jvm->time = read_at;
	free_watch__reach(&jvm->watch, &jvm->memory, sampled, NULL);
	validity__note(thing, &jvm->watch, &jvm->memory, first, read_at, sampled);
	return validity__covers(thing, &jvm->watch, sampled);
}

static void a_first_read_holds_only_if_nothing_was_freed_since_the_sample(void **state)
{
	struct counted_jvm jvm;

	attach(&jvm, 100, 0);
	assert_true(read_for(&jvm, &(struct validity){0}, 50, 110));
	attach(&jvm, 100, 5);
	assert_false(read_for(&jvm, &(struct validity){0}, 50, 110));
	assert_true(read_for(&jvm, &(struct validity){0}, 105, 120));
	jvm.frees++;
	assert_false(read_for(&jvm, &(struct validity){0}, 125, 130));
}

static void a_thing_that_is_there_before_and_after_holds_across_a_free(void **state)
{
	struct validity thing = {0};
	struct counted_jvm jvm;

	attach(&jvm, 100, 5);
	assert_true(read_for(&jvm, &thing, 105, 110));
	jvm.frees++;
	jvm.time = 130;
	free_watch__reach(&jvm.watch, &jvm.memory, 125, NULL);
	assert_false(validity__covers(&thing, &jvm.watch, 125));
	assert_true(read_for(&jvm, &thing, 125, 131));

	/* It may have been dead by then, so that its place could be taken at any time. */
	jvm.time = 150;
	free_watch__reach(&jvm.watch, &jvm.memory, 145, NULL);
	assert_false(validity__covers(&thing, &jvm.watch, 145));
}

static void the_hook_s_counters_vouch_for_a_jvm_that_has_gone(void **state)
{
	struct validity thing = {0};
	struct counted_jvm jvm;

	attach(&jvm, 100, 5);
	assert_true(read_for(&jvm, &thing, 105, 110));
	jvm.gone = true;
	jvm.time = 200;
	free_watch__reach(&jvm.watch, &jvm.memory, 120, NULL);
	assert_false(validity__covers(&thing, &jvm.watch, 120));
	free_watch__reach(&jvm.watch, &jvm.memory, 120, (__u64[FREE_COUNTERS_MAX]){5});
	assert_true(validity__covers(&thing, &jvm.watch, 120));
	free_watch__reach(&jvm.watch, &jvm.memory, 130, (__u64[FREE_COUNTERS_MAX]){6});
	assert_false(validity__covers(&thing, &jvm.watch, 130));
}

static void safepoints_count_once_a_class_has_been_redefined(void **state)
{
	struct counted_jvm jvm = {{read_frees, read_time, &jvm}, .time = 100};

	free_watch__add(&jvm.watch, (struct free_counter){AT(redefinitions), 1, 0, true});
	free_watch__add(&jvm.watch, (struct free_counter){AT(safepoints), .size = 4});
	jvm.safepoints++;
	assert_true(read_for(&jvm, &(struct validity){0}, 105, 110));
	jvm.redefinitions++;
	assert_false(read_for(&jvm, &(struct validity){0}, 108, 120));
	assert_true(read_for(&jvm, &(struct validity){0}, 125, 130));
	jvm.safepoints++;
	assert_false(read_for(&jvm, &(struct validity){0}, 135, 140));

	/* Without their counter, nothing can be proven. */
	jvm.watch.count = 1;
	assert_false(read_for(&jvm, &(struct validity){0}, 145, 150));
	assert_false(read_for(&jvm, &(struct validity){0}, 155, 160));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lambda_has_one_name_in_every_run_and_release),
		cmocka_unit_test(parameters_are_spelled_as_in_the_source),
		cmocka_unit_test(a_first_read_holds_only_if_nothing_was_freed_since_the_sample),
		cmocka_unit_test(a_thing_that_is_there_before_and_after_holds_across_a_free),
		cmocka_unit_test(the_hook_s_counters_vouch_for_a_jvm_that_has_gone),
		cmocka_unit_test(safepoints_count_once_a_class_has_been_redefined),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
