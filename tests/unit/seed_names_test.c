/* What the seed calls each kind of mapping. Every case is read both by query and as text. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "procfs/seed.h"
#include "support/unit.h"

#define CODE (PROT_READ | PROT_EXEC)
#define HUGE_SIZE (2 << 20)
#define HUGE_FLAGS (MAP_HUGETLB | 21 << MAP_HUGE_SHIFT)

static char folder[PATH_MAX];
static size_t page;

struct expected {
	enum image_kind kind;
	const char *name;
	bool deleted, hugetlb;
	uint64_t offset;
};

static void check_in(const struct scanned_process *process, uintptr_t address, struct expected want)
{
	const struct mapping *map = process->maps.items, *end = map + process->maps.count;

	while (map < end && map->end <= address)
		map++;
	assert_true(map < end && map->start <= address);
	assert_string_equal(map->image->name, want.name);
	assert_int_equal(map->image->info.kind, want.kind);
	assert_int_equal(map->image->info.deleted, want.deleted);
	assert_int_equal(!!(map->flags & MAP_HUGETLB), want.hugetlb);
	assert_int_equal(mapping__clip(*map, address, map->end).offset, want.offset);
}

static void check_process(uint32_t pid, const void *address, bool data, struct expected want)
{
	struct scan_request request = {
		.pids = &pid, .pid_count = 1, .data_maps = data, .workers = 1};

	assert_ptr_not_equal(address, MAP_FAILED);
	for (int text = 0; text < 2; text++) {
		struct scan scan = {0};

		assert_int_equal((text ? procfs__scan_text : procfs__scan)(&request, &scan, NULL),
				 0);
		assert_int_equal(scan.processes.count, 1);
		check_in(&scan.processes.items[0], (uintptr_t)address, want);
		scan__release(&scan);
	}
}

static void check(const void *address, struct expected want)
{
	check_process((uint32_t)getpid(), address, false, want);
}

static void *map_file(const char *name)
{
	int fd = open(name, O_RDWR | O_CREAT, 0700);
	void *address = mmap(NULL, page, CODE, MAP_PRIVATE, fd, (off_t)page);

	close(fd);
	return address;
}

static void check_file(void *address, const char *name, bool deleted)
{
	struct buffer path = {0};

	buffer__printf(&path, "%s/%s", folder, name);
	check(address, (struct expected){IMAGE_FILE, path.data, deleted, .offset = page});
	buffer__release(&path);
}

static void check_hard_names(void)
{
	static const char *const names[] = {
		"plain",       "spaces  ",   "new\nline",   "new\\012line",
		"both\\012\n", "\xff\xfe\t", "x (deleted)", "x (deleted) (deleted)",
		"[heap]",      "\\",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		void *address = map_file(names[i]);

		check_file(address, names[i], false);
		assert_int_equal(unlink(names[i]), 0);
		check_file(address, names[i], true);
		munmap(address, page);
	}
}

static void paths_come_through_byte_for_byte(void **state)
{
	check_hard_names();
}

static void paths_need_no_privilege(void **state)
{
	if (geteuid())
		skip(); /* the test above was this one */
	assert_int_equal(chmod(".", 0777) || setresuid(65534, 65534, 0), 0);
	prctl(PR_SET_DUMPABLE, 1);
	check_hard_names();
	assert_int_equal(setresuid(0, 0, 0), 0);
}

static void a_neighbour_with_the_suffix_does_not_hide_an_unlinking(void **state)
{
	void *gone = map_file("twin"), *there = map_file("twin (deleted)");

	assert_int_equal(link("twin", "still linked") || unlink("twin"), 0);
	check_file(gone, "twin", true);
	check_file(there, "twin (deleted)", false);
}

/* Maps a file whose path has exactly @size bytes, and removes it if asked. */
static void check_deep_path(size_t size, bool deleted)
{
	struct buffer path = {0};
	char part[201] = {0};
	int depth = 0;
	void *address;

	memset(part, 'd', sizeof(part) - 1);
	for (buffer__puts(&path, folder); size - path.size > NAME_MAX; depth++) {
		assert_int_equal(mkdir(part, 0700) || chdir(part), 0);
		buffer__printf(&path, "/%s", part);
	}
	buffer__printf(&path, "/%0*d", (int)(size - path.size - 1), 0);
	address = map_file(strrchr(path.data, '/') + 1);
	if (deleted)
		unlink(strrchr(path.data, '/') + 1);
	check(address,
	      (struct expected){IMAGE_FILE, size > IMAGE_NAME_MAX ? "//toolong" : path.data,
				deleted, .offset = page});
	munmap(address, page);
	unlink(strrchr(path.data, '/') + 1);
	while (depth--)
		assert_int_equal(chdir("..") || rmdir(part), 0);
	buffer__release(&path);
}

static void only_a_path_past_the_limit_is_too_long(void **state)
{
	check_deep_path(3000, false);
	check_deep_path(IMAGE_NAME_MAX, false);
	check_deep_path(IMAGE_NAME_MAX, true);
	check_deep_path(IMAGE_NAME_MAX + 1, false);
	check_deep_path(70000, false);
}

