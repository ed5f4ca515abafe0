#include "formats/firefox/stack_table.h"

#include <stdlib.h>

#include "base/macros.h"

const struct sampled_stack *stack_table__add(struct stack_table *table,
					     const struct profile *profile,
					     const struct stack *stack, bool waiting)
{
	struct sampled_stack *sampled = table__get(&table->by_address, (uintptr_t)stack);
	uint32_t roots;

	if (sampled)
		return sampled;
	sampled = malloc(sizeof(*sampled));
	if (!sampled || table__put(&table->by_address, (uintptr_t)stack, sampled)) {
		free(sampled);
		return NULL;
	}
	roots = profile__root_count(profile, stack);
	*sampled = (struct sampled_stack){stack->frames + roots, stack->depth - roots,
					  .waiting = waiting};
	return array__push(&table->stacks, sampled) ? NULL : sampled;
}

/* The viewer takes a sample's category from its frames, so waits share none with the others. */
static uint32_t count_shared(const struct sampled_stack *a, const struct sampled_stack *b)
{
	const uint32_t most = a->waiting == b->waiting ? MIN(a->depth, b->depth) : 0;
	uint32_t count = 0;

	while (count < most && a->frames[count] == b->frames[count])
		count++;
	return count;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct sampled_stack *a = *(struct sampled_stack *const *)left,
				   *b = *(struct sampled_stack *const *)right;
	const uint32_t at = count_shared(a, b);

	if (a->waiting != b->waiting)
		return COMPARE(a->waiting, b->waiting);
	return at < MIN(a->depth, b->depth) ? COMPARE(a->frames[at], b->frames[at])
					    : COMPARE(a->depth, b->depth);
}

int stack_table__number(struct stack_table *table)
{
	struct sampled_stack **stacks = table->stacks.items;

	if (table->stacks.count)
		qsort(stacks, table->stacks.count, sizeof(struct sampled_stack *), compare_stacks);
	for (size_t i = 0; i < table->stacks.count; i++) {
		struct sampled_stack *stack = stacks[i];

		if (array__reserve(&table->path, stack->depth))
			return -ENOMEM;
		stack->shared = i ? count_shared(stacks[i - 1], stack) : 0;
		table->rows += stack->depth - stack->shared;
		/* A stack comes before those that it is the start of, so only an equal one adds no
		 * row. */
		stack->row = stack->depth ? table->rows - 1 : NO_ROW;
	}
	return 0;
}

static void write_prefixes(struct stack_table *table, struct json *json, struct printer *printer)
{
	size_t *path = table->path.items, row = 0;

	json__begin_array(json, "prefix");
	for (size_t i = 0; i < table->stacks.count && !printer__drain(printer); i++) {
		const struct sampled_stack *stack = table->stacks.items[i];

		for (size_t level = stack->shared; level < stack->depth; level++) {
			if (level)
				json__uint(json, NULL, path[level - 1]);
			else
				json__null(json, NULL);
			path[level] = row++;
		}
	}
	json__end_array(json);
}

void stack_table__write(struct stack_table *table, frame_row_fn *frame_row, void *context,
			struct json *json, struct printer *printer)
{
	json__uint(json, "length", table->rows);
	write_prefixes(table, json, printer);
	json__begin_array(json, "frame");
	for (size_t i = 0; i < table->stacks.count && !printer__drain(printer); i++) {
		const struct sampled_stack *stack = table->stacks.items[i];

		for (size_t level = stack->shared; level < stack->depth; level++)
			json__uint(json, NULL,
				   frame_row(context, stack->frames[level], stack->waiting));
	}
	json__end_array(json);
}

void stack_table__release(struct stack_table *table)
{
	table__free_all(&table->by_address);
	free(table->stacks.items);
	free(table->path.items);
}
