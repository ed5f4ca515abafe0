/* What the jobs of one recording share. It outlives a job that hangs past the recording's end. */
#pragma once

#include "base/buffer.h"
#include "binary/file_locator.h"
#include "binary/owner.h"

struct job_context {
	struct file_locator locator;
	struct owner owner;
	char *cache_dir; /* NULL: where the owner's perf has it */
	uint64_t cache_limit;
	atomic_uint_fast64_t progress; /* rises while copies move */
};

/* @cache_dir may be NULL, and @cache_limit 0, for the defaults. NULL without memory. */
struct job_context *job_context__new(uid_t uid, gid_t gid, const char *cache_dir,
				     uint64_t cache_limit);
void job_context__free(void *context);

#define CACHE_DISABLED 1 /* perf's buildid.dir is /dev/null, which turns its cache off */

/*
 * For use within owner__call(). Replaces @dir's contents by the cache's directory. Returns 0,
 * CACHE_DISABLED or a negative errno.
 */
int job_context__cache_dir(const struct job_context *jobs, struct buffer *dir);

/* Under sudo, the same for root's own perf. -ENOENT if that has no cache apart from the owner's. */
int job_context__root_cache_dir(const struct job_context *jobs, struct buffer *dir);

/* As job_context__cache_dir(), for a job that is not yet acting as the owner. */
int job_context__find_cache(struct job_context *jobs, struct buffer *dir);
