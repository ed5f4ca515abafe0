#include "capture/heap/heap_blocks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "model/event_copy.h"
#include "model/maps.h"

struct code_change {
	const struct mapping *now;
	struct script_function_set *names;
};

static struct heap_block *copy_block(const struct heap_block *block)
{
	struct heap_block *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *block;
	copy->sample = event__copy(block->sample);
	if (copy->sample)
		return copy;
	free(copy);
	return NULL;
}

static void free_block(struct heap_block *block)
{
	if (block)
		event__release(block->sample);
	free(block);
}

/* The index of the first map that ends after @address. */
static size_t map_index(const struct heap_blocks *blocks, uint64_t address)
{
	size_t low = 0, high = blocks->maps.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct heap_block *map = blocks->maps.items[middle];

		if (map->start + map->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int insert_map(struct heap_blocks *blocks, const struct heap_block *map)
{
	const size_t at = map_index(blocks, map->start);
	struct heap_block *copy = array__reserve(&blocks->maps, 1) ? NULL : copy_block(map);

	if (!copy)
		return -ENOMEM;
	memmove(blocks->maps.items + at + 1, blocks->maps.items + at,
		(blocks->maps.count++ - at) * sizeof(struct heap_block *));
	blocks->maps.items[at] = copy;
	return 0;
}

/* The parts of a map share its weight by their sizes. */
static struct heap_block part_of(struct heap_block map, uint64_t start, uint64_t end)
{
	map.weight = (uint64_t)((unsigned __int128)map.weight * (end - start) / map.size);
	map.start = start;
	map.size = end - start;
	return map;
}

static int cut_map(struct heap_blocks *blocks, size_t at, uint64_t start, uint64_t end,
		   heap_block_fn released, void *context)
{
	struct heap_block *map = blocks->maps.items[at], part;
	const uint64_t map_end = map->start + map->size;
	int ret;

	part = part_of(*map, MAX(start, map->start), MIN(end, map_end));
	ret = released(context, &part);
	memmove(blocks->maps.items + at, blocks->maps.items + at + 1,
		(--blocks->maps.count - at) * sizeof(struct heap_block *));
	if (!ret && map->start < start) {
		part = part_of(*map, map->start, start);
		ret = insert_map(blocks, &part);
	}
	if (!ret && end < map_end) {
		part = part_of(*map, end, map_end);
		ret = insert_map(blocks, &part);
	}
	free_block(map);
	return ret;
}

int heap_blocks__unmap(struct heap_blocks *blocks, uint64_t start, uint64_t size,
		       heap_block_fn released, void *context)
{
	size_t at;
	int ret = 0;

	while (!ret && start < start + size &&
	       (at = map_index(blocks, start)) < blocks->maps.count &&
	       blocks->maps.items[at]->start < start + size)
		ret = cut_map(blocks, at, start, start + size, released, context);
	return ret;
}

int heap_blocks__free(struct heap_blocks *blocks, uint64_t address, heap_block_fn released,
		      void *context)
{
	const struct heap_block *block = table__get(&blocks->by_address, address);
	int ret = block ? released(context, block) : 0;

	free_block(table__remove(&blocks->by_address, address));
	return ret;
}

static int note_code(struct heap_blocks *blocks, const struct sample_event *sample)
{
	const struct mapping *mapping = NULL;

	for (uint32_t i = 0; i < MAX(sample->depth, 1); i++) {
		const uint64_t address = sample->depth ? sample->frames[i].address : sample->ip;
		bool known = false;

		if ((sample->depth && sample->frames[i].kind == STACK_SCRIPT) ||
		    mapping__holds(mapping, address) ||
		    !(mapping = maps__find(sample->maps, address)))
			continue;
		for (size_t at = 0; !known && at < blocks->code.count; at++)
			known = mapping__holds(&blocks->code.items[at], address);
		if (!known && array__push(&blocks->code,
					  ((struct mapping){mapping->start, .end = mapping->end})))
			return -ENOMEM;
	}
	return 0;
}

int heap_blocks__add(struct heap_blocks *blocks, const struct heap_block *block, bool is_map,
		     heap_block_fn released, void *context)
{
	struct heap_block *copy;
	int ret = note_code(blocks, &block->sample->sample);

	if (ret)
		return ret;
	if (is_map)
		return heap_blocks__unmap(blocks, block->start, block->size, released, context)
			       ?: insert_map(blocks, block);
	ret = heap_blocks__free(blocks, block->start, released, context);
	copy = ret ? NULL : copy_block(block);
	if (copy && !table__put(&blocks->by_address, block->start, copy))
		return 0;
	free_block(copy);
	return ret ?: -ENOMEM;
}

const struct heap_block *heap_blocks__find(const struct heap_blocks *blocks, uint64_t address,
					   bool is_map)
{
	size_t at;

	if (!is_map)
		return table__get(&blocks->by_address, address);
	at = map_index(blocks, address);
	return at < blocks->maps.count && blocks->maps.items[at]->start == address
		       ? blocks->maps.items[at]
		       : NULL;
}

int heap_blocks__for_each(const struct heap_blocks *blocks, heap_block_fn visit, void *context)
{
	const struct heap_block *block;
	int ret = 0;

	table__for_each(&blocks->by_address, block)
		ret = ret ?: visit(context, block);
	for (size_t i = 0; !ret && i < blocks->maps.count; i++)
		ret = visit(context, blocks->maps.items[i]);
	return ret;
}

/* The mapping that @address had in @sample, if the change has put something else there. */
static const struct mapping *replaced(const struct sample_event *sample, uint64_t address,
				      const struct mapping *now)
{
	const struct mapping *old =
		mapping__holds(now, address) ? maps__find(sample->maps, address) : NULL;

	if (old && now->image && (now->prot & PROT_EXEC) &&
	    !strcmp(old->image->info.name, now->image->info.name) &&
	    build_id__equal(&old->image->info.build_id, &now->image->info.build_id) &&
	    (!image__has_offsets(old->image) ||
	     old->start - old->offset == now->start - now->offset))
		return NULL;
	return old;
}

static int rename_unloaded(void *context, const struct heap_block *block)
{
	const struct code_change *change = context;
	struct sample_event *sample = &block->sample->sample;
	struct stack_frame *frames = (struct stack_frame *)sample->frames; /* the copy's own */
	char name[300];

	if (replaced(sample, sample->ip, change->now))
		sample->ip = 0;
	for (struct stack_frame *frame = frames; frame != frames + sample->depth; frame++) {
		const struct script_function *function;
		const struct mapping *old;

		if (frame->kind == STACK_SCRIPT ||
		    !(old = replaced(sample, frame->address, change->now)))
			continue;
		snprintf(name, sizeof(name), "[unloaded %s]", basename(old->image->info.name));
		function = script_function_set__intern(
			change->names, &(struct script_function_info){.name = name});
		if (!function)
			return -ENOMEM;
		*frame = (struct stack_frame){.function = script_function__get(function),
					      .kind = STACK_SCRIPT};
	}
	return 0;
}

int heap_blocks__note_mapping(struct heap_blocks *blocks, const struct mapping *now,
			      struct script_function_set *names)
{
	const bool is_code = now->image && (now->prot & PROT_EXEC);
	bool touched = false;

	/* A rescan follows, and says what is there. */
	if (now->image && now->image->info.kind == IMAGE_UNCERTAIN)
		return 0;
	for (size_t i = blocks->code.count; i--;) {
		struct mapping *code = &blocks->code.items[i];

		touched |= code->start < now->end && now->start < code->end;
		if (!is_code && now->start <= code->start && code->end <= now->end)
			*code = blocks->code.items[--blocks->code.count];
	}
	return touched ? heap_blocks__for_each(blocks, rename_unloaded,
					       &(struct code_change){now, names})
		       : 0;
}

void heap_blocks__release(struct heap_blocks *blocks)
{
	struct heap_block *block;

	table__for_each(&blocks->by_address, block)
		free_block(block);
	table__release(&blocks->by_address);
	for (size_t i = 0; i < blocks->maps.count; i++)
		free_block(blocks->maps.items[i]);
	free(blocks->maps.items);
	free(blocks->code.items);
}
