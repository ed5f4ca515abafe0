/* Stretches of a binary's code whose frames are not what its tables say. Zero is empty. */
#pragma once

#include "base/array.h"
#include "unwind/rules.h"

/* A binary has a handful, so they are searched in turn. */
#define FRAME_RANGES_MAX 32

struct frame_range {
	uint64_t start, end;
	enum frame_layout layout;
	bool only_interrupted; /* calls from there are described rightly */
};

struct frame_ranges {
	ARRAY(struct frame_range) list;
};

static inline int frame_ranges__add(struct frame_ranges *ranges, struct frame_range range)
{
	return ranges->list.count < FRAME_RANGES_MAX ? array__push(&ranges->list, range) : 0;
}

static inline void frame_ranges__apply(const struct frame_ranges *ranges, uint64_t address,
				       bool interrupted, struct unwind_rules *rules)
{
	for (size_t i = 0; i < ranges->list.count; i++) {
		const struct frame_range *range = &ranges->list.items[i];

		if (address >= range->start && address < range->end && rules->layout &&
		    (interrupted || !range->only_interrupted))
			rules->layout = range->layout;
	}
}
