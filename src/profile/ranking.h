/* A profile as one format sees it: in order, and frames that it cannot tell apart are one. */
#pragma once

#include "profile/profile.h"

struct ranking {
	uint32_t *ranks; /* by frame; from 0, and equal for frames that compare equal */
	const struct frame **firsts; /* by rank: the first frame that has it */
	size_t count;
};

typedef int (*frame_order_fn)(const struct frame *a, const struct frame *b, const void *context);

/* Both return 0 or -ENOMEM. Release the result either way. */
int ranking__make(struct ranking *ranking, const struct profile *profile, frame_order_fn order,
		  const void *context);
void ranking__release(struct ranking *ranking);

struct ranked_stack {
	const struct stack *stack; /* one of those that it stands for */
	struct counts counts;
	uint64_t lasting; /* the part of the weight whose kind lasts, as waits do */
	uint64_t prefix; /* orders most stacks without a look at their frames */
};

struct ranked_stacks {
	struct ranked_stack *items;
	size_t count;
};

/*
 * The stacks of one event or of SHOWN_EVENTS, by the ranks of their frames from the root on, with
 * those merged that rank alike. With no @ranking, every frame stands for itself. Free ->items.
 */
int ranked_stacks__make(struct ranked_stacks *stacks, const struct profile *profile, uint32_t event,
			const struct ranking *ranking);

/* Frames that differ at most in their lines and in why they are unknown are one function. */
int frame_order__by_function(const struct frame *a, const struct frame *b, const void *unused);
/* For code only. A function and its inlined copies are one. */
int frame_order__by_name(const struct frame *a, const struct frame *b, const void *unused);
int frame_order__by_binary(const struct frame *a, const struct frame *b, const void *unused);
