/* The sampled blocks of one program that have not been released, each with its sample. */
#pragma once

#include "base/array.h"
#include "event/event.h"

struct heap_block {
	uint64_t start, size;
	uint64_t weight; /* the bytes that it stands for */
	uint32_t serial; /* the library's */
	bool is_untracked;
	struct event *sample; /* a copy of its allocation's */
};

/* Zero is empty. */
struct heap_blocks {
	struct table by_address;
	ARRAY(struct heap_block *) maps; /* those that can be released in parts, by address */
	ARRAY(struct mapping) code; /* the ranges that frames lie in */
};

/* Takes a block, or the part of one, that is being looked at. 0 or a negative errno. */
typedef int (*heap_block_fn)(void *context, const struct heap_block *block);

/* Copies @block and its sample. What was at its place is given to @released. */
int heap_blocks__add(struct heap_blocks *blocks, const struct heap_block *block, bool is_map,
		     heap_block_fn released, void *context);
int heap_blocks__free(struct heap_blocks *blocks, uint64_t address, heap_block_fn released,
		      void *context);
int heap_blocks__unmap(struct heap_blocks *blocks, uint64_t start, uint64_t size,
		       heap_block_fn released, void *context);

/* The block or map that starts at @address, or NULL. */
const struct heap_block *heap_blocks__find(const struct heap_blocks *blocks, uint64_t address,
					   bool is_map);
int heap_blocks__for_each(const struct heap_blocks *blocks, heap_block_fn visit, void *context);

/*
 * A range now holds @now. Readers name a sample by the mappings at its time, so frames in code that
 * has gone become "[unloaded FILE]". 0 or -ENOMEM.
 */
int heap_blocks__note_mapping(struct heap_blocks *blocks, const struct mapping *now,
			      struct script_function_set *names);

void heap_blocks__release(struct heap_blocks *blocks);
