/* Which build a mapping is recorded as, whatever has happened to its file since. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binary/file_locator.h"
#include "support/stage.h"
#include "elf/build_id.h"

#define assert_build(mapping, build)                                                    \
	do {                                                                            \
		struct build_id wanted = stage__id(build);                              \
		assert_true(build_id__equal(&(mapping).image->info.build_id, &wanted)); \
	} while (0)
#define assert_unreached(mapping) \
	assert_true(build_id__is_unreached(&(mapping).image->info.build_id))

static struct mapping write_and_map(struct stage *stage, unsigned int build, enum source source)
{
	stage__write("program", build, STAGE_FILE_SIZE);
	return stage__map(stage, "program", source);
}

static void seeded_and_live_mappings_of_a_build_share_an_image(void **state)
{
	struct mapping seeded = write_and_map(*state, 1, AS_SEEDED);
	struct mapping live = stage__map(*state, "program", AS_LIVE);

	seeded = stage__identify(*state, getpid(), seeded);
	assert_build(seeded, 1);
	assert_ptr_equal(stage__identify(*state, NO_PROCESS, live).image, seeded.image);
}

static void a_file_is_opened_once_however_often_it_is_mapped(void **state)
{
	struct stage *stage = *state;
	struct mapping mapping = write_and_map(stage, 1, AS_LIVE);
	int watch = inotify_init1(IN_NONBLOCK);
	struct inotify_event events[8];

	stage__identify(stage, getpid(), mapping);
	assert_true(inotify_add_watch(watch, "program", IN_OPEN) >= 0);
	for (uint32_t pid = 1; pid < 1000; pid++) {
		assert_build(stage__identify(stage, NO_PROCESS - pid, mapping), 1);
		collector__end_batch(stage->collector);
	}
	assert_int_equal(read(watch, events, sizeof(events)), -1);
	close(watch);
}

static void a_deleted_file_is_read_through_its_process(void **state)
{
	for (enum source source = AS_SEEDED; source <= AS_LIVE; source++) {
		struct mapping mapping = write_and_map(*state, 1 + source, source);

		if (geteuid())
			skip(); /* map_files is root's */
		stage__tick();
		assert_int_equal(unlink("program"), 0);
		stage__write("program", 9, STAGE_FILE_SIZE);
		assert_build(stage__identify(*state, getpid(), mapping), 1 + source);
	}
}

static void a_file_that_was_renamed_away_is_read_through_its_process(void **state)
{
	struct mapping mapping = write_and_map(*state, 1, AS_LIVE);

	if (geteuid())
		skip(); /* map_files is root's */
	stage__tick();
	assert_int_equal(rename("program", "program.old"), 0);
	stage__write("program", 2, STAGE_FILE_SIZE);
	assert_build(stage__identify(*state, getpid(), mapping), 1);
}

static void a_replaced_file_of_a_process_that_has_gone_is_unreached(void **state)
{
	for (enum source source = AS_SEEDED; source <= AS_LIVE; source++) {
		struct mapping mapping = write_and_map(*state, 1, source);

		/* Most file systems give the new file the old one's number. */
		stage__unmap(&mapping);
		stage__tick();
		assert_int_equal(unlink("program"), 0);
		stage__write("program", 2, STAGE_FILE_SIZE);
		mapping = stage__identify(*state, NO_PROCESS, mapping);
		assert_unreached(mapping);
		assert_non_null(strstr(mapping.image->info.name, "/program"));
	}
}

static void an_overwrite_that_restores_size_and_mtime_is_noticed(void **state)
{
	struct mapping mapping = write_and_map(*state, 1, AS_LIVE);
	struct timespec times[2];
	struct stat old;

	assert_int_equal(stat("program", &old), 0);
	stage__tick();
	stage__write("program", 2, STAGE_FILE_SIZE);
	times[0] = times[1] = old.st_mtim;
	assert_int_equal(utimensat(AT_FDCWD, "program", times, 0), 0);
	assert_unreached(stage__identify(*state, NO_PROCESS, mapping));
	assert_unreached(stage__identify(*state, getpid(), mapping));
	assert_build(stage__identify(*state, getpid(), stage__map(*state, "program", AS_LIVE)), 2);
}

static void a_later_scan_does_not_trust_what_an_earlier_one_found(void **state)
{
	struct stage *stage = *state;
	struct mapping mapping = write_and_map(stage, 1, AS_SEEDED);

	assert_build(stage__identify(stage, getpid(), mapping), 1);
	collector__end_batch(stage->collector);
	stage__write("program", 2, STAGE_FILE_SIZE);
	assert_build(stage__identify(stage, getpid(), mapping), 2);
}

static void a_living_process_leads_to_a_file_that_a_dead_one_did_not(void **state)
{
	struct mapping mapping = write_and_map(*state, 1, AS_LIVE);

	if (geteuid())
		skip(); /* map_files is root's */
	assert_int_equal(unlink("program"), 0);
	assert_unreached(stage__identify(*state, NO_PROCESS, mapping));
	assert_build(stage__identify(*state, getpid(), mapping), 1);
}

