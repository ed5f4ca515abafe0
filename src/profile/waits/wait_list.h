/* The longest waits, one by one or by the place where they were. */
#pragma once

#include "profile/waits/wait_graph.h"

typedef ARRAY(const struct wait *) wait_list;

/* The waits with one stack, whatever their threads are called. */
struct wait_group {
	const struct wait *longest;
	double count, total;
	uint64_t median, percentile_99;
	size_t recorded;
	bool estimated; /* some stand for others, so only ->longest and ->recorded are exact */
};

typedef ARRAY(struct wait_group) wait_groups;

/* Lists the waits that pass @filter for some of their time, longest first. 0 or -ENOMEM. */
int wait_list__longest(const struct wait_graph *graph, const struct profile_filter *filter,
		       wait_list *list);

/* Groups such a list. The groups are in the order of their longest waits. 0 or -ENOMEM. */
int wait_list__group(const struct wait_graph *graph, const wait_list *list, wait_groups *groups);
