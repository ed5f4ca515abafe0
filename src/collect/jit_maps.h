/* Follows the perf map and the jitdump of each program whose JIT code is sampled. */
#pragma once

#include "collect/collector_part.h"
#include "runtime/jit/jit_follower.h"
#include "runtime/jit/jit_symbols.h"

struct jit_maps {
	struct collector_part part;
	bool enabled;
	struct jit_symbols symbols; /* names code from what is followed */
	struct wait_budget waits;

	ARRAY(struct jit_follower *) followers;
	size_t log_bytes; /* of all followers */
	uint64_t switched; /* when the recording's present file began, or 0 for its first */
	uint64_t switched_before;
};

extern const struct collector_part_ops jit_maps__ops;

/* @run_id is as in jit_log__id(), or 0 if nothing is to be kept. */
void jit_maps__init(struct jit_maps *maps, const struct model *model, uint64_t run_id,
		    bool enabled);

/* A sample hit what may be JIT code of @generation, which may be NULL. 0 or -ENOMEM. */
int jit_maps__hit(struct jit_maps *maps, const struct generation *generation);
/* Under sudo, after such a hit: has the name at @address kept. 0 or -ENOMEM. */
int jit_maps__keep_name(const struct generation *generation, uint64_t address);
