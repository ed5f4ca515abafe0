/* File systems that a server answers for, FUSE and NFS, and that hang when it does. */
#pragma once

#include "event/image.h"

/* Does not touch the file system itself. */
bool remote__holds(const struct file_id *file);

/*
 * Calls @work, which is about to touch @file. A thread whose request a FUSE server has taken cannot
 * even be killed, and would keep the tracer from exiting. So for a remote file, @work runs in a
 * process of its own, which shares this thread's memory but none of its descriptors.
 */
void remote__call(const struct file_id *file, void (*work)(void *context), void *context);
