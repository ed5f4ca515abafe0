/*
 * The data is a row of columns of numbers. A column has its length in four bytes, the bytes of its
 * largest number in one, and then the lowest byte of each number, the next byte of each, and so on.
 * Such planes compress well, and a browser reads them quickly. The first column is the JSON.
 */
#include "formats/html/page_data.h"

#include <stdlib.h>
#include <string.h>

#include "base/gzip.h"
#include "base/macros.h"
#include "base/radix_sort.h"

struct packer {
	struct gzip *gzip;
	struct buffer plain, *packed;
	ARRAY(uint64_t) column;
	bool failed;
};

static void add(struct packer *packer, uint64_t value)
{
	packer->failed |= array__push(&packer->column, value) != 0;
}

static void start_planes(struct packer *packer, size_t length, uint8_t width)
{
	buffer__append(&packer->plain, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
	buffer__append(&packer->plain, &width, 1);
}

static void end_column(struct packer *packer)
{
	const size_t length = packer->column.count;
	uint64_t bits = 1;
	uint8_t width;

	for (size_t i = 0; i < length; i++)
		bits |= packer->column.items[i];
	width = (uint8_t)(8 - __builtin_clzll(bits) / 8);
	start_planes(packer, length, width);
	for (unsigned int byte = 0; byte < width; byte++) {
		uint8_t *plane = buffer__reserve(&packer->plain, length + 1);

		for (size_t i = 0; plane && i < length; i++)
			plane[i] = (uint8_t)(packer->column.items[i] >> 8 * byte);
		packer->plain.size += plane ? length : 0;
		gzip__compress(packer->gzip, &packer->plain, packer->packed, false);
	}
	packer->column.count = 0;
}

/* Packs @value for each i below @count. */
#define PACK(packer, count, value)                   \
	do {                                         \
		for (size_t i = 0; i < (count); i++) \
			add(packer, value);          \
		end_column(packer);                  \
	} while (0)

static void pack_frames(struct packer *packer, const struct page *page)
{
	const struct ranking *lists = page->lists, *functions = &lists[LIST_FUNCTIONS];
	const struct frame *frames = page->tree.copies;
	const size_t count = page->tree.used.frames.count;

	PACK(packer, functions->count, lists[LIST_CATEGORIES].ranks[functions->firsts[i]->index]);
	PACK(packer, functions->count, lists[LIST_FILES].ranks[functions->firsts[i]->index]);
	PACK(packer, functions->count, functions->firsts[i]->unknown);
	PACK(packer, count, functions->ranks[i]);
	PACK(packer, count, frames[i].inlined);
	PACK(packer, count, lists[LIST_SOURCES].ranks[i]);
	PACK(packer, count, frames[i].line);
}

/*
 * A node is given by how many calls return before it, and by its place among the frames that its
 * caller's frame has been seen to call. Both are nearly always small. A third column has the frame
 * each time that it is a new one there.
 */
static void pack_tree(struct packer *packer, const struct page_tree *tree)
{
	const struct page_node *nodes = tree->nodes.items;
	uint32_t *callee_counts = calloc(tree->used.frames.count + 1, sizeof(*callee_counts));
	ARRAY(uint32_t) firsts = {0};
	struct table places = {0}; /* by caller and callee, as an offset from 1 */

	PACK(packer, tree->nodes.count - 1, nodes[i].depth + 1 - nodes[i + 1].depth);
	packer->failed |= !callee_counts;
	for (size_t i = 1; !packer->failed && i < tree->nodes.count; i++) {
		const uint32_t caller = nodes[i].parent ? nodes[nodes[i].parent].frame + 1 : 0;
		const uint64_t call = (uint64_t)caller << 32 | nodes[i].frame;
		uintptr_t place = (uintptr_t)table__get(&places, call);

		if (!place) {
			place = ++callee_counts[caller];
			packer->failed |= table__put(&places, call, (void *)place) ||
					  array__push(&firsts, nodes[i].frame);
		}
		add(packer, place - 1);
	}
	end_column(packer);
	PACK(packer, firsts.count, firsts.items[i]);
	table__release(&places);
	free(firsts.items);
	free(callee_counts);
}

/* Among the events that the page has. A comparison has one, on both sides. */
static uint32_t event_of(const struct page *page, const struct stack *stack)
{
	uint32_t place = 0;

	for (uint32_t i = 0; !page->comparison && i < stack->event; i++)
		place += page__shows(&page->profile->events.items[i]);
	return place;
}

struct ranked_path {
	uint32_t entries, path;
};

static uint64_t rarity_of(const void *ranked)
{
	return UINT32_MAX - ((const struct ranked_path *)ranked)->entries;
}

/*
 * The commonest stack gets the number 0, so that the high bytes of most samples' numbers are alike.
 * Stacks that are equally common stay in the order of their nodes, of which only the steps are
 * kept.
 */
static void pack_stacks(struct packer *packer, const struct page *page, uint32_t *numbers)
{
	const struct page_path *paths = page->tree.paths.items;
	const size_t count = page->tree.paths.count;
	ARRAY(struct ranked_path) ranked = {0};

	for (size_t i = 0; i < page->log.entries.count; i++)
		numbers[page->log.entries.items[i].stack]++;
	for (uint32_t i = 0; i < count; i++)
		packer->failed |= array__push(&ranked, ((struct ranked_path){numbers[i], i})) != 0;
	packer->failed |= radix_sort(&ranked, rarity_of) != 0;
	for (uint32_t i = 0; i < ranked.count; i++)
		numbers[ranked.items[i].path] = i;
	PACK(packer, ranked.count,
	     paths[ranked.items[i].path].node - (i ? paths[ranked.items[i - 1].path].node : 0));
	PACK(packer, ranked.count, page->task_of_path[ranked.items[i].path]);
	PACK(packer, ranked.count, event_of(page, paths[ranked.items[i].path].stack));
	free(ranked.items);
}

static void pack_samples(struct packer *packer, const struct page *page)
{
	const struct log_entry *entries = page->log.entries.items;
	const size_t count = page->log.entries.count;
	uint32_t *numbers = calloc(page->tree.paths.count + 1, sizeof(*numbers));

	packer->failed |= !numbers;
	if (!numbers)
		return;
	pack_stacks(packer, page, numbers);
	PACK(packer, count, entries[i].time - (i ? entries[i - 1].time : 0));
	PACK(packer, count, numbers[entries[i].stack]);
	PACK(packer, count, entries[i].samples);
	PACK(packer, count, entries[i].period);
	free(numbers);
}

int page__pack(const struct page *page, struct buffer *packed)
{
	struct packer packer = {gzip__new(), .packed = packed};
	struct buffer meta = {0};
	int ret = packer.gzip ? page__write_meta(page, &meta) : -ENOMEM;

	if (!ret) {
		start_planes(&packer, meta.size, 1);
		buffer__append(&packer.plain, meta.data, meta.size);
		pack_frames(&packer, page);
		gzip__expect_noise(packer.gzip, packed);
		pack_tree(&packer, &page->tree);
		pack_samples(&packer, page);
		gzip__compress(packer.gzip, &packer.plain, packed, true);
	}
	buffer__release(&meta);
	buffer__release(&packer.plain);
	free(packer.column.items);
	gzip__free(packer.gzip);
	return ret ?: packer.failed ? -ENOMEM : buffer__status(packed);
}
