#include "binary/job_context.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache/cache.h"

struct job_context *job_context__new(uid_t uid, gid_t gid, const char *cache_dir,
				     uint64_t cache_limit)
{
	struct job_context *jobs = calloc(1, sizeof(*jobs));

	if (!jobs)
		return NULL;
	file_locator__init(&jobs->locator);
	jobs->cache_limit = cache_limit ?: CACHE_DEFAULT_LIMIT;
	jobs->cache_dir = cache_dir ? strdup(cache_dir) : NULL;
	if (!owner__init(&jobs->owner, uid, gid) && (jobs->cache_dir || !cache_dir))
		return jobs;
	job_context__free(jobs);
	return NULL;
}

void job_context__free(void *context)
{
	struct job_context *jobs = context;

	if (!jobs)
		return;
	owner__release(&jobs->owner);
	free(jobs->cache_dir);
	free(jobs);
}

static int default_cache_dir(uid_t uid, const char *home, struct buffer *dir)
{
	int ret = 0;

	cache_layout__configured_dir(uid, home, dir);
	if (!dir->size) {
		buffer__printf(dir, "%s/" CACHE_HOME_NAME, home ?: "~");
		ret = home ? 0 : -ENOENT;
	}
	if (!strcmp(buffer__string(dir), "/dev/null"))
		ret = CACHE_DISABLED;
	return buffer__status(dir) ?: ret;
}

int job_context__cache_dir(const struct job_context *jobs, struct buffer *dir)
{
	dir->size = 0;
	if (!jobs->cache_dir)
		return default_cache_dir(jobs->owner.uid, jobs->owner.home, dir);
	buffer__puts(dir, jobs->cache_dir);
	buffer__string(dir);
	return buffer__status(dir);
}

int job_context__root_cache_dir(const struct job_context *jobs, struct buffer *dir)
{
	const char *home = getenv("HOME");
	struct stat status;

	dir->size = 0;
	if (!jobs->owner.other || jobs->cache_dir || !home || stat(home, &status) ||
	    status.st_uid != geteuid())
		return -ENOENT;
	cache_layout__configured_dir(geteuid(), home, dir);
	/* A setting may be the whole machine's, and so name the owner's cache as well. */
	return dir->size ? -ENOENT : default_cache_dir(geteuid(), home, dir);
}

struct cache_query {
	const struct job_context *jobs;
	struct buffer *dir;
};

static int name_cache(void *context)
{
	const struct cache_query *query = context;

	return job_context__cache_dir(query->jobs, query->dir);
}

int job_context__find_cache(struct job_context *jobs, struct buffer *dir)
{
	owner__look_up(&jobs->owner);
	return owner__call(&jobs->owner, name_cache, &(struct cache_query){jobs, dir});
}
