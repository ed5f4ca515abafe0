#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

int io__write_all(int fd, const void *bytes, size_t size, size_t *written)
{
	size_t done = 0;
	int ret = 0;

	while (done < size && !ret) {
		ssize_t count = write(fd, (const char *)bytes + done, size - done);

		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			ret = -errno;
	}
	if (written)
		*written = done;
	return ret;
}

int io__read_all(int fd, struct buffer *into)
{
	for (;;) {
		void *end = buffer__reserve(into, 4096);
		ssize_t count;

		if (!end)
			return -ENOMEM;
		count = read(fd, end, into->room - into->size);
		if (count > 0)
			into->size += (size_t)count;
		else if (!count)
			return 0;
		else if (errno != EINTR)
			return -errno;
	}
}

int io__read_file(int dir_fd, const char *path, struct buffer *into)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	int ret;

	into->size = 0;
	if (fd < 0)
		return -errno;
	ret = io__read_all(fd, into);
	close(fd);
	buffer__string(into);
	return ret ? ret : buffer__status(into);
}

long io__read_number(const char *path)
{
	struct buffer text = {0};
	long value = 0;

	if (!io__read_file(AT_FDCWD, path, &text) && text.data)
		value = strtol(text.data, NULL, 10);
	buffer__release(&text);
	return value;
}

DIR *io__open_directory(int dir_fd, const char *path)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	int code = errno;

	if (!directory)
		io__close(&fd);
	errno = code;
	return directory;
}

void io__close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
