/*
 * The file in the owner's cache that has the names of one image's sampled functions, with a line
 * "OFFSET SIZE NAME" for each. For worker threads. Both return 0 or a negative errno.
 */
#pragma once

#include "binary/job_context.h"

/* Leaves @text empty if there is no such file yet. */
int kept_names__read(struct job_context *jobs, const struct image *image, struct buffer *text);

/* Adds those of @lines that the file lacks. */
int kept_names__add(struct job_context *jobs, const struct image *image, struct buffer *lines);

/* Appends one line. */
void kept_names__format(struct buffer *lines, uint64_t offset, uint64_t size, const char *name);
