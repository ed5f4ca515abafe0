#include "base/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/io.h"
#include "base/trust.h"

#define TEXT_SIZE_MAX (1 << 30)
/* O_NONBLOCK: a lease on the file fails the open instead of holding it up. */
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static int keep_if_regular(int fd, struct stat *status)
{
	struct stat unused;
	int ret;

	if (fd < 0)
		return fd;
	if (!status)
		status = &unused;
	if (fstat(fd, status))
		ret = -errno;
	else if (!S_ISREG(status->st_mode))
		ret = -ENODEV;
	else
		return fd;
	close(fd);
	return ret;
}

/* These call their entries regular, but reading one can block, or take data from its reader. */
static bool is_kernel_interface(int fd)
{
	struct statfs system;

	if (fstatfs(fd, &system))
		return false;
	return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
	       system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

static int keep_if_stored(int fd, struct stat *status)
{
	fd = keep_if_regular(fd, status);
	if (fd < 0 || !is_kernel_interface(fd))
		return fd;
	close(fd);
	return -ENODEV;
}

int regular_file__find(int dir_fd, const char *path, struct stat *status)
{
	return keep_if_stored(trust__open(dir_fd, path, O_PATH), status);
}

int regular_file__find_in_root(int dir_fd, const char *root, const char *path, struct stat *status)
{
	int root_fd = openat(dir_fd, root, O_PATH | O_DIRECTORY | O_CLOEXEC), fd;

	if (root_fd < 0)
		return -errno;
	fd = keep_if_stored(
		trust__find(root_fd, path, &(struct path_walk){.use = PATH_READ_IN_ROOT}), status);
	close(root_fd);
	return fd;
}

int regular_file__reopen(int found_fd)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", found_fd);
	fd = open(path, READ_FLAGS);
	return fd < 0 ? -errno : fd;
}

/* Takes over @found, which may be a negative errno. */
static int open_found(int found, int dir_fd, const char *path, struct stat *status)
{
	int fd;

	if (found < 0)
		return found;
	fd = regular_file__reopen(found);
	close(found);
	/* A reader may run where /proc is not mounted. */
	if (fd == -ENOENT)
		fd = keep_if_regular(trust__open(dir_fd, path, READ_FLAGS), status);
	return fd;
}

int regular_file__open(int dir_fd, const char *path, struct stat *status)
{
	return open_found(keep_if_regular(trust__open(dir_fd, path, O_PATH), status), dir_fd, path,
			  status);
}

int regular_file__open_for(uid_t author, const char *path, struct stat *status)
{
	return open_found(keep_if_stored(trust__find_for(author, path), status), AT_FDCWD, path,
			  status);
}

int regular_file__read(int fd, struct buffer *text)
{
	struct stat status;
	int ret;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status))
		ret = -errno;
	else if (status.st_size > TEXT_SIZE_MAX)
		ret = -EFBIG;
	else if (!buffer__reserve(text, (size_t)status.st_size + BUFSIZ))
		ret = -ENOMEM;
	else
		ret = io__read_all(fd, text);
	close(fd);
	buffer__string(text);
	return ret ? ret : buffer__status(text);
}

int regular_file__openf(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int size;

	va_start(arguments, format);
	size = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return (size_t)size < sizeof(path) ? regular_file__open(AT_FDCWD, path, NULL)
					   : -ENAMETOOLONG;
}
