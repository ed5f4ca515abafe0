/* A large file's code is read once for its digest, and again whenever it may have changed. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "binary/digest_set.h"
#include "cache/cache.h"
#include "elf/code_digest.h"
#include "support/stage.h"

#define SIZE (1 << 20)
#define NOTES "home/cache/.synthtrace/digests"

static uint64_t bytes_read(void)
{
	struct buffer text = {0};
	uint64_t bytes;

	if (io__read_file(AT_FDCWD, "/proc/self/io", &text))
		skip(); /* the kernel does not count them */
	bytes = strtoull(text.data + strlen("rchar:"), NULL, 10);
	buffer__release(&text);
	return bytes;
}

static void settle(const struct elf_file *file)
{
	for (int tries = 0; !code_digest__stamp(file); tries++) {
		if (tries == 1000)
			skip(); /* the file system keeps whole seconds */
		usleep(10000);
	}
}

/* Whether the cache, or else @set, had to read the file to give the right digest. */
static bool is_read(const struct stage *stage, struct digest_set *set, const struct elf_file *file)
{
	const struct cache cache = {stage->cache, CACHE_DEFAULT_LIMIT};
	const uint64_t right = code_digest__read(file), before = bytes_read();

	assert_int_equal(set ? digest_set__read(set, file) : cache__digest(&cache, file), right);
	return bytes_read() - before >= SIZE;
}

/* As cp -p would leave it: only the ctime tells. */
static void patch(const char *path)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	assert_int_equal(pwrite(fd, "\xcc", 1, SIZE / 2), 1);
	assert_int_equal(futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim}), 0);
	close(fd);
}

static void a_digest_is_remembered_until_the_file_changes_or_its_note_is_damaged(void **state)
{
	struct stage *stage = *state;
	struct digest_set set = {0};
	struct elf_file file;

	stage__write("program", 1, SIZE);
	assert_int_equal(elf_file__open(&file, open("program", O_RDONLY | O_CLOEXEC)), 0);
	settle(&file);
	assert_true(is_read(stage, NULL, &file) && is_read(stage, &set, &file));
	assert_false(is_read(stage, NULL, &file) || is_read(stage, &set, &file));

	assert_int_equal(unlink(NOTES), 0);
	assert_true(is_read(stage, NULL, &file));
	/* NOLINTNEXTLINE(cert-env33-c) */
	assert_int_equal(system("tr '\\0-\\377' '\\1-\\377\\0' <" NOTES " >x && mv x " NOTES), 0);
	assert_true(is_read(stage, NULL, &file));
	assert_false(is_read(stage, NULL, &file));

	patch("program");
	assert_true(is_read(stage, NULL, &file) && is_read(stage, &set, &file));
	settle(&file);
	is_read(stage, NULL, &file);
	is_read(stage, &set, &file);
	digest_set__release(&set);
	elf_file__close(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(a_digest_is_remembered_until_the_file_changes_or_its_note_is_damaged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
