/*
 * The stage that turns each sample's registers and copy of the stack into frames, with the help of
 * its runtimes. When samples are many, it holds a batch's events, and other threads unwind them
 * while more come in. So the stacks' bytes and the store must last until the batch ends or the
 * stage is freed.
 */
#pragma once

#include "runtime/runtime_set.h"

struct unwind_stage_config {
	const char *arch; /* as uname names it; used only by unwind_stage__new() */
	uint32_t depth_limit;
	unsigned int threads; /* at least 1 */
	struct binary_store *store;
	struct runtime_set *runtimes; /* may be NULL */
	uint64_t *ends; /* counts the chains by enum chain_end */
};

/* Free it with sink__free(). NULL without memory. */
struct sink *unwind_stage__new(const struct unwind_stage_config *config, struct sink *next);
