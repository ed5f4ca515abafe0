#include "profile/ranking.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

struct frame_order {
	frame_order_fn order;
	const void *context;
};

static int compare_frames(const void *left, const void *right, void *context)
{
	const struct frame *a = *(const struct frame *const *)left;
	const struct frame *b = *(const struct frame *const *)right;
	const struct frame_order *how = context;

	return how->order(a, b, how->context) ?: COMPARE(a->index, b->index);
}

int ranking__make(struct ranking *ranking, const struct profile *profile, frame_order_fn order,
		  const void *context)
{
	size_t count = profile->frames.count;

	*ranking = (struct ranking){.ranks = calloc(count + 1, sizeof(*ranking->ranks)),
				    .firsts = calloc(count + 1, sizeof(struct frame *))};
	if (!ranking->ranks || !ranking->firsts)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		ranking->firsts[i] = profile->frames.items[i];
	qsort_r(ranking->firsts, count, sizeof(struct frame *), compare_frames,
		&(struct frame_order){order, context});
	for (size_t i = 0; i < count; i++) {
		const struct frame *frame = ranking->firsts[i];

		if (!i || order(ranking->firsts[ranking->count - 1], frame, context))
			ranking->firsts[ranking->count++] = frame;
		ranking->ranks[frame->index] = (uint32_t)ranking->count - 1;
	}
	return 0;
}

void ranking__release(struct ranking *ranking)
{
	free(ranking->ranks);
	free(ranking->firsts);
	*ranking = (struct ranking){0};
}

/* The ranks of as many outer frames as fit, in @bits each. 0 is for a stack that has ended. */
static uint64_t prefix_of(const struct stack *stack, const uint32_t *ranks, unsigned int bits)
{
	uint64_t prefix = 0;

	for (size_t i = 0; i < 64 / bits; i++) {
		prefix <<= bits;
		if (i < stack->depth)
			prefix += 1 + (ranks ? ranks[stack->frames[i]] : stack->frames[i]);
	}
	return prefix;
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct ranked_stack *first = left, *second = right;
	const struct stack *a = first->stack, *b = second->stack;
	const uint32_t *ranks = context;

	if (first->prefix != second->prefix)
		return COMPARE(first->prefix, second->prefix);
	for (size_t i = 0; i < a->depth && i < b->depth; i++) {
		if (a->frames[i] == b->frames[i])
			continue;
		if (!ranks)
			return COMPARE(a->frames[i], b->frames[i]);
		if (ranks[a->frames[i]] != ranks[b->frames[i]])
			return COMPARE(ranks[a->frames[i]], ranks[b->frames[i]]);
	}
	return COMPARE(a->depth, b->depth);
}

int ranked_stacks__make(struct ranked_stacks *stacks, const struct profile *profile, uint32_t event,
			const struct ranking *ranking)
{
	struct ranked_stack *items = reallocarray(NULL, profile->stacks.count + 1, sizeof(*items));
	uint32_t *ranks = ranking ? ranking->ranks : NULL;
	unsigned int bits = 64 - (unsigned int)__builtin_clzll(profile->frames.count | 1);
	size_t count = 0;

	*stacks = (struct ranked_stacks){.items = items};
	if (!items)
		return -ENOMEM;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct stack *stack = profile->stacks.items[i];

		if (profile__selects(profile, event, stack->event))
			items[count++] = (struct ranked_stack){
				stack, stack->counts,
				profile_event__kind(&profile->events.items[stack->event])->lasts
					? stack->counts.weight
					: 0,
				prefix_of(stack, ranks, bits)};
	}
	qsort_r(items, count, sizeof(*items), compare_stacks, ranks);
	for (size_t i = 0; i < count; i++) {
		if (i && !compare_stacks(&items[stacks->count - 1], &items[i], ranks)) {
			counts__add(&items[stacks->count - 1].counts, items[i].counts);
			items[stacks->count - 1].lasting += items[i].lasting;
		} else {
			items[stacks->count++] = items[i];
		}
	}
	return 0;
}

int frame_order__by_function(const struct frame *a, const struct frame *b, const void *unused)
{
	return frame__compare_functions(a, b);
}

int frame_order__by_name(const struct frame *a, const struct frame *b, const void *unused)
{
	return strcmp(frame__distinct_name(a), frame__distinct_name(b))
		       ?: frame__compare_binaries(a, b) ?: COMPARE(a->kind, b->kind);
}

int frame_order__by_binary(const struct frame *a, const struct frame *b, const void *unused)
{
	return frame__compare_binaries(a, b);
}
