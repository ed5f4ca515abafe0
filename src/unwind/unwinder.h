/* Finds a sample's callers from its registers and its copy of the stack: x86-64, i386 and arm64. */
#pragma once

#include "event/chain.h"
#include "event/event.h"
#include "model/maps.h"
#include "unwind/machine.h"
#include "unwind/thread_state.h"
#include "unwind/unwind_table.h"

#define UNWIND_DEPTH_DEFAULT 1024
#define UNWIND_DEPTH_MAX 4000 /* a chain must fit one record of perf.data */

/* A mapping's table, if it has one, and what turns an address there into the table's own. */
struct mapped_table {
	const struct unwind_table *table;
	uint64_t bias; /* to be added */
};

/* The frame that a walk has reached, as a runtime sees it. */
struct unwind_cursor {
	const struct machine *machine;
	struct thread_state *state;
	uint64_t ip;
	bool interrupted; /* at ->ip, which is then no return address */
	uint32_t index; /* in the chain */
	const struct mapping *mapping; /* of the code */
	uint32_t depth_limit;
	const struct unwind_rules *rules; /* by which the unwinder would take the step */
};

enum unwind_step {
	STEP_DECLINED, /* the cursor is as it was, and the unwinder takes the step */
	STEP_TAKEN, /* ->ip, ->interrupted and ->state are the caller's */
	STEP_ROOT, /* the chain is whole */
	STEP_FAILED, /* the chain ends with this frame, for the reason in ->state->missed */
};

struct unwind_request {
	const struct raw_sample *sample;
	const struct stack_copy *stack; /* NULL: the sample's own, as perf.data has it */
	const struct maps *maps;
	uint32_t depth_limit;
	uint64_t *stack_pointers; /* gets each frame's, unless it is NULL */

	/* Is given zero. Returns 0, or a negative errno that ends the walk. */
	int (*find_table)(void *context, const struct mapping *mapping, uint64_t address,
			  struct mapped_table *found);
	void *context;

	/* Is offered each frame first, unless it is NULL. */
	enum unwind_step (*step)(void *context, struct unwind_cursor *cursor);
	void *step_context;
};

struct unwinder;

/* One for each thread. @arch is the recording's, as uname names it, or NULL. NULL: no memory. */
struct unwinder *unwinder__new(const char *arch);
void unwinder__free(struct unwinder *unwinder);

/*
 * Gives the user's chain as the kernel would: the sampled address, then the return addresses. Some
 * readers name a caller by that address and some by the byte before, so one at the very edge of its
 * function is moved inwards by a byte. Returns the depth, or a negative errno.
 */
int unwinder__walk(struct unwinder *unwinder, const struct unwind_request *request,
		   uint64_t *addresses, enum chain_end *end);
