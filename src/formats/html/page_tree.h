/* The stacks of a profile's shown events as one tree of frames, of a bounded size. */
#pragma once

#include "profile/profile.h"

/* With more nodes than this, the rarest stacks lose some callers to frames called [merged]. */
#define PAGE_NODES_MAX 1500000

struct page_node {
	uint32_t frame; /* of the tree's ->frames */
	uint32_t parent, depth;
	uint64_t importance; /* its share of each event, with its callees, added up */
};

/* A stack from the thread's name on. One of the heap ends at its owner, as in a table. */
struct page_path {
	const struct stack *stack;
	uint32_t *shortened; /* its frames once some were merged, or NULL */
	const uint32_t *frames;
	uint32_t depth;
	uint32_t node; /* in which it ends */
};

struct page_tree {
	ARRAY(struct page_node) nodes; /* each before its callees; the first is the root */
	ARRAY(struct page_path) paths; /* in an order that depends only on their frames */
	struct profile used; /* has only ->frames: those of the nodes, with indexes of their own */
	struct frame *copies; /* which those point to. They borrow the profile's strings. */
	uint64_t merged_samples;
};

/* 0 or -ENOMEM. Release the tree either way. */
int page_tree__make(struct page_tree *tree, const struct profile *profile, size_t most_nodes);
void page_tree__release(struct page_tree *tree);

bool page_tree__is_merged(const struct frame *frame);
