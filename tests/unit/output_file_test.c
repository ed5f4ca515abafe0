/* The output file, in a folder of the test's own. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "session/output_file.h"
#include "support/unit.h"

#define CALLER 12345
#define OTHER_UID 23456

static int enter_folder(void **state)
{
	char *folder = strdup("/tmp/output-file-XXXXXX");

	*state = folder;
	return !folder || !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static int remove_folder(void **state)
{
	int ret = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	free(*state);
	return ret;
}

static void need_root(void)
{
	if (geteuid()) {
		print_message("needs root, to make files of other users\n");
		skip();
	}
}

static void put(int fd, const char *text)
{
	assert_int_equal(io__write_all(fd, text, strlen(text), NULL), 0);
}

static void make_file(const char *path, const char *text)
{
	int fd = creat(path, 0644);

	put(fd, text);
	close(fd);
}

static void assert_holds(const char *path, const char *text)
{
	struct buffer contents = {0};

	assert_int_equal(io__read_file(AT_FDCWD, path, &contents), 0);
	assert_string_equal(contents.data, text);
	buffer__release(&contents);
}

static size_t count_files(const char *pattern)
{
	glob_t found = {0};
	size_t count;

	glob(pattern, GLOB_PERIOD, NULL, &found);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static struct output_file *prepare(const char *path)
{
	struct error err = {0};
	struct output_file *file = output_file__prepare(path, geteuid() ? -1 : CALLER, -1, &err);

	assert_string_equal(err.text, "");
	return file;
}

static void write_through(const char *path, const char *text)
{
	struct output_file *file = prepare(path);

	put(output_file__commit(file, NULL), text);
	assert_int_equal(output_file__close(file, NULL), 0);
	output_file__free(file);
}

static void assert_refused(const char *path, int code)
{
	struct error err = {0};

	assert_null(output_file__prepare(path, CALLER, -1, &err));
	assert_int_equal(err.code, code);
	assert_non_null(strstr(err.text, path));
}

static void preparing_changes_nothing(void **state)
{
	make_file("out", "old");
	output_file__free(prepare("out"));
	output_file__free(prepare("other"));
	assert_holds("out", "old");
	assert_int_equal(count_files("???*"), 1);
}

static void the_old_file_is_kept_and_the_new_one_is_private(void **state)
{
	mode_t mask = umask(0777);
	struct stat status;

	write_through("out", "first");
	umask(mask);
	write_through("out", "second");
	write_through("./out", "third");
	assert_holds("out", "third");
	assert_holds("out.old", "second");
	assert_int_equal(stat("out", &status), 0);
	assert_int_equal(status.st_mode & 07777, 0600);
	assert_int_equal(status.st_uid, geteuid() ? geteuid() : CALLER);
}

static void an_empty_file_does_not_push_out_the_old_one(void **state)
{
	make_file("out", "");
	make_file("out.old", "old");
	write_through("out", "new");
	assert_holds("out.old", "old");
}

static void a_file_that_cannot_be_kept_stays(void **state)
{
	struct output_file *file;

	make_file("out", "old");
	mkdir("out.old", 0700);
	file = prepare("out");
	assert_int_equal(output_file__commit(file, NULL), -EISDIR);
	output_file__free(file);
	assert_holds("out", "old");
	assert_int_equal(count_files("???*"), 2);
}

static void a_staged_file_replaces_the_old_one_only_when_published(void **state)
{
	make_file("out", "old");
	for (int publish = 0; publish < 2; publish++) {
		struct output_file *file = prepare("out");

		put(output_file__stage(file, NULL), "new");
		assert_holds("out", "old");
		if (publish)
			assert_int_equal(output_file__publish(file, NULL), 0);
		output_file__free(file);
		assert_holds("out", publish ? "new" : "old");
		assert_int_equal(count_files("???*"), 1 + publish);
	}
}

static void what_cannot_be_written_is_refused_by_name(void **state)
{
	char name[400] = "";

	make_file("plain", "");
	assert_int_equal(symlink("loop", "loop"), 0);
	assert_refused("", -ENOENT);
	assert_refused("missing/out", -ENOENT);
	assert_refused("plain/out", -ENOTDIR);
	assert_refused("loop/out", -ELOOP);
	assert_refused(".", -EISDIR);
	assert_refused("/tmp/", -EISDIR);
	assert_refused("/proc/out", -ENOENT);
	assert_refused("/dev/fd/900", -EBADF);
	assert_refused(memset(name, 'x', sizeof(name) - 1), -ENAMETOOLONG);
}

static void a_fifo_is_written_where_it_is_also_through_a_link(void **state)
{
	char got[8] = "";
	int reader;

	assert_int_equal(mkfifo("fifo", 0600) || symlink("fifo", "link"), 0);
	reader = open("fifo", O_RDONLY | O_NONBLOCK);
	write_through("fifo", "a");
	write_through("link", "b");
	assert_int_equal(read(reader, got, sizeof(got)), 2);
	assert_string_equal(got, "ab");
	assert_int_equal(count_files("???*"), 2);
	close(reader);
}

static void a_device_is_neither_ours_nor_seekable(void **state)
{
	struct output_file *file = prepare("/dev/null");

	assert_false(output_file__is_ours(file) || output_file__can_seek(file));
	assert_int_equal(output_file__rotate(file, 0, NULL), -EINVAL);
	output_file__free(file);
}

static bool descriptor_can_seek(int flags)
{
	int fd = open("out", O_WRONLY | O_CREAT | flags, 0600);
	struct output_file *file;
	char path[32];
	bool can_seek;

	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	file = prepare(path);
	can_seek = output_file__can_seek(file);
	put(output_file__commit(file, NULL), "x");
	output_file__free(file);
	assert_int_equal(close(fd), 0);
	return can_seek;
}

static void a_descriptor_can_seek_only_in_an_empty_file_without_append(void **state)
{
	assert_false(descriptor_can_seek(O_APPEND));
	assert_false(descriptor_can_seek(O_APPEND));
	assert_holds("out", "xx");
	assert_false(descriptor_can_seek(0));
	assert_true(descriptor_can_seek(O_TRUNC));
	assert_int_equal(count_files("???*"), 1);
}

static void links_to_a_file_are_replaced_and_not_written_through(void **state)
{
	make_file("victim", "precious");
	assert_int_equal(symlink("victim", "soft") || symlink("victim", "soft.old") ||
				 link("victim", "hard") || symlink("absent", "dangling"),
			 0);
	write_through("soft", "new");
	write_through("hard", "new");
	write_through("dangling", "new");
	assert_holds("victim", "precious");
	assert_holds("soft", "new");
	assert_int_equal(access("absent", F_OK), -1);
}

static void plant(const char *target, const char *path, uid_t owner)
{
	assert_int_equal(symlink(target, path) || lchown(path, owner, -1), 0);
}

static void root_follows_a_strangers_link_only_to_what_is_the_strangers(void **state)
{
	struct output_file *file;

	need_root();
	assert_int_equal(mkdir("roots", 0755) || mkdir("theirs", 0755) ||
				 chown("theirs", OTHER_UID, -1) || mkfifo("roots/fifo", 0600),
			 0);
	plant("roots", "trap", OTHER_UID);
	plant("trap", "chain", 0);
	plant("theirs", "fair", OTHER_UID);
	plant("roots", "callers", CALLER);
	plant("roots/fifo", "out", OTHER_UID);
	assert_refused("trap/out", -EACCES);
	assert_refused("chain/out", -EACCES);
	write_through("fair/out", "a");
	write_through("callers/out", "b");
	assert_holds("theirs/out", "a");
	assert_holds("roots/out", "b");
	file = prepare("out");
	assert_true(output_file__is_ours(file));
	output_file__free(file);
}

static void a_strangers_fifo_gets_no_output_by_any_path(void **state)
{
	int reader;

	need_root();
	assert_int_equal(mkfifo("theirs", 0666) || chown("theirs", OTHER_UID, -1) ||
				 mkfifo("callers", 0600) || chown("callers", CALLER, -1),
			 0);
	plant("theirs", "their-link", OTHER_UID);
	plant("theirs", "our-link", 0);
	assert_refused("theirs", -EACCES);
	assert_refused("their-link", -EACCES);
	assert_refused("our-link", -EACCES);
	reader = open("callers", O_RDONLY | O_NONBLOCK);
	write_through("callers", "a");
	assert_int_equal(read(reader, &(char){0}, 1), 1);
	close(reader);
}

static void swapping_the_folder_after_the_check_redirects_nothing(void **state)
{
	struct output_file *file;

	assert_int_equal(mkdir("folder", 0755) || mkdir("elsewhere", 0755), 0);
	file = prepare("folder/out");
	assert_int_equal(rename("folder", "moved") || symlink("elsewhere", "folder"), 0);
	put(output_file__commit(file, NULL), "new");
	output_file__free(file);
	assert_holds("moved/out", "new");
}

static void rotation_keeps_the_newest_of_its_own_files(void **state)
{
	struct output_file *file = prepare("out");
	glob_t found = {0};

	make_file("out.2001010100000000", "foreign");
	put(output_file__commit(file, NULL), "0");
	for (char text[] = "1"; *text <= '5'; ++*text)
		put(output_file__rotate(file, 3, NULL), text);
	assert_int_equal(output_file__rotate_last(file, 3, NULL), 0);
	assert_holds(output_file__rotated(file), "5");
	output_file__free(file);

	assert_int_equal(glob("out*", 0, NULL, &found), 0);
	assert_int_equal(found.gl_pathc, 4);
	assert_holds(found.gl_pathv[0], "foreign");
	for (size_t i = 1; i < found.gl_pathc; i++) {
		assert_int_equal(strspn(found.gl_pathv[i] + strlen("out."), "0123456789"), 16);
		assert_holds(found.gl_pathv[i], (char[]){(char)('2' + i), 0});
	}
	globfree(&found);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_folder, remove_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(preparing_changes_nothing),
		TEST(the_old_file_is_kept_and_the_new_one_is_private),
		TEST(an_empty_file_does_not_push_out_the_old_one),
		TEST(a_file_that_cannot_be_kept_stays),
		TEST(a_staged_file_replaces_the_old_one_only_when_published),
		TEST(what_cannot_be_written_is_refused_by_name),
		TEST(a_fifo_is_written_where_it_is_also_through_a_link),
		TEST(a_device_is_neither_ours_nor_seekable),
		TEST(a_descriptor_can_seek_only_in_an_empty_file_without_append),
		TEST(links_to_a_file_are_replaced_and_not_written_through),
		TEST(a_strangers_fifo_gets_no_output_by_any_path),
		TEST(root_follows_a_strangers_link_only_to_what_is_the_strangers),
		TEST(swapping_the_folder_after_the_check_redirects_nothing),
		TEST(rotation_keeps_the_newest_of_its_own_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
