/* What the cache holds after a recording, and what it never does. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache/cache.h"
#include "support/stage.h"

#define SIZE STAGE_FILE_SIZE
#define CALLER 12345

static struct stat cached_status(const struct stage *stage, unsigned int build)
{
	char path[PATH_MAX];
	struct stat status;

	assert_int_equal(stat(stage__cached(stage, build, path), &status), 0);
	return status;
}

static void record(struct stage *stage, const char *path, unsigned int build)
{
	stage__run(stage, path, build, SIZE);
	stage__restart(stage);
}

/* As perf does it: a hard link, in perf's layout. */
static void add_as_perf(struct stage *stage, const char *name, unsigned int build)
{
	struct build_id id = stage__id(build);
	char hex[2 * BUILD_ID_MAX + 1], *script;

	build_id__format(&id, hex);
	stage__write(name, build, SIZE);
	assert_true(asprintf(&script,
			     "c=%s d=$PWD/%s/%s; mkdir -p $c$d $c/.build-id/%.2s && "
			     "ln %s $c$d/elf && ln -s ../..$d $c/.build-id/%.2s/%s",
			     stage->cache, name, hex, hex, name, hex, hex + 2) > 0);
	assert_int_equal(system(script), 0); /* NOLINT(cert-env33-c) */
	free(script);
}

static void a_copy_is_private_and_outlives_an_overwrite(void **state)
{
	struct stage *stage = *state;

	record(stage, "program", 1);
	assert_int_equal(stage->stats.copied, 1);
	assert_int_equal(stage->stats.copied_bytes, SIZE);
	stage__write("program", 2, SIZE);
	assert_true(stage__has_copy(stage, 1));
	assert_int_equal(cached_status(stage, 1).st_mode & 077, 0);
}

static void a_cached_build_is_not_copied_again_unless_its_copy_is_cut_short(void **state)
{
	struct stage *stage = *state;
	char path[PATH_MAX];

	record(stage, "program", 1);
	record(stage, "twin", 1);
	assert_int_equal(stage->stats.copied + stage->stats.not_copied, 0);
	assert_int_equal(truncate(stage__cached(stage, 1, path), SIZE / 2), 0);
	record(stage, "program", 1);
	assert_int_equal(cached_status(stage, 1).st_size, SIZE);
}

static void a_stripped_copy_gives_way_to_the_whole_build(void **state)
{
	struct stage *stage = *state;
	struct mapping whole;

	record(stage, "stripped", 1);
	stage__write("whole", 1, SIZE);
	assert_int_equal(truncate("whole", 2 * SIZE), 0);
	whole = stage__identify(stage, getpid(), stage__map(stage, "whole", AS_LIVE));
	assert_int_equal(collector__hit(stage->collector, getpid(), &whole), 1);
	stage__restart(stage);
	record(stage, "stripped", 1);
	assert_int_equal(cached_status(stage, 1).st_size, 2 * SIZE);
}

static void other_code_under_the_same_id_leaves_the_first_copy_alone(void **state)
{
	struct stage *stage = *state;

	record(stage, "original", 1);
	stage__run(stage, "patched", 1, 2 * SIZE);
	stage__restart(stage);
	assert_int_equal(stage->stats.copied, 1);
	assert_int_equal(cached_status(stage, 1).st_size, SIZE);
}

static void a_hard_link_of_perfs_becomes_a_copy(void **state)
{
	add_as_perf(*state, "program", 1);
	record(*state, "program", 1);
	stage__write("program", 2, SIZE);
	assert_true(stage__has_copy(*state, 1));
}

static void a_file_that_changed_before_its_copy_is_not_kept(void **state)
{
	struct stage *stage = *state;
	struct mapping mapping;

	/* A build that no earlier test has left mapped. */
	stage__write("program", 77, SIZE);
	mapping = stage__identify(stage, getpid(), stage__map(stage, "program", AS_LIVE));
	stage__write("program", 2, SIZE);
	assert_int_equal(collector__hit(stage->collector, getpid(), &mapping), 1);
	stage__restart(stage);
	assert_int_equal(stage->stats.not_copied, 1);
	assert_int_equal(access(stage->cache, F_OK), -1);
}

