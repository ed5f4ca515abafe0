#include "runtime/jit/perf_map_copy.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"

#define COPIES_MAX 256

struct listed_copy {
	char name[32];
	int64_t changed;
	uint64_t size;
};

static int newest_first(const void *a, const void *b)
{
	return COMPARE(((const struct listed_copy *)b)->changed,
		       ((const struct listed_copy *)a)->changed);
}

void perf_map_copy__trim(struct perf_map_copy *copy)
{
	DIR *tmp = copy->untrimmed ? io__open_directory(AT_FDCWD, "/tmp") : NULL;
	ARRAY(struct listed_copy) copies = {0};
	const struct dirent *entry;
	struct listed_copy listed;
	uint64_t total = 0;
	struct stat file;

	if (!tmp)
		return;
	copy->untrimmed = 0;
	while ((entry = readdir(tmp))) {
		if (fnmatch("perf-[0-9]*.map", entry->d_name, 0) ||
		    strlen(entry->d_name) >= sizeof(listed.name) ||
		    fstatat(dirfd(tmp), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) ||
		    file.st_mode != (S_IFREG | PERF_MAP_COPY_MODE) ||
		    file.st_uid != copy->status.st_uid)
			continue;
		listed = (struct listed_copy){.changed = clock__stamp(file.st_ctim),
					      .size = (uint64_t)file.st_size};
		memcpy(listed.name, entry->d_name, strlen(entry->d_name));
		if (array__push(&copies, listed))
			break;
	}
	if (copies.count)
		qsort(copies.items, copies.count, sizeof(listed), newest_first);
	for (size_t i = 0; i < copies.count; i++) {
		total += copies.items[i].size;
		if (i >= COPIES_MAX || total > copy->limit)
			unlinkat(dirfd(tmp), copies.items[i].name, 0);
	}
	free(copies.items);
	closedir(tmp);
}

/* Anyone can put anything at this name, so nothing is written to but a file that we created. */
static int open_copy(struct perf_map_copy *copy, const struct stat *source, off_t offset)
{
	const int flags = O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
	struct stat there;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", copy->pid);
	if (offset) {
		if (offset != copy->status.st_size || lstat(path, &there) ||
		    !io__same_inode(&there, &copy->status))
			return -1;
		fd = open(path, flags);
		if (fd >= 0 && (fstat(fd, &there) || !io__same_inode(&there, &copy->status) ||
				there.st_uid != copy->status.st_uid))
			io__close(&fd);
		return fd;
	}
	/* With a shared /tmp, a recent map of this name is the source, or another namespace's. */
	if (!lstat(path, &there) && !io__same_inode(&there, source) &&
	    (there.st_mode == (S_IFREG | PERF_MAP_COPY_MODE) ||
	     clock__stamp(there.st_mtim) < copy->started - (int64_t)NS_PER_SEC))
		unlink(path);
	return open(path, flags | O_CREAT | O_EXCL, PERF_MAP_COPY_MODE);
}

void perf_map_copy__write(struct perf_map_copy *copy, const struct stat *source, off_t offset,
			  const char *bytes, size_t size)
{
	/* A map is text. This also stops at a hole, which would cost us real space. */
	int fd = memchr(bytes, '\0', size) ? -1 : open_copy(copy, source, offset);

	if (fd < 0)
		return;
	if (pwrite(fd, bytes, size, offset) > 0)
		copy->untrimmed += size;
	/* A report tells by this time whose map it is. */
	futimens(fd, (struct timespec[]){source->st_atim, source->st_mtim});
	fstat(fd, &copy->status);
	close(fd);
	if (!offset || copy->untrimmed > copy->limit / 16)
		perf_map_copy__trim(copy);
}
