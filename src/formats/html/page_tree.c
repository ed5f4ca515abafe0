#include "formats/html/page_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "formats/html/page.h"
#include "profile/heap_frames.h"

/* The importance of all samples of one event. */
#define EVENT_IMPORTANCE 0x1p48
#define MAGNITUDES 256
/*
 * A frame's class is its kind and these bits. The page's switches show or hide whole classes. Each
 * has a [merged] frame, whose number follows those of the profile's frames.
 */
#define CLASS_INLINED 1U
#define CLASS_UNNAMED_JIT 2U
#define CLASS_KIND_SHIFT 2
#define CLASSES 64

static const char merged_name[] = "[merged]";

bool page_tree__is_merged(const struct frame *frame)
{
	return frame->name == merged_name;
}

static unsigned int class_of(const struct profile *profile, uint32_t number)
{
	const struct frame *frame;

	if (number >= profile->frames.count)
		return number - (uint32_t)profile->frames.count;
	frame = profile->frames.items[number];
	return frame->kind << CLASS_KIND_SHIFT | (frame->inlined ? CLASS_INLINED : 0) |
	       (frame->kind == FRAME_JIT && frame->unknown ? CLASS_UNNAMED_JIT : 0);
}

static uint32_t shared_depth(const struct page_path *a, const struct page_path *b)
{
	uint32_t depth = 0;

	while (depth < a->depth && depth < b->depth && a->frames[depth] == b->frames[depth])
		depth++;
	return depth;
}

static int compare_stacks(const struct stack *a, const struct stack *b)
{
	return COMPARE(a->event, b->event) ?: COMPARE(a->depth, b->depth) ?:
		memcmp(a->frames, b->frames, a->depth * sizeof(*a->frames));
}

static int compare_paths(const void *left, const void *right)
{
	const struct page_path *a = left, *b = right;
	const uint32_t depth = shared_depth(a, b);

	if (depth < a->depth && depth < b->depth)
		return COMPARE(a->frames[depth], b->frames[depth]);
	return COMPARE(a->depth, b->depth) ?: compare_stacks(a->stack, b->stack);
}

static int list_paths(struct page_tree *tree, const struct profile *profile)
{
	if (array__reserve(&tree->paths, profile->stacks.count + 1))
		return -ENOMEM;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct stack *stack = profile->stacks.items[i];
		const uint32_t level = page__thread_level(profile, stack);

		if (profile__selects(profile, SHOWN_EVENTS, stack->event))
			tree->paths.items[tree->paths.count++] = (struct page_path){
				stack, .frames = stack->frames + level,
				.depth =
					(uint32_t)heap_frames__owner_depth(profile, stack) - level};
	}
	return 0;
}

static uint64_t importance_of(const struct profile *profile, const struct stack *stack)
{
	const struct profile_event *event = &profile->events.items[stack->event];

	return (uint64_t)(EVENT_IMPORTANCE *
			  (event->counts.period
				   ? (double)stack->counts.period / (double)event->counts.period
				   : (double)stack->counts.samples /
					     (double)event->counts.samples));
}

static int make_nodes(struct page_tree *tree, const struct profile *profile)
{
	struct page_node *nodes;
	uint32_t node = 0;

	qsort(tree->paths.items, tree->paths.count, sizeof(*tree->paths.items), compare_paths);
	tree->nodes.count = 0;
	if (array__push(&tree->nodes, (struct page_node){0}))
		return -ENOMEM;
	for (size_t i = 0; i < tree->paths.count; i++) {
		struct page_path *path = &tree->paths.items[i];
		uint32_t depth = i ? shared_depth(path - 1, path) : 0;

		if (tree->nodes.count > INT32_MAX || array__reserve(&tree->nodes, path->depth))
			return -ENOMEM;
		nodes = tree->nodes.items;
		while (nodes[node].depth > depth)
			node = nodes[node].parent;
		for (; depth < path->depth; depth++) {
			nodes[tree->nodes.count] =
				(struct page_node){path->frames[depth], node, .depth = depth + 1};
			node = (uint32_t)tree->nodes.count++;
		}
		path->node = node;
		nodes[node].importance += importance_of(profile, path->stack);
	}
	nodes = tree->nodes.items;
	for (size_t i = tree->nodes.count - 1; i; i--)
		nodes[nodes[i].parent].importance += nodes[i].importance;
	return 0;
}

/* Four for each power of two. */
static unsigned int magnitude_of(const struct page_node *node)
{
	const unsigned int top = 63 - (unsigned int)__builtin_clzll(node->importance | 4);

	return 4 * top + (node->importance >> (top - 2) & 3);
}

/* The lowest magnitude from which on there are at most @most nodes. */
static unsigned int least_magnitude(const struct page_tree *tree, size_t most)
{
	size_t counts[MAGNITUDES] = {0}, sum = 0;
	unsigned int least = MAGNITUDES;

	for (size_t i = 0; i < tree->nodes.count; i++)
		counts[magnitude_of(&tree->nodes.items[i])]++;
	while (least && (sum += counts[least - 1]) <= most)
		least--;
	return least;
}

