/*
 * Files that have no build-id, and are recorded by their path alone. perf takes whatever is at that
 * path for them, so those that samples hit are looked at again before each output file is closed.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "binaries/workers.h"
#include "event/image.h"

/* Fill in the first two, and zero the rest. */
struct bare_files {
	struct workers *workers;
	const struct notifier *notifier;

	struct table files; /* by recorded image */
	size_t swept;
	struct patience local, remote;
	bool warned;
};

/* The path of the recorded @image has just led to its file, which had @status. 0 or -ENOMEM. */
int bare_files__note(struct bare_files *all, struct image *image, const struct stat *status);
void bare_files__hit(struct bare_files *all, const struct image *image);

/* As binaries__disown_changed(). */
int bare_files__disown_changed(struct bare_files *all,
			       int (*list)(void *context, struct image *image), void *context);

void bare_files__tidy(struct bare_files *all);
void bare_files__release(struct bare_files *all);
