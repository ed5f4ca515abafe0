/* A profile's shown events as a tree of calls, flattened with each caller before its callees. */
#pragma once

#include "profile/ranking.h"

struct call {
	uint64_t start; /* the weight of all that lies to its left */
	uint64_t weight;
	uint64_t lasting; /* the part of that whose kind lasts, as waits do */
	uint32_t function; /* a rank of ->functions */
	uint32_t depth; /* 0 for the roots */
};

struct call_tree {
	struct ranking functions;
	ARRAY(struct call) calls;
	uint64_t weight;
};

/* Leaves out the lightest calls, as far as it must to keep @most. 0 or -ENOMEM. */
int call_tree__make(struct call_tree *tree, const struct profile *profile, size_t most);
void call_tree__release(struct call_tree *tree);

/* Adds what one @event has in each call to @counts, which is by call. 0 or -ENOMEM. */
int call_tree__count(const struct call_tree *tree, const struct profile *profile, uint32_t event,
		     struct counts *counts);