static bool end_process_and_take_a_path(const struct candidate *candidate, void *child)
{
	if (candidate->route == ROUTE_HELD || candidate->route == ROUTE_PATH) {
		kill(*(pid_t *)child, SIGKILL);
		waitpid(*(pid_t *)child, NULL, 0);
	}
	return candidate->route == ROUTE_OTHER_PATH;
}

static void a_process_that_exits_during_the_search_leaves_its_file_in_reach(void **state)
{
	static struct file_locator locator;
	struct mapping mapping = write_and_map(*state, 1, AS_LIVE);
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	assert_true(child > 0);
	file_locator__init(&locator);
	assert_true(file_locator__search(&locator, &(struct mapping_ref){child, mapping},
					 end_process_and_take_a_path, &child));
}

static void a_fifo_in_the_place_of_a_file_is_no_file(void **state)
{
	struct mapping mapping = write_and_map(*state, 1, AS_LIVE);

	assert_int_equal(unlink("program") || mkfifo("program", 0600), 0);
	assert_unreached(stage__identify(*state, NO_PROCESS, mapping));
}

static void without_copies_a_file_is_left_to_its_path_only_while_it_is_there(void **state)
{
	struct stage *stage = *state;
	struct mapping here = write_and_map(*state, 0, AS_LIVE);
	struct mapping moved = stage__map(*state, "program", AS_SEEDED);

	stage->config.keep_copies = false;
	stage__restart(stage);
	assert_build(stage__identify(*state, getpid(), here), 0);
	assert_int_equal(rename("program", "elsewhere"), 0);
	stage__write("program", 0, STAGE_FILE_SIZE);
	assert_unreached(stage__identify(*state, getpid(), moved));
}

static void a_file_without_an_id_does_not_inherit_that_of_its_path(void **state)
{
	const struct build_id first = stage__id(1);
	struct mapping second;
	struct build_id alias;

	stage__run(*state, "program", 1, STAGE_FILE_SIZE);
	assert_int_equal(unlink("program"), 0);
	second = stage__identify(*state, getpid(), write_and_map(*state, 0, AS_LIVE));
	assert_build(second, 0);
	alias = image_info__perf_id(&second.image->info);
	assert_true(alias.size && !build_id__equal(&alias, &first));
}

static void an_alias_is_the_same_in_every_release_and_gives_back_the_build_id(void **state)
{
	const struct build_id ids[] = {{0}, {8, {1, 2, 3}}, stage__id(7)};
	struct image_info info = {.code = {0x12345678, 0xabcdef, .has_alias = true}};
	char text[2 * BUILD_ID_MAX + 1];
	struct build_id alias = image_info__perf_id(&info);

	assert_string_equal(build_id__format(&alias, text),
			    "5af7273836e00db34b478d80ccc6b9cad4960bb4");
	for (size_t i = 0; i < sizeof(ids) / sizeof(*ids); i++) {
		info.build_id = ids[i];
		info.build_id = image_info__perf_id(&info);
		assert_false(build_id__equal(&info.build_id, &ids[i]));
		image_info__take_alias(&info);
		assert_true(build_id__equal(&info.build_id, &ids[i]));
	}
}

static void data_gets_the_image_of_its_code_and_other_data_is_not_read(void **state)
{
	struct stage *stage = *state;
	struct mapping code = write_and_map(stage, 1, AS_LIVE);
	struct mapping all[] = {code, code, code};

	stage__write("data", 2, STAGE_FILE_SIZE);
	all[2] = stage__map(stage, "data", AS_LIVE);
	all[0].prot = all[2].prot = PROT_READ;
	assert_int_equal(collector__identify(stage->collector, getpid(), NULL, all, 3), 0);
	assert_build(all[0], 1);
	assert_ptr_equal(all[0].image, all[1].image);
	assert_build(all[2], 0);
}

static struct mapping map_memfd(struct stage *stage, int fd)
{
	const struct image_info info = {.name = "/memfd:code (deleted)", .kind = IMAGE_MEMORY_FILE};

	return stage__map_fd(stage, fd, info, AS_LIVE);
}

static void code_in_a_memfd_is_anonymous_unless_it_is_a_program(void **state)
{
	int fd = memfd_create("code", 0);
	struct mapping mapping;
	char path[32];

	assert_int_equal(ftruncate(fd, STAGE_FILE_SIZE), 0);
	mapping = map_memfd(*state, fd);
	mapping.offset = 4096;
	assert_int_equal(write(fd, "more code", 9), 9);
	mapping = stage__identify(*state, getpid(), mapping);
	assert_string_equal(mapping.image->info.name, IMAGE_NAME_ANON);
	assert_int_equal(mapping.offset, 0);

	stage__tick();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	stage__write(path, 1, STAGE_FILE_SIZE);
	mapping = map_memfd(*state, fd);
	assert_build(stage__identify(*state, getpid(), mapping), 1);
	mapping.flags = MAP_SHARED;
	assert_int_equal(stage__identify(*state, getpid(), mapping).image->info.kind, IMAGE_ANON);
	close(fd);
}