static void a_later_process_leads_to_a_copy_that_the_first_did_not(void **state)
{
	struct stage *stage = *state;
	struct mapping mapping;

	if (geteuid())
		skip(); /* map_files is root's */
	stage__write("program", 1, SIZE);
	mapping = stage__identify(stage, getpid(), stage__map(stage, "program", AS_LIVE));
	assert_int_equal(unlink("program"), 0);
	assert_int_equal(collector__hit(stage->collector, NO_PROCESS, &mapping), 1);
	assert_int_equal(collector__hit(stage->collector, getpid(), &mapping), 0);
	stage__restart(stage);
	assert_int_equal(stage->stats.not_copied, 0);
	assert_true(stage__has_copy(stage, 1));
}

static void a_big_binary_is_copied_too(void **state)
{
	stage__run(*state, "big", 1, 33 << 20);
	stage__restart(*state);
	assert_int_equal(cached_status(*state, 1).st_size, 33 << 20);
}

static void the_cap_drops_our_least_recently_used_copy_and_none_of_perfs(void **state)
{
	struct stage *stage = *state;
	glob_t left;

	add_as_perf(stage, "perfs", 9);
	stage->config.cache_limit = 3 * SIZE;
	stage__restart(stage);
	record(stage, "one", 1);
	record(stage, "two", 2);
	record(stage, "three", 3);
	record(stage, "one", 1);
	record(stage, "four", 4);
	assert_true(stage__has_copy(stage, 1) && stage__has_copy(stage, 3));
	assert_true(stage__has_copy(stage, 4) && stage__has_copy(stage, 9));
	assert_false(stage__has_copy(stage, 2));
	assert_int_equal(glob("home/cache/{tmp/*/two,.build-id/02}", GLOB_BRACE, NULL, &left),
			 GLOB_NOMATCH);
	globfree(&left);
}

static void a_copy_that_perf_has_replaced_is_no_longer_ours(void **state)
{
	struct stage *stage = *state;
	char path[PATH_MAX];

	stage->config.cache_limit = SIZE;
	stage__restart(stage);
	record(stage, "one", 1);
	assert_int_equal(rename("one", stage__cached(stage, 1, path)), 0);
	record(stage, "two", 2);
	assert_true(stage__has_copy(stage, 1) && stage__has_copy(stage, 2));
}

static void a_binary_over_the_cap_is_named_and_drops_nothing(void **state)
{
	struct stage *stage = *state;

	stage->config.cache_limit = SIZE;
	stage__restart(stage);
	record(stage, "small", 1);
	stage__run(stage, "lar\nge", 2, 2 * SIZE);
	stage__restart(stage);
	assert_true(stage__has_copy(stage, 1) && !stage__has_copy(stage, 2));
	assert_non_null(strstr(stage->warning, "lar\\nge"));
}

static void a_cache_that_cannot_be_written_is_one_warning(void **state)
{
	struct stage *stage = *state;

	close(creat("home", 0600));
	stage__run(stage, "one", 1, SIZE);
	record(stage, "two", 2);
	assert_int_equal(stage->stats.not_copied, 2);
	assert_int_equal(stage->warnings, 1);
	assert_non_null(strstr(stage->warning, "home/cache: Not a directory"));
}

static void without_copies_nothing_is_written(void **state)
{
	struct stage *stage = *state;

	stage->config.keep_copies = false;
	stage__restart(stage);
	record(stage, "program", 1);
	assert_int_equal(access("home", F_OK), -1);
}

static int write_build(int fd, void *context)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	stage__write(path, *(unsigned int *)context, SIZE);
	return 0;
}

