/* The parsers of /proc's text, on lines that this machine's kernel may never print. */
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "procfs/text.h"
#include "support/unit.h"

#define KWORKER 0x4208060

static bool parse_stat(const char *name, unsigned int flags, int exit_signal,
		       struct task_stat *stat)
{
	char text[512];

	snprintf(
		text, sizeof(text),
		"70 (%s) S 41 70 41 0 -1 %u 1 0 0 0 0 0 0 0 -100 -20 3 0 9001 4096 1 18446744073709551615 4198400 4199000 140737488347136 0 0 0 0 0 0 0 0 0 %d 1 0 0\n",
		name, flags, exit_signal);
	return procfs__parse_stat(text, strlen(text), stat);
}

static void a_name_cannot_pose_as_the_fields_after_it(void **state)
{
	static const char *const names[] = {"",	   ") Z 1 1 1", "((",	"a\nb",
					    " x ", "\xff\\n",	"a-b+c"};
	struct task_stat stat;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_true(parse_stat(names[i], 0x40, 17, &stat));
		assert_string_equal(stat.comm, names[i]);
		assert_int_equal(stat.ppid, 41);
		assert_int_equal(stat.threads, 3);
		assert_int_equal(stat.start_ticks, 9001);
		assert_int_equal(stat.start_code, 4198400);
		assert_int_equal(stat.start_stack, 140737488347136);
		assert_true(stat.leader && stat.never_execed && !stat.exiting &&
			    !stat.kernel_thread);
	}
	assert_true(parse_stat("thread", 0x4, -1, &stat));
	assert_true(stat.exiting && !stat.leader);
}

static void a_kernel_thread_has_the_name_that_the_kernel_holds(void **state)
{
	static const struct {
		const char *shown;
		unsigned int flags;
		const char *held;
	} cases[] = {
		{"kworker/0:1-events", KWORKER, "kworker/0:1"},
		{"kworker/u8:0+ext4-rsv-conversion", KWORKER, "kworker/u8:0"},
		{"kworker/1:0H", KWORKER, "kworker/1:0H"},
		{"kworker/R-mm_percpu_wq", KWORKER, "kworker/R-mm_pe"},
		{"ext4-rsv-conver", KWORKER, "ext4-rsv-conver"},
		{"rcu_tasks_trace_kthread", 0x208040, "rcu_tasks_trace"},
	};
	struct task_stat stat;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(parse_stat(cases[i].shown, cases[i].flags, 17, &stat));
		assert_string_equal(stat.comm, cases[i].held);
		assert_true(stat.kernel_thread);
	}
	assert_true(parse_stat("kworker/0:1-x", 0, 17, &stat));
	assert_string_equal(stat.comm, "kworker/0:1-x");
}

static bool parse_mapping(const char *line, struct raw_mapping *raw)
{
	return procfs__parse_mapping(line, strlen(line), raw);
}

static void a_line_of_maps_keeps_every_byte_of_its_name(void **state)
{
	struct raw_mapping raw;

	assert_true(parse_mapping(
		"ffffffffff600000-ffffffffff601000 r-xs 100000000 103:1a 18446744073709551615   /a  b ",
		&raw));
	assert_int_equal(raw.map.start, 0xffffffffff600000);
	assert_int_equal(raw.map.end, 0xffffffffff601000);
	assert_int_equal(raw.map.prot, PROT_READ | PROT_EXEC);
	assert_int_equal(raw.map.flags, MAP_SHARED);
	assert_int_equal(raw.map.offset, 0x100000000);
	assert_int_equal(raw.major, 0x103);
	assert_int_equal(raw.minor, 0x1a);
	assert_int_equal(raw.inode, UINT64_MAX);
	assert_int_equal(raw.name_size, 6);
	assert_memory_equal(raw.name, "/a  b ", 6);
	assert_true(parse_mapping("1000-2000 -w-p 00000000 00:00 0 ", &raw));
	assert_int_equal(raw.name_size, 0);
}

static void broken_text_is_refused(void **state)
{
	static const char *const lines[] = {
		"",
		"1000-2000 r-xp 0 00:00",
		"2000-1000 r-xp 0 00:00 0",
		"1000-2000 r-x? 0 00:00 0",
		"1000-10000000000002000 r-xp 0 00:00 0",
	};
	struct raw_mapping raw;
	struct task_stat stat;

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_false(parse_mapping(lines[i], &raw));
	assert_false(procfs__parse_stat("1 (a) S 0 1", 11, &stat));
	assert_false(procfs__parse_stat(") (", 3, &stat));
}

static void hugetlbfs_is_told_by_its_type_alone(void **state)
{
	static const char huge[] = "40 28 0:39 / /mnt rw shared:1 master:2 - hugetlbfs none rw";
	static const char other[] = "41 28 0:40 / /hugetlbfs\\040-\\040 rw - tmpfs hugetlbfs rw";
	struct raw_mount mount;

	assert_true(procfs__parse_mount(huge, strlen(huge), &mount));
	assert_true(mount.hugetlbfs && mount.major == 0 && mount.minor == 39);
	assert_true(procfs__parse_mount(other, strlen(other), &mount));
	assert_false(mount.hugetlbfs);
}

static void status_gives_a_pid_for_each_namespace(void **state)
{
	static const char text[] = "Name:\t\\nTgid:\t1\nTgid:\t77\nNSpid:\t900\t12\n";
	uint32_t first;

	assert_int_equal(procfs__parse_status(text, strlen(text), "\nTgid:", &first), 1);
	assert_int_equal(first, 77);
	assert_int_equal(procfs__parse_status(text, strlen(text), "\nNSpid:", &first), 2);
	assert_int_equal(procfs__parse_status(text, strlen(text), "\nUid:", &first), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_cannot_pose_as_the_fields_after_it),
		cmocka_unit_test(a_kernel_thread_has_the_name_that_the_kernel_holds),
		cmocka_unit_test(a_line_of_maps_keeps_every_byte_of_its_name),
		cmocka_unit_test(broken_text_is_refused),
		cmocka_unit_test(hugetlbfs_is_told_by_its_type_alone),
		cmocka_unit_test(status_gives_a_pid_for_each_namespace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
