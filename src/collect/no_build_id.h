/*
 * Files that have no build-id, and are recorded by their path alone. perf takes whatever is at that
 * path for them, so those that samples hit are looked at again before each output file is closed.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "binary/file_job.h"
#include "binary/store.h"

struct sampled_file;

/* Fill in the first four, and zero the rest. */
struct no_build_id {
	struct pool *pool;
	struct binary_store *store;
	const struct notifier *notifier;
	struct file_waits waits;

	ARRAY(struct sampled_file) sampled;
	bool warned;
};

/* The path of the recorded @image has just led to its file, which had @status. 0 or -ENOMEM. */
int no_build_id__note(struct no_build_id *all, struct image *image, const struct stat *status);
int no_build_id__hit(struct no_build_id *all, struct binary *binary);

/* As binaries__list_changed(). */
int no_build_id__list_changed(struct no_build_id *all,
			      int (*list)(void *context, struct image *image), void *context);

void no_build_id__release(struct no_build_id *all);