static void a_jit_dump_keeps_its_name_and_gets_no_id(void **state)
{
	struct mapping mapping;

	close(creat("jit-123.dump", 0600));
	mapping = stage__map(*state, "jit-123.dump", AS_LIVE);
	assert_int_equal(unlink("jit-123.dump"), 0);
	mapping = stage__identify(*state, NO_PROCESS, mapping);
	assert_non_null(strstr(mapping.image->info.name, "/jit-123.dump"));
	assert_build(mapping, 0);
}

static void the_vdso_is_identified_and_kept(void **state)
{
	struct stage *stage = *state;
	const struct image_info info = {.name = "[vdso]", .kind = IMAGE_SPECIAL};
	struct mapping mapping = {.start = getauxval(AT_SYSINFO_EHDR),
				  .end = getauxval(AT_SYSINFO_EHDR) + 4096,
				  .prot = PROT_READ | PROT_EXEC,
				  .image = image_set__intern(&stage->sources, &info)};
	char hex[2 * BUILD_ID_MAX + 1], path[PATH_MAX];
	struct build_id kept;
	int fd;

	mapping = stage__identify(stage, NO_PROCESS, mapping);
	assert_int_equal(collector__hit(stage->collector, NO_PROCESS, &mapping), 1);
	collector__finish(stage->collector, UINT64_MAX, &stage->stats);
	snprintf(path, sizeof(path), "%s/[vdso]/%s/vdso", stage->cache,
		 build_id__format(&mapping.image->info.build_id, hex));
	fd = open(path, O_RDONLY);
	assert_int_equal(build_id__read(fd, &kept), 0);
	assert_true(build_id__equal(&kept, &mapping.image->info.build_id));
	close(fd);
}

static void a_hit_is_first_once_in_each_file_of_a_recording(void **state)
{
	struct stage *stage = *state;
	struct mapping mapping = stage__run(stage, "program", 1, STAGE_FILE_SIZE);

	assert_int_equal(collector__hit(stage->collector, getpid(), &mapping), 0);
	assert_int_equal(collector__hit(stage->collector, NO_PROCESS, &mapping), 0);
	collector__next_file(stage->collector);
	assert_int_equal(collector__hit(stage->collector, NO_PROCESS, &mapping), 1);
	assert_int_equal(collector__hit(stage->collector, getpid(), &mapping), 0);
}

static void thousands_of_binaries_leave_no_descriptor_and_few_images_held(void **state)
{
	struct stage *stage = *state;
	size_t descriptors = stage__count_descriptors(), held = 0;
	struct image *source;
	char name[16];

	for (unsigned int build = 1; build <= 6000; build++) {
		struct mapping mapping;

		snprintf(name, sizeof(name), "%u", build);
		stage__write(name, build, STAGE_FILE_SIZE);
		mapping = stage__map(stage, name, AS_LIVE);
		assert_build(stage__identify(stage, getpid(), mapping), build);
		stage__unmap(&mapping);
		assert_int_equal(unlink(name), 0);
		collector__end_batch(stage->collector);
	}
	table__for_each(&stage->sources.images, source)
		held += atomic_load(&source->refs) > 1;
	assert_in_range(held, 1, 3000);
	assert_int_equal(stage__count_descriptors(), descriptors);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(seeded_and_live_mappings_of_a_build_share_an_image),
		STAGED(a_file_is_opened_once_however_often_it_is_mapped),
		STAGED(a_deleted_file_is_read_through_its_process),
		STAGED(a_file_that_was_renamed_away_is_read_through_its_process),
		STAGED(a_replaced_file_of_a_process_that_has_gone_is_unreached),
		STAGED(an_overwrite_that_restores_size_and_mtime_is_noticed),
		STAGED(a_later_scan_does_not_trust_what_an_earlier_one_found),
		STAGED(a_living_process_leads_to_a_file_that_a_dead_one_did_not),
		STAGED(a_process_that_exits_during_the_search_leaves_its_file_in_reach),
		STAGED(a_fifo_in_the_place_of_a_file_is_no_file),
		STAGED(without_copies_a_file_is_left_to_its_path_only_while_it_is_there),
		STAGED(an_alias_is_the_same_in_every_release_and_gives_back_the_build_id),
		STAGED(a_file_without_an_id_does_not_inherit_that_of_its_path),
		STAGED(data_gets_the_image_of_its_code_and_other_data_is_not_read),
		STAGED(code_in_a_memfd_is_anonymous_unless_it_is_a_program),
		STAGED(a_jit_dump_keeps_its_name_and_gets_no_id),
		STAGED(the_vdso_is_identified_and_kept),
		STAGED(a_hit_is_first_once_in_each_file_of_a_recording),
		STAGED(thousands_of_binaries_leave_no_descriptor_and_few_images_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
