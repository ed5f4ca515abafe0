#include "binary/verify.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/regular_file.h"
#include "elf/build_id.h"
#include "procfs/text.h"

#define HEAD_SIZE 4096 /* linkers put the build-id at the start of the file */
#define HEAD_TRIES 4

/* On overlayfs and btrfs, stat() and /proc number a file differently. This asks /proc. */
static bool maps_as(int fd, const struct file_id *file)
{
	void *probe = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct buffer maps = {0};
	struct raw_mapping raw;
	bool same = false;

	if (probe == MAP_FAILED)
		return false;
	if (io__read_file(AT_FDCWD, "/proc/self/maps", &maps))
		maps.size = 0;
	munmap(probe, 1);
	for (size_t at = 0, size; at < maps.size; at += size + 1) {
		size = strcspn(maps.data + at, "\n");
		if (procfs__parse_mapping(maps.data + at, size, &raw) &&
		    raw.map.start == (uintptr_t)probe)
			same = raw.major == file->major && raw.minor == file->minor &&
			       raw.inode == file->inode;
	}
	buffer__release(&maps);
	return same;
}

int verify__open(const struct mapping_ref *ref, const struct candidate *candidate,
		 bool *shared_numbers)
{
	const struct file_id *file = &ref->mapping.image->info.file;
	const struct stat *status = &candidate->status;
	bool same_device = status->st_dev == makedev(file->major, file->minor);
	int fd;

	if (same_device && status->st_ino == file->inode)
		return regular_file__reopen(candidate->found_fd);
	/* A file system that renumbers has no device of its own. */
	if (major(status->st_dev))
		return -ESTALE;
	/* With numbers that may be shared and no times to go by, only its own view will do. */
	if (!file->ctime && candidate->route == ROUTE_OTHER_PATH)
		return -ESTALE;
	fd = regular_file__reopen(candidate->found_fd);
	if (fd >= 0 && !maps_as(fd, file)) {
		close(fd);
		return -ESTALE;
	}
	*shared_numbers = fd >= 0;
	return fd;
}

bool verify__is_here(const char *name, const struct stat *status)
{
	struct stat here;
	int fd = file_locator__find_here(name, &here);
	bool same = fd >= 0 && io__same_inode(&here, status);

	io__close(&fd);
	return same;
}

bool verify__is_on_overlay(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/*
 * A write through an overlay goes to a new copy of the file, under the same inode number, while
 * the process keeps the old one. Then the build-id in its memory is not the file's.
 */
static bool was_copied_up(const struct mapping_ref *ref, const struct proc_dir *process, int fd)
{
	uint64_t address = ref->mapping.start - ref->mapping.offset;
	struct build_id mapped, present;
	_Alignas(8) char head[HEAD_SIZE];

	if (!verify__is_on_overlay(fd))
		return false;
	/* Some linkers put each segment a page further on in memory than in the file. */
	for (int i = 0; i < HEAD_TRIES; i++, address -= (uint64_t)getpagesize()) {
		if (!proc_dir__read(process, address, head, sizeof(head)))
			break;
		if (build_id__read_memory(head, sizeof(head), &mapped))
			continue;
		build_id__read(fd, &present);
		return mapped.size && !build_id__equal(&mapped, &present);
	}
	return false;
}

/* /proc gave no times. While the mapping lasts, it shows whatever the file holds. */
static bool unchanged_since_scan(const struct file_locator *locator, const struct mapping_ref *ref,
				 const struct candidate *candidate, const struct stat *now, int fd)
{
	if (was_copied_up(ref, candidate->process, fd))
		return false;
	return candidate->route <= ROUTE_HELD || clock__stamp(now->st_ctim) < locator->started ||
	       file_locator__still_mapped(candidate->process, &ref->mapping);
}

static bool inode_was_reused(int fd, const struct file_id *file)
{
	union {
		long wide;
		uint32_t value;
	} generation = {0};

	return file->generation && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	       generation.value != (uint32_t)file->generation;
}

static bool lost_name(const struct candidate *candidate, const char *name, const struct stat *now)
{
	char link[32], text[PATH_MAX];
	ssize_t size;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", candidate->found_fd);
	size = readlink(link, text, sizeof(text));
	/* The link may spell out the process's root, ahead of the name. */
	return !now->st_nlink ||
	       (size > 0 && ((size_t)size < strlen(name) ||
			     memcmp(text + size - strlen(name), name, strlen(name)) != 0));
}

bool verify__is_rewritten(const struct file_id *file, const struct stat *status)
{
	return file->ctime && ((uint64_t)status->st_size != file->size ||
			       clock__stamp(status->st_mtim) != file->mtime);
}

bool verify__unchanged(const struct file_locator *locator, const struct mapping_ref *ref,
		       const struct candidate *candidate, int fd)
{
	const struct file_id *file = &ref->mapping.image->info.file;
	struct stat now;

	if (fstat(fd, &now) || clock__stamp(now.st_mtim) != clock__stamp(candidate->status.st_mtim))
		return false;
	if (!file->ctime)
		return unchanged_since_scan(locator, ref, candidate, &now, fd);
	if (verify__is_rewritten(file, &now))
		return false;
	if (clock__stamp(now.st_ctim) == file->ctime)
		return true;
	/*
	 * The mtime proves nothing, since cp -p sets it. A new ctime needs another explanation than
	 * a write: the file cannot have been written, or it has lost its name.
	 */
	return (candidate->route == ROUTE_PROGRAM ||
		(candidate->route == ROUTE_HELD &&
		 lost_name(candidate, ref->mapping.image->info.name, &now))) &&
	       !inode_was_reused(fd, file);
}
