/* A model's processes as a forest of parents and children. */
#pragma once

#include "model/model.h"

/* Children are in the order in which they appeared. */
struct family_node {
	const struct process *process;
	struct family_node *parent, *first_child, *next_sibling;
};

/*
 * For a MODEL_HISTORY: an array with a node at each process's index, and after those the root,
 * whose children are the processes with no known parent. The kernel is nobody's child. Release it
 * with free(). NULL without memory.
 */
struct family_node *family__build(const struct model *model);

/* The node after @node in a walk of all that is below @top, or NULL. Adjusts *@depth. */
const struct family_node *family__next(const struct family_node *node,
				       const struct family_node *top, size_t *depth);