static void no_name_leads_a_copy_out_of_its_place(void **state)
{
	struct stage *stage = *state;
	const struct cache cache = {stage->cache, CACHE_DEFAULT_LIMIT};
	const char *names[] = {"/a/../../../outside/b", "/link/b", "/.build-id/01",
			       "/.synthtrace/total",	"/",	   "relative"};

	assert_int_equal(mkdir("outside", 0700) || mkdir("home", 0700) ||
				 mkdir("home/cache", 0700) ||
				 symlink("../../outside", "home/cache/link"),
			 0);
	for (unsigned int build = 1; build <= sizeof(names) / sizeof(*names); build++) {
		const struct cache_entry entry = {names[build - 1], stage__id(build),
						  .item = CACHE_ELF};

		assert_int_equal(cache__store(&cache, &entry, write_build, &build), 0);
		assert_true(stage__has_copy(stage, build));
	}
	assert_int_equal(rmdir("outside"), 0);
}

static void under_sudo_only_what_the_caller_may_read_is_copied_and_as_the_caller(void **state)
{
	struct stage *stage = *state;
	const char *names[] = {"public", "closed/program", "secret"};
	struct mapping mappings[3];
	pid_t child;

	if (geteuid())
		skip(); /* only root acts for another user */
	assert_int_equal(chmod(".", 0755) || mkdir("home", 0700) || chown("home", CALLER, CALLER) ||
				 mkdir("closed", 0700),
			 0);
	stage->config.uid = stage->config.gid = CALLER;
	stage__restart(stage);
	for (unsigned int i = 0; i < 3; i++) {
		stage__write(names[i], i + 1, SIZE);
		/* Root's group may read the last, and the caller is not in it. */
		assert_int_equal(chmod(names[i], i == 2 ? 0750 : 0755), 0);
		mappings[i] = stage__map(stage, names[i], AS_LIVE);
	}
	/* Another process, since a thread may always look into its own. */
	child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	assert_true(child > 0);
	assert_int_equal(collector__identify(stage->collector, child, NULL, mappings, 3), 0);
	for (unsigned int i = 0; i < 3; i++)
		assert_int_equal(collector__hit(stage->collector, child, &mappings[i]), 1);
	collector__finish(stage->collector, UINT64_MAX, &stage->stats);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);

	assert_int_equal(cached_status(stage, 1).st_uid, CALLER);
	assert_int_equal(cached_status(stage, 1).st_gid, CALLER);
	assert_false(stage__has_copy(stage, 2) || stage__has_copy(stage, 3));
	assert_non_null(strstr(stage->warning, "user 12345 may not read it"));
	/* The workers are root again. */
	stage__run(stage, "closed/another", 4, SIZE);
}

static void under_sudo_nothing_is_written_where_the_caller_may_not(void **state)
{
	struct stage *stage = *state;

	if (geteuid())
		skip(); /* only root acts for another user */
	assert_int_equal(chmod(".", 0755) || mkdir("roots", 0755) || symlink("roots", "home"), 0);
	stage->config.uid = stage->config.gid = CALLER;
	stage__restart(stage);
	record(stage, "program", 1);
	assert_non_null(strstr(stage->warning, "Permission denied"));
	assert_int_equal(rmdir("roots"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(a_copy_is_private_and_outlives_an_overwrite),
		STAGED(a_cached_build_is_not_copied_again_unless_its_copy_is_cut_short),
		STAGED(a_stripped_copy_gives_way_to_the_whole_build),
		STAGED(other_code_under_the_same_id_leaves_the_first_copy_alone),
		STAGED(a_hard_link_of_perfs_becomes_a_copy),
		STAGED(a_file_that_changed_before_its_copy_is_not_kept),
		STAGED(a_later_process_leads_to_a_copy_that_the_first_did_not),
		STAGED(a_big_binary_is_copied_too),
		STAGED(the_cap_drops_our_least_recently_used_copy_and_none_of_perfs),
		STAGED(a_copy_that_perf_has_replaced_is_no_longer_ours),
		STAGED(a_binary_over_the_cap_is_named_and_drops_nothing),
		STAGED(a_cache_that_cannot_be_written_is_one_warning),
		STAGED(without_copies_nothing_is_written),
		STAGED(no_name_leads_a_copy_out_of_its_place),
		STAGED(under_sudo_only_what_the_caller_may_read_is_copied_and_as_the_caller),
		STAGED(under_sudo_nothing_is_written_where_the_caller_may_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
