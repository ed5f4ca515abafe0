#include "binary/job_context.h"

#include <string.h>

#include "cache/cache_layout.h"

int job_context__cache_dir(const struct job_context *jobs, struct buffer *dir)
{
	const struct owner *owner = &jobs->owner;
	int ret = 0;

	dir->size = 0;
	if (jobs->cache_dir)
		buffer__puts(dir, jobs->cache_dir);
	else
		cache_layout__configured_dir(owner->uid, owner->home, dir);
	if (!dir->size) {
		buffer__printf(dir, "%s/" CACHE_HOME_NAME, owner->home ?: "~");
		ret = owner->home ? 0 : -ENOENT;
	}
	if (!strcmp(buffer__string(dir), "/dev/null") && !jobs->cache_dir)
		ret = CACHE_DISABLED;
	return buffer__status(dir) ?: ret;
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
