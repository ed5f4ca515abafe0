/* Turns the addresses in a sample into a profile's frames. Each thread has its own. */
#pragma once

#include "profile/timeline.h"
#include "runtime/jit/jit_symbols.h"

/* A sample whose roots have their numbers, and whose code is still addresses. */
struct raw_stack {
	const struct event *sample;
	struct counts counts;
	uint32_t event; /* the profile's */
	uint32_t root_count, roots[PROFILE_KEYS]; /* innermost first */
	bool logs; /* the profile's log gets the sample too, at this time */
	uint64_t log_time;
	struct timeline *timeline; /* gets the sample too; may be NULL */
	uint32_t facts; /* as in its struct timed_sample */
};

struct stack_resolver;

/*
 * @detail is a set of enum frame_detail. With @final_only, it adds only stacks that waiting would
 * not name better. @jits may be NULL. NULL without memory.
 */
struct stack_resolver *stack_resolver__new(struct profile *profile, struct symbolizer *symbolizer,
					   struct jit_symbols *jits, unsigned int detail,
					   bool final_only);
void stack_resolver__free(struct stack_resolver *resolver);

/* Adds the stack to the profile. 0, -ENOMEM, or -EAGAIN if its names are not final. */
int stack_resolver__add(struct stack_resolver *resolver, const struct raw_stack *stack);

/* Call it when the kernel's code has changed, so that its addresses are looked up again. */
void stack_resolver__invalidate(struct stack_resolver *resolver);

/*
 * Appends bytes that are the same for two samples only if their user frames get the same names, and
 * that do not depend on where files were mapped. Returns true if some frames are a JIT's, for which
 * that holds only within one run of a program.
 */
bool stack_resolver__user_key(const struct event *sample, struct buffer *key);