/*
 * After its first @kept frames, a path keeps the innermost frame of each class, so that self stays
 * exact under every switch. A gap becomes the [merged] of the class that follows it.
 */
static int shorten(struct page_path *path, uint32_t kept, const struct profile *profile)
{
	uint32_t tail[2 * CLASSES], *const end = tail + ARRAY_SIZE(tail), *first = end, *frames;
	uint64_t seen = 0;
	uint32_t gap = 0;

	for (uint32_t level = path->depth; level-- > kept;) {
		const uint32_t class = class_of(profile, path->frames[level]);

		if (!(seen & 1ULL << class)) {
			*--first = path->frames[level];
			gap = (uint32_t)profile->frames.count + class;
		} else if (*first != gap) {
			*--first = gap;
		}
		seen |= 1ULL << class;
	}
	if (kept + (end - first) >= path->depth)
		return 0;
	frames = malloc((kept + (size_t)(end - first)) * sizeof(*frames));
	if (!frames)
		return -ENOMEM;
	memcpy(mempcpy(frames, path->frames, kept * sizeof(*frames)), first,
	       (size_t)(end - first) * sizeof(*frames));
	free(path->shortened);
	path->frames = path->shortened = frames;
	path->depth = kept + (uint32_t)(end - first);
	return 0;
}

/* Leaves at most @most nodes as they are, besides the threads. */
static int shorten_rarest(struct page_tree *tree, const struct profile *profile, size_t most)
{
	const unsigned int least = least_magnitude(tree, most);
	const struct page_node *nodes = tree->nodes.items;

	tree->merged_samples = 0;
	for (size_t i = 0; i < tree->paths.count; i++) {
		struct page_path *path = &tree->paths.items[i];
		const struct page_node *node = &nodes[path->node];

		while (node->depth > 1 && magnitude_of(node) < least)
			node = &nodes[node->parent];
		if (shorten(path, node->depth, profile))
			return -ENOMEM;
		tree->merged_samples += path->shortened ? path->stack->counts.samples : 0;
	}
	return 0;
}

static struct frame frame_numbered(const struct profile *profile, uint32_t number)
{
	const unsigned int class = class_of(profile, number);
	struct frame merged = {merged_name, .file = "", .kind = class >> CLASS_KIND_SHIFT,
			       .inlined = class & CLASS_INLINED};

	if (class & CLASS_UNNAMED_JIT) {
		merged.file = "//anon";
		merged.label = (char *)merged_name;
		merged.unknown = UNKNOWN_ANONYMOUS;
	}
	return number < profile->frames.count ? *profile->frames.items[number] : merged;
}

/* Nothing that no node shows may reach the page, which is made to be shared. */
static int list_frames(struct page_tree *tree, const struct profile *profile)
{
	const size_t count = profile->frames.count + CLASSES;
	uint32_t *numbers = calloc(count, sizeof(*numbers));

	tree->copies = calloc(count, sizeof(*tree->copies));
	if (!numbers || !tree->copies || array__reserve(&tree->used.frames, count)) {
		free(numbers);
		return -ENOMEM;
	}
	for (size_t i = 1; i < tree->nodes.count; i++)
		numbers[tree->nodes.items[i].frame] = true;
	for (uint32_t i = 0; i < count; i++) {
		struct frame *copy = &tree->copies[tree->used.frames.count];

		if (!numbers[i])
			continue;
		*copy = frame_numbered(profile, i);
		numbers[i] = copy->index = (uint32_t)tree->used.frames.count;
		tree->used.frames.items[tree->used.frames.count++] = copy;
	}
	for (size_t i = 1; i < tree->nodes.count; i++)
		tree->nodes.items[i].frame = numbers[tree->nodes.items[i].frame];
	free(numbers);
	return 0;
}

int page_tree__make(struct page_tree *tree, const struct profile *profile, size_t most_nodes)
{
	int ret;

	*tree = (struct page_tree){0};
	ret = list_paths(tree, profile) ?: make_nodes(tree, profile);
	/* The innermost frames that stay take nodes too, and only a trial tells how many. */
	for (size_t most = most_nodes / 4 * 3; !ret && most && tree->nodes.count > most_nodes;
	     most /= 3)
		ret = shorten_rarest(tree, profile, most) ?: make_nodes(tree, profile);
	return ret ?: list_frames(tree, profile);
}

void page_tree__release(struct page_tree *tree)
{
	for (size_t i = 0; i < tree->paths.count; i++)
		free(tree->paths.items[i].shortened);
	free(tree->paths.items);
	free(tree->nodes.items);
	free(tree->used.frames.items);
	free(tree->copies);
}
