#include "binaries/target.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/io.h"

static bool hash_link(int dir_fd, const char *name, uint64_t *hash)
{
	char text[PATH_MAX];
	ssize_t size = readlinkat(dir_fd, name, text, sizeof(text));

	if (size > 0)
		*hash = hash__bytes(*hash, text, (size_t)size) | 1;
	return size > 0;
}

static bool open_task(struct target *target, uint32_t tid)
{
	char path[32];

	/* Not /proc/PID/task/TID, which has no map_files. */
	snprintf(path, sizeof(path), "/proc/%u", tid);
	*target = (struct target){.dir_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
	if (target->dir_fd >= 0 && hash_link(target->dir_fd, "root", &target->view) &&
	    hash_link(target->dir_fd, "ns/mnt", &target->view))
		return true;
	target__close(target);
	return false;
}

bool target__open(struct target *target, uint32_t pid)
{
	const struct dirent *entry;
	unsigned int tries = 8;
	char path[32];
	DIR *threads;

	if (open_task(target, pid))
		return true;
	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	threads = opendir(path);
	if (!threads)
		return false;
	while (tries-- && (entry = readdir(threads))) {
		uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);

		if (tid && tid != pid && open_task(target, tid))
			break;
	}
	closedir(threads);
	return target->dir_fd >= 0;
}

void target__close(struct target *target)
{
	io__close(&target->dir_fd);
	target->view = 0;
}

uint64_t target__view_of(uint32_t pid)
{
	struct target target;

	target__open(&target, pid);
	io__close(&target.dir_fd);
	return target.view;
}

bool target__read(const struct target *target, uint64_t address, void *into, size_t size)
{
	int fd = openat(target->dir_fd, "mem", O_RDONLY | O_CLOEXEC);
	bool whole = fd >= 0 && pread(fd, into, size, (off_t)address) == (ssize_t)size;

	io__close(&fd);
	return whole;
}
