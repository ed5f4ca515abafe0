/*
 * Under sudo, the kernel usually hides its symbols from the user who is to read the recording. This
 * keeps in that user's cache the names of the functions that samples hit, and of no others.
 */
#pragma once

#include "binary/job_context.h"
#include "binary/file_job.h"

struct naming_job;

/* Hits in one mapping: the kernel's, or a module's. */
struct kernel_hits {
	struct mapping mapping;
	ARRAY(uint64_t) offsets; /* from its start */
	uint64_t start; /* set by the job: where that build is loaded now, or 0 */
};

typedef ARRAY(struct kernel_hits) kernel_hits_list;

/* Fill in the first two, and zero the rest. */
struct kernel_names {
	struct pool *pool;
	struct job_context *jobs; /* NULL: keep no names */

	struct table seen; /* by the hash of an address and its image */
	kernel_hits_list pending;
	struct naming_job *job;
	uint64_t next_job; /* the earliest time for it */
	uint64_t pause; /* after that one */
};

/* @address is in @mapping. If it is a @return_address, the call before it is named too. */
int kernel_names__hit(struct kernel_names *names, const struct mapping *mapping, uint64_t address,
		      bool return_address);
void kernel_names__forget_hits(struct kernel_names *names);

/* Called often: starts writing the new names, once a second at most. */
void kernel_names__tidy(struct kernel_names *names);

/* Writes the rest, and waits a bounded time for that, but not beyond the time @until. */
void kernel_names__finish(struct kernel_names *names, uint64_t until);
void kernel_names__release(struct kernel_names *names);
