/* JVMs that were stored on each kind of machine, walked on this one. */
#include <glob.h>

#include "support/stored_jvm.h"
#include "support/unit.h"

/* Each stack is tried whole, and with its outer part missing. */
static void every_walk_is_whole_and_true_or_else_marked(void **state)
{
	glob_t paths;

	assert_int_equal(glob(STORED_JVMS, 0, NULL, &paths), 0);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		struct buffer file = stored_jvm__load(paths.gl_pathv[i]);
		struct stored_jvm stored = {0};
		unsigned long whole;

		print_message("%s\n", paths.gl_pathv[i]);
		stored_jvm__take(&stored, &file);
		assert_int_equal(stored_jvm__open(&stored, (const void *)file.data), 0);
		stored_jvm__walk_all(&stored, &file, 1, 1);
		assert_true(stored.whole > 500 && stored.cut < stored.whole / 10);
		whole = stored.whole;
		stored_jvm__walk_all(&stored, &file, 1, 8);
		assert_true(stored.whole < whole + whole / 2);
		assert_int_equal(stored.wrong, 0);
		stored_jvm__release(&stored);
		buffer__release(&file);
	}
	globfree(&paths);
}

static void the_interpreter_s_end_is_read_again_while_the_jvm_starts(void **state)
{
	struct buffer file = stored_jvm__load("tests/fixtures/java/x86_64-25.gz");
	struct stored_jvm stored = {0};
	const struct vm_structs *s = &stored.jvm.structs;
	uint64_t end, limit;
	char *third_byte;

	stored_jvm__take(&stored, &file);
	assert_int_equal(stored_jvm__open(&stored, (const void *)file.data), 0);
	end = stored.jvm.interpreter_end;
	limit = jvm_memory__pointer(&stored.jvm.memory, s->statics.interpreter) +
		s->stub_queue.limit;
	third_byte = (char *)table__get(&stored.lines, limit - limit % STORED_LINE_SIZE) +
		     limit % STORED_LINE_SIZE + 2;
	*third_byte += 2;
	assert_int_equal(stored_jvm__open(&stored, (const void *)file.data), 0);
	assert_true(stored.jvm.interpreter_end > end);
	*third_byte -= 2;
	jvm__catch_up(&stored.jvm, 0, NULL);
	assert_int_equal(stored.jvm.interpreter_end, end);
	stored_jvm__release(&stored);
	buffer__release(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_walk_is_whole_and_true_or_else_marked),
		cmocka_unit_test(the_interpreter_s_end_is_read_again_while_the_jvm_starts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
