#include "model/family.h"

#include <stdlib.h>

/*
 * A scan is not atomic, and ids are reused, so what it says of parents can go in a circle. Until
 * the children are linked, ->next_sibling notes from which node a walk up first came by.
 */
static void break_circles(struct family_node *nodes, struct family_node *root)
{
	for (struct family_node *start = nodes; start < root; start++) {
		struct family_node *node = start;

		for (; node != root && !node->next_sibling; node = node->parent)
			node->next_sibling = start;
		if (node->next_sibling == start)
			node->parent = root;
	}
}

struct family_node *family__build(const struct model *model)
{
	size_t count = model__process_count(model);
	struct family_node *nodes = calloc(count + 1, sizeof(*nodes));
	const struct process *process = NULL;

	if (!nodes)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		const struct process *parent;

		process = model__next_process(model, process);
		parent = model__process(model, process__ppid(process),
					process__lifetime(process).start);
		if (parent && (process__pid(parent) == KERNEL_PID ||
			       process__lifetime(parent).end < process__lifetime(process).start))
			parent = NULL;
		nodes[i].process = process;
		nodes[i].parent = &nodes[parent ? process__index(parent) : count];
	}
	break_circles(nodes, &nodes[count]);
	for (size_t i = count; i--;) {
		nodes[i].next_sibling = NULL;
		if (process__pid(nodes[i].process) == KERNEL_PID)
			continue;
		nodes[i].next_sibling = nodes[i].parent->first_child;
		nodes[i].parent->first_child = &nodes[i];
	}
	return nodes;
}

const struct family_node *family__next(const struct family_node *node,
				       const struct family_node *top, size_t *depth)
{
	if (node->first_child) {
		++*depth;
		return node->first_child;
	}
	for (; node != top; node = node->parent, --*depth)
		if (node->next_sibling)
			return node->next_sibling;
	return NULL;
}
