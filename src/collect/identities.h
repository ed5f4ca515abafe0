/* Which build each mapped file is. A worker reads it once; then it is known by its stamps. */
#pragma once

#include "collect/collector_part.h"

struct identity;

struct identities {
	struct collector_part part;
	struct wait_budget repeated;
	struct table known; /* by the hash of the image as its source gave it */
	struct table scanned; /* the same, if the source gave no times: for that scan alone */
	struct table views; /* of processes, by pid, for that scan too */
	struct table named; /* names that the build-id table has an id for */
	struct table non_elf; /* the last enum finding, plus 1, of inodes that held no ELF file */
	struct table builds; /* the start of the code that each build ID stands for, by its hash */
	struct table
		ctimes; /* the first of each file, by the hash of its other stamps and its name */
	struct table
		starts; /* dates: when each process of that scan can first have mapped a file */
	struct identity *last;
	size_t swept;
	uint64_t identified, unreachable;
	bool warned; /* of a file that we may not read */
	bool cache_is_slow; /* so it is asked no more */
};

/* Tidying also ends a scan. */
extern const struct collector_part_ops identities__ops;

/* These take a mapping of a file as its source reported it, and return 0 or -ENOMEM. */
int identities__prefetch(struct identities *all, uint32_t pid, const struct mapping *mapping);

/* Puts the image to record into @mapping. For data, no file is read: it gets what is known. */
int identities__resolve(struct identities *all, uint32_t pid, struct mapping *mapping);

/* perf gives the table's id for a name to every mapping of that name that has none. */
int identities__note_listed(struct identities *all, const struct image *image);
