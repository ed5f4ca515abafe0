/*
 * Opens paths that others control, under the rule of trust.h. A device or a FIFO is never opened,
 * since opening alone can block or act. Each function returns a descriptor or a negative errno:
 * -ENODEV if the path leads to anything but a regular file.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

/* For reading. Follows links. @status may be NULL. */
int regular_file__open(int dir_fd, const char *path, struct stat *status);
/* The same for a path that @author chose: see trust__find_for(). Not for /proc and /sys. */
int regular_file__open_for(uid_t author, const char *path, struct stat *status);
/* The same for a path that is put together as by printf(). */
int regular_file__openf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * An O_PATH descriptor, by which a file can be examined before it is opened. Follows links. The
 * entries of /proc and /sys are refused too.
 */
int regular_file__find(int dir_fd, const char *path, struct stat *status);

/* The same, as a process whose root is @root in @dir_fd sees @path: nothing leads outside. */
int regular_file__find_in_root(int dir_fd, const char *root, const char *path, struct stat *status);

/* Opens for reading the very file that was found, with the caller's present permissions. */
int regular_file__reopen(int found_fd);

/* Reads the file at @fd, which may be a negative errno, and closes it. -EFBIG past a gigabyte. */
int regular_file__read(int fd, struct buffer *text);
