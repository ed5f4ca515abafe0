/* One range of an address space and what it shows. */
#pragma once

#include <sys/mman.h>

#include "event/image.h"

struct mapping {
	uint64_t start, end; /* start < end */
	uint64_t offset; /* in the file; for the kernel's map, the address of _text */
	uint32_t prot; /* PROT_READ, PROT_WRITE, PROT_EXEC */
	uint32_t flags; /* MAP_PRIVATE or MAP_SHARED, and MAP_HUGETLB */
	struct image *image; /* borrowed, unless the holder says otherwise */
};

/* @mapping may be NULL. */
static inline bool mapping__holds(const struct mapping *mapping, uint64_t address)
{
	return mapping && address >= mapping->start && address < mapping->end;
}

/* The part of @mapping from @start to @end, which must overlap it. */
static inline struct mapping mapping__clip(struct mapping mapping, uint64_t start, uint64_t end)
{
	if (start > mapping.start) {
		if (mapping.image && image__has_offsets(mapping.image))
			mapping.offset += start - mapping.start;
		mapping.start = start;
	}
	if (end < mapping.end)
		mapping.end = end;
	return mapping;
}
