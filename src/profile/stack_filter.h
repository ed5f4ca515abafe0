/* Drops stacks and frames from a profile, once its samples have been added up. */
#pragma once

#include "profile/frame_pattern.h"

struct timeline;

enum frame_choice {
	FRAMES_ALL,
	FRAMES_SCRIPT, /* a runtime's, or a JIT's that have names */
	FRAMES_USER,
	FRAMES_KERNEL,
};

/* Zero keeps all. It is for one thread at a time. */
struct stack_filter {
	/* A stack stays if a frame is in ->focus and none in ->ignore, hidden frames included. */
	frame_patterns focus, ignore, hide;
	enum frame_choice frames;
	bool drops_idle; /* as in profile/idle_threads.h */
	unsigned int spared; /* a bit for each kind of sample whose stacks all stay */

	/* Set by stack_filter__request(): what only the filter needs, and takes out again. */
	unsigned int own_roots, own_detail;
	size_t idle_threads; /* how many it has left out */
};

bool stack_filter__is_empty(const struct stack_filter *filter);

/*
 * Adds what the filter needs to the roots and the detail of a struct profile_feed, so that it sees
 * the same frames whatever the format. Details in @unwanted stay out.
 */
void stack_filter__request(struct stack_filter *filter, unsigned int *roots, unsigned int *detail,
			   unsigned int unwanted);

/*
 * A stack with no frame left gets one that is named after its thread. @timeline, which may be NULL,
 * follows the profile. Prepare the profile afterwards. 0 or -ENOMEM.
 */
int stack_filter__apply(struct stack_filter *filter, struct profile *profile,
			struct timeline *timeline);
void stack_filter__release(struct stack_filter *filter);

/* Whether FRAMES_SCRIPT keeps it. */
bool frame__is_script(const struct frame *frame);
bool frame_choice__keeps(enum frame_choice choice, const struct frame *frame);
