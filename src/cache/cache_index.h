/*
 * Which of the copies in a cache are ours, and when each was last used. perf shares the cache, and
 * what it put there is neither counted nor removed.
 *
 *     DIR/.synthtrace/ID       "INODE MTIME PATH" of a copy; its own mtime is the last use
 *     DIR/.synthtrace/total    their bytes, or more; also the lock
 *     DIR/.synthtrace/new-*    files being written
 *     DIR/.synthtrace/digests  see cache__digest(); 64 KiB at most, and not counted
 */
#pragma once

#include <sys/stat.h>

#include "event/image.h"

#define CACHE_INDEX_NAME ".synthtrace"
#define CACHE_INDEX_TEMPORARY "new-"

struct cache_index {
	int cache_fd, dir_fd; /* borrowed */
	int lock_fd;
	uint64_t total;
};

/* Excludes other threads and other tracers. Like the next two, returns 0 or a negative errno. */
int cache_index__lock(struct cache_index *index, int cache_fd, int dir_fd);

/* Removes the least recently used copies until there are at most @limit bytes. */
int cache_index__trim(struct cache_index *index, uint64_t limit);

/* @path is relative to the cache. */
int cache_index__add(struct cache_index *index, const struct build_id *id, const char *path,
		     const struct stat *status);

/* Removes our copy of this build, if there is one. */
void cache_index__remove(struct cache_index *index, const struct build_id *id);
void cache_index__unlock(struct cache_index *index);

/* Notes a use. Needs no lock. */
void cache_index__touch(int dir_fd, const struct build_id *id);
