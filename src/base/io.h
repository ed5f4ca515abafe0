/* Whole reads and writes on descriptors. All return 0 or a negative errno. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* Waits out EINTR and EAGAIN. @written, unless NULL, gets the bytes that went out, also on error.
 */
int io__write_all(int fd, const void *bytes, size_t size, size_t *written);

/* Appends all that is left to read. */
int io__read_all(int fd, struct buffer *into);

/* Replaces the buffer's contents by the file's, with a NUL after them. */
int io__read_file(int dir_fd, const char *path, struct buffer *into);

/* Closes *@fd unless it is negative, and sets it to -1. */
void io__close(int *fd);
