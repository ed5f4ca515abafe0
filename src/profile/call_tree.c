#include "profile/call_tree.h"

#include <stdlib.h>

#include "base/macros.h"

/* The calls of the last stack, which the next may go on with. */
struct path {
	ARRAY(size_t) calls;
};

static void close_calls(struct call_tree *tree, struct path *path, size_t depth)
{
	while (path->calls.count > depth) {
		struct call *call = &tree->calls.items[path->calls.items[--path->calls.count]];

		call->weight = tree->weight - call->start;
	}
}

static uint32_t common_depth(const struct call_tree *tree, const struct path *path,
			     const struct stack *stack)
{
	uint32_t depth = 0;

	while (depth < path->calls.count && depth < stack->depth &&
	       tree->calls.items[path->calls.items[depth]].function ==
		       tree->functions.ranks[stack->frames[depth]])
		depth++;
	return depth;
}

static int add_stack(struct call_tree *tree, struct path *path, const struct ranked_stack *ranked)
{
	const struct stack *stack = ranked->stack;
	const uint32_t *ranks = tree->functions.ranks;
	uint32_t depth = common_depth(tree, path, stack);

	close_calls(tree, path, depth);
	for (; depth < stack->depth; depth++) {
		struct call call = {tree->weight, 0, 0, ranks[stack->frames[depth]], depth};

		if (array__push(&path->calls, tree->calls.count) || array__push(&tree->calls, call))
			return -ENOMEM;
	}
	for (size_t i = 0; ranked->lasting && i < path->calls.count; i++)
		tree->calls.items[path->calls.items[i]].lasting += ranked->lasting;
	tree->weight += MIN(ranked->counts.weight, UINT64_MAX - tree->weight);
	return 0;
}

/* No callee outweighs its caller, so what is left is still a tree. */
static void prune(struct call_tree *tree, size_t most)
{
	for (uint64_t least = 1; least; least *= 2) {
		size_t kept = 0;

		for (size_t i = 0; i < tree->calls.count; i++)
			if (tree->calls.items[i].weight >= least)
				tree->calls.items[kept++] = tree->calls.items[i];
		tree->calls.count = kept;
		if (kept <= most)
			break;
	}
}

int call_tree__make(struct call_tree *tree, const struct profile *profile, size_t most)
{
	struct ranked_stacks stacks = {0};
	struct path path = {0};
	int ret;

	*tree = (struct call_tree){0};
	ret = ranking__make(&tree->functions, profile, frame_order__by_function, NULL);
	if (!ret)
		ret = ranked_stacks__make(&stacks, profile, SHOWN_EVENTS, &tree->functions);
	for (size_t i = 0; !ret && i < stacks.count; i++)
		ret = add_stack(tree, &path, &stacks.items[i]);
	if (!ret) {
		close_calls(tree, &path, 0);
		prune(tree, most);
	}
	free(path.calls.items);
	free(stacks.items);
	return ret;
}

/* Moves *@next on to the call of @function at @depth, and returns false if that was left out. */
static bool find_call(const struct call_tree *tree, size_t *next, uint32_t depth, uint32_t function)
{
	for (; *next < tree->calls.count; ++*next) {
		const struct call *call = &tree->calls.items[*next];

		if (call->depth < depth || (call->depth == depth && call->function >= function))
			return call->depth == depth && call->function == function;
	}
	return false;
}

/* The stacks come in the order of the calls, so one pass over those finds them all. */
int call_tree__count(const struct call_tree *tree, const struct profile *profile, uint32_t event,
		     struct counts *counts)
{
	const uint32_t *ranks = tree->functions.ranks;
	struct ranked_stacks stacks;
	struct path path = {0};
	int ret = ranked_stacks__make(&stacks, profile, event, &tree->functions);
	size_t next = 0;

	for (size_t i = 0; !ret && i < stacks.count; i++) {
		const struct stack *stack = stacks.items[i].stack;
		uint32_t depth = common_depth(tree, &path, stack);

		for (path.calls.count = depth;
		     !ret && depth < stack->depth &&
		     find_call(tree, &next, depth, ranks[stack->frames[depth]]);
		     depth++)
			ret = array__push(&path.calls, next++);
		for (size_t level = 0; level < path.calls.count; level++)
			counts__add(&counts[path.calls.items[level]], stacks.items[i].counts);
	}
	free(path.calls.items);
	free(stacks.items);
	return ret;
}

void call_tree__release(struct call_tree *tree)
{
	ranking__release(&tree->functions);
	free(tree->calls.items);
}
