/* In a live run, follows the perf map and the jitdump of each program whose JIT code is sampled. */
#pragma once

#include "base/array.h"
#include "binary/jit_follower.h"

/* Fill in the first four, and zero the rest. */
struct jit_maps {
	struct pool *pool;
	struct job_context *jobs;
	uint64_t run_id; /* as in jit_log__id(); 0 if nothing is to be kept */
	struct wait_budget waits;

	struct jit_programs programs; /* the ->data of each is its follower */
	ARRAY(struct jit_follower *) followers;
	size_t log_bytes; /* of all followers */
	uint64_t switched; /* when the recording's present file began, or 0 for its first */
	uint64_t switched_before;
};

/* These two return 0 or -ENOMEM. A hit is a sample in what may be JIT code of that process. */
int jit_maps__observe(struct jit_maps *maps, const struct event *event);
int jit_maps__hit(struct jit_maps *maps, uint32_t pid);
/* Under sudo, after such a hit: has the name at @address kept. 0 or -ENOMEM. */
int jit_maps__keep_name(struct jit_maps *maps, uint32_t pid, uint64_t address);

/*
 * The follower of @program, which is in the caller's own table, after a bounded wait for it to
 * read what was written by @time. NULL if there is none, or if it is still at work.
 */
const struct jit_follower *jit_maps__catch_up(struct jit_maps *maps,
					      const struct jit_program *program, uint64_t time);

void jit_maps__tidy(struct jit_maps *maps);
void jit_maps__switch_file(struct jit_maps *maps);

/* Keeps what has been added since the last time, and waits a bounded time for that. */
void jit_maps__finish(struct jit_maps *maps, uint64_t until);
void jit_maps__release(struct jit_maps *maps);