static void memory_without_a_file_has_no_offset(void **state)
{
	char *code = mmap(NULL, 2 * page, CODE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint32_t pid = (uint32_t)getpid();

	/* Where the kernel can name it, that changes nothing. */
	prctl(0x53564d41, 0, code + page, page, "jit");
	check(code, (struct expected){.kind = IMAGE_ANON, "//anon"});
	check(code + page, (struct expected){.kind = IMAGE_ANON, "//anon"});
	check((void *)getauxval(AT_SYSINFO_EHDR),
	      (struct expected){.kind = IMAGE_SPECIAL, "[vdso]"});
	check_process(pid, __builtin_frame_address(0), true,
		      (struct expected){.kind = IMAGE_SPECIAL, "[stack]"});
}

static void files_that_never_had_a_path_keep_the_kernels_names(void **state)
{
	int fd = memfd_create("a/b\n", 0), shm = shmget(IPC_PRIVATE, page, 0700);
	void *attached = shmat(shm, NULL, SHM_EXEC);

	shmctl(shm, IPC_RMID, NULL);
	check(attached, (struct expected){.kind = IMAGE_MEMORY_FILE, "/SYSV00000000 (deleted)"});
	check(mmap(NULL, page, CODE, MAP_SHARED, fd, (off_t)page),
	      (struct expected){IMAGE_MEMORY_FILE, "/memfd:a/b\n (deleted)", .offset = page});
	check(mmap(NULL, page, CODE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
	      (struct expected){.kind = IMAGE_MEMORY_FILE, "/dev/zero (deleted)"});
	close(fd);
}

/* None of this touches a huge page, so none need exist. */
static void huge_pages_are_marked(void **state)
{
	void *address = mmap(NULL, HUGE_SIZE, CODE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | HUGE_FLAGS, -1, 0);

	if (address == MAP_FAILED)
		skip(); /* no huge pages of this size */
	check(address,
	      (struct expected){IMAGE_MEMORY_FILE, "/anon_hugepage (deleted)", .hugetlb = true});
}

static void mounts_decide_and_not_their_paths(void **state)
{
	char path[PATH_MAX + 32];
	void *huge;
	int fd;

	assert_int_equal(mkdir("huge", 0700) || mkdir("huge-not", 0700), 0);
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "huge", "hugetlbfs", 0, "pagesize=2M"))
		skip(); /* needs root and hugetlbfs */
	assert_int_equal(mount("hugetlbfs", "huge-not", "tmpfs", 0, NULL), 0);
	fd = open("huge/file", O_RDWR | O_CREAT, 0700);
	huge = mmap(NULL, HUGE_SIZE, CODE, MAP_SHARED | MAP_NORESERVE, fd, 0);
	close(fd);
	snprintf(path, sizeof(path), "%s/huge/file", folder);
	check(huge, (struct expected){IMAGE_FILE, path, .hugetlb = true});
	check_file(map_file("huge-not/file"), "huge-not/file", false);
	assert_int_equal(umount2("huge", MNT_DETACH) || umount2("huge-not", MNT_DETACH), 0);
	check(huge, (struct expected){IMAGE_FILE, "/file", .hugetlb = true});
}

static void a_chrooted_process_has_its_own_paths(void **state)
{
	void *inside, *outside;
	char path[PATH_MAX + 32];
	int status;
	pid_t child;

	if (geteuid())
		skip(); /* chroot needs root */
	assert_int_equal(mkdir("jail", 0700), 0);
	inside = map_file("jail/code");
	outside = map_file("jailer");
	child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(chroot("jail") || raise(SIGSTOP));
	}
	assert_true(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	snprintf(path, sizeof(path), "%s/jailer", folder);
	check_process((uint32_t)child, inside, false,
		      (struct expected){IMAGE_FILE, "/code", .offset = page});
	check_process((uint32_t)child, outside, false,
		      (struct expected){IMAGE_FILE, path, .offset = page});
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static int enter_folder(void **state)
{
	char made[] = "/tmp/seed-names-XXXXXX";

	page = (size_t)getpagesize();
	return !mkdtemp(made) || chdir(made) || !getcwd(folder, sizeof(folder));
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
	return remove(path);
}

static int remove_folder(void **state)
{
	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_come_through_byte_for_byte),
		cmocka_unit_test(paths_need_no_privilege),
		cmocka_unit_test(a_neighbour_with_the_suffix_does_not_hide_an_unlinking),
		cmocka_unit_test(only_a_path_past_the_limit_is_too_long),
		cmocka_unit_test(memory_without_a_file_has_no_offset),
		cmocka_unit_test(files_that_never_had_a_path_keep_the_kernels_names),
		cmocka_unit_test(huge_pages_are_marked),
		cmocka_unit_test(mounts_decide_and_not_their_paths),
		cmocka_unit_test(a_chrooted_process_has_its_own_paths),
	};

	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
