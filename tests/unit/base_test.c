/* Tables, numbers as people type them, and names made safe to show. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/ids.h"
#include "base/macros.h"
#include "base/parse.h"
#include "base/table.h"
#include "support/unit.h"

#define KEYS 300

static bool drop_every_third(void *value, void *held)
{
	bool *flag = value;

	assert_true(*flag);
	*flag = (flag - (bool *)held) % 3 != 0;
	return !*flag;
}

static void a_table_holds_what_an_array_holds(void **state)
{
	struct table table = {0};
	bool held[KEYS] = {0};

	srand(1);
	for (int step = 0; step < 20000; step++) {
		size_t key = (size_t)rand() % KEYS, count = 0;

		if (step % 500 == 499) {
			table__sweep(&table, drop_every_third, held);
		} else if (rand() % 2) {
			assert_int_equal(table__put(&table, key, &held[key]), 0);
			held[key] = true;
		} else {
			assert_ptr_equal(table__remove(&table, key), held[key] ? &held[key] : NULL);
			held[key] = false;
		}
		for (key = 0; key < KEYS; count += held[key++])
			assert_ptr_equal(table__get(&table, key), held[key] ? &held[key] : NULL);
		assert_int_equal(table.count, count);
	}
	table__release(&table);
}

struct reading {
	const char *text;
	int64_t value; /* -1 if it is refused */
};

static void check_readings(bool (*parse)(const char *, uint64_t *), const struct reading *readings)
{
	for (; readings->text; readings++) {
		uint64_t value = 0;

		if ((parse(readings->text, &value) ? (int64_t)value : -1) != readings->value)
			fail_msg("'%s' was read as %llu", readings->text,
				 (unsigned long long)value);
	}
}

static void sizes_are_read_in_their_usual_spellings(void **state)
{
	check_readings(parse__size, (struct reading[]){{"4096", 4096},
						       {"64K", 65536},
						       {"64k", 65536},
						       {"8MB", 8 << 20},
						       {"8MiB", 8 << 20},
						       {"1.5G", 3 << 29},
						       {"10B", 10},
						       {"", -1},
						       {"K", -1},
						       {"-1", -1},
						       {"1X", -1},
						       {"1Ki", -1},
						       {"99999999999G", -1},
						       {"18446744073709551616", -1},
						       {NULL, 0}});
}

static void seconds_are_exact_to_the_nanosecond(void **state)
{
	check_readings(parse__seconds, (struct reading[]){{"5", 5 * NS_PER_SEC},
							  {".5", 500 * NS_PER_MS},
							  {"1234567.123456789", 1234567123456789},
							  {"250ms", 250 * NS_PER_MS},
							  {"2m", 120 * NS_PER_SEC},
							  {"0", 0},
							  {".", -1},
							  {"1,5", -1},
							  {"1e3", -1},
							  {"nan", -1},
							  {"-1", -1},
							  {"2M", -1},
							  {"999999999999d", -1},
							  {NULL, 0}});
}

static void any_bytes_become_text(void **state)
{
	static const struct {
		void (*escape)(struct buffer *out, const char *bytes);
		const char *bytes, *shown;
	} cases[] = {
		{escape__text, "caf\xc3\xa9 a\\b\n", "caf\xc3\xa9 a\\\\b\\n"},
		{escape__text, "\033[2J\xff\xc2\x9b\xed\xa0\x80",
		 "\\x1b[2J\\xff\\xc2\\x9b\\xed\\xa0\\x80"},
		{escape__json, "\"\\\n\xff", "\"\\\"\\\\\\u000a\\\\xff\""},
		{escape__shell, "/tmp/a.data", "/tmp/a.data"},
		{escape__shell, "a b;$x", "'a b;$x'"},
		{escape__shell, "it's\n", "$'it\\x27s\\n'"},
		{escape__shell, "", "''"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct buffer out = {0};

		cases[i].escape(&out, cases[i].bytes);
		assert_string_equal(buffer__string(&out), cases[i].shown);
		buffer__release(&out);
	}
}

static void ids_are_read_as_people_and_pidof_list_them(void **state)
{
	static const char *const good[] = {"7,30", "30 7", " 7 , 30\r\n", "30\n7\n30\n", "7,30,"};
	static const char *const bad[] = {"", ",7", "7,,30", "7;30", "-7", "0", "2147483648"};
	id_list ids = {0};

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		ids.count = 0;
		assert_int_equal(ids__parse(&ids, good[i], 1), 0);
		ids__sort(&ids);
		assert_int_equal(ids.count, 2);
		assert_true(ids__contain(&ids, 7) && ids__contain(&ids, 30));
		assert_false(ids__contain(&ids, 8));
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(ids__parse(&ids, bad[i], 1), -EINVAL);
	free(ids.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_holds_what_an_array_holds),
		cmocka_unit_test(sizes_are_read_in_their_usual_spellings),
		cmocka_unit_test(seconds_are_exact_to_the_nanosecond),
		cmocka_unit_test(ids_are_read_as_people_and_pidof_list_them),
		cmocka_unit_test(any_bytes_become_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
