/* --dump-on-wait: a sink that asks the flight recorder for a file when it sees a long wait. */
#pragma once

#include "profile/stack_filter.h"
#include "session/destination.h"

struct binary_store;
struct jit_symbols;
struct symbolizer;

struct wait_trigger_config {
	uint64_t least_ns; /* 0 for no trigger */
	frame_patterns focus; /* if there are any, the wait's stack must match one */
};

struct wait_trigger {
	struct sink sink;
	uint64_t least_ns;
	struct destination *destination;

	/* Only with a focus: the long waits of this batch get names, and are then matched. */
	struct stack_filter filter; /* borrows the patterns */
	struct profile profile;
	struct symbolizer *symbolizer;
	struct sink *feeder;
	uint64_t latest; /* the time of the last of them */
};

/* Returns the sink, or NULL if there is no trigger. Connect it before the first event. */
struct sink *wait_trigger__init(struct wait_trigger *trigger,
				const struct wait_trigger_config *config,
				struct destination *destination);
/* 0 or -ENOMEM. Release the trigger before @store. */
int wait_trigger__connect(struct wait_trigger *trigger, struct binary_store *store,
			  struct jit_symbols *jits);
void wait_trigger__release(struct wait_trigger *trigger);
