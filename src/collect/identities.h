/* Which build each mapped file is. A worker reads it once; then it is known by its stamps. */
#pragma once

#include "base/array.h"
#include "binary/file_job.h"
#include "collect/no_build_id.h"

struct identity;

#define REPEATED_BUDGET ((struct wait_budget){.most = 300 * NS_PER_MS, .percent = 3})

/* Fill in the first seven, and zero the rest. */
struct identities {
	struct pool *pool;
	struct job_context *jobs;
	struct image_set *recorded;
	struct no_build_id *no_build_id;
	const struct notifier *notifier;
	struct file_waits waits;
	struct wait_budget repeated;

	struct table known; /* by the hash of the image as its source gave it */
	struct table scanned; /* the same, if the source gave no times: for that scan alone */
	struct table views; /* of processes, by pid, for that scan too */
	struct table named; /* names that the build-id table has an id for */
	struct table non_elf; /* the last enum finding, plus 1, of inodes that held no ELF file */
	struct identity *last;
	size_t swept;
	ARRAY(struct identity *) overdue;
	uint64_t identified, unreachable;
	bool warned; /* of a file that we may not read */
};

/* These take a mapping of a file as its source reported it, and return 0 or -ENOMEM. */
int identities__prefetch(struct identities *all, uint32_t pid, const struct mapping *mapping);

/* Puts the image to record into @mapping. For data, no file is read: it gets what is known. */
int identities__resolve(struct identities *all, uint32_t pid, struct mapping *mapping);

/* perf gives the table's id for a name to every mapping of that name that has none. */
int identities__note_listed(struct identities *all, const struct image *image);
void identities__forget_listed(struct identities *all);

/* Also ends a scan. */
void identities__tidy(struct identities *all);
void identities__release(struct identities *all);
