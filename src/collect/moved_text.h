/*
 * Text that a loader has copied into huge pages and put in the place of the original. It is taken
 * for the file's only if it lies where that file's text belongs, and holds the same bytes.
 */
#pragma once

#include "collect/collector_part.h"
#include "model/maps.h"

struct moved_text {
	struct collector_part part;
	struct table misses; /* by pid: compilers make much code that is no file's */
	uint64_t cleared; /* when the misses were last cleared */
	struct wait_budget huge, small; /* for ranges of at least a huge page, and for the rest */
};

extern const struct collector_part_ops moved_text__ops;

/* Whether a mapping, as its source reported it, has no file that a reader could use. */
bool moved_text__could_be(const struct mapping *mapping);

/*
 * Looks at @mappings[@at], which could be such text. If it is, sets its offset, puts into @file a
 * mapping of the file, recorded already or not, with a reference to its image, and returns 1.
 * Else returns 0 or -ENOMEM. Most code is ruled out without a system call.
 */
int moved_text__find(struct moved_text *self, uint32_t pid, const struct maps *before,
		     struct mapping *mappings, size_t count, size_t at, struct mapping *file);
