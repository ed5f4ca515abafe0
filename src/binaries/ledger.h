/*
 * Which of the copies in a cache are ours, and when each was last used. perf shares the cache, and
 * what it put there is neither counted nor removed.
 *
 *     DIR/.synthtrace/ID       "INODE MTIME PATH" of a copy; its own mtime is the last use
 *     DIR/.synthtrace/total    their bytes, or more; also the lock
 *     DIR/.synthtrace/new-*    files being written
 */
#pragma once

#include <sys/stat.h>

#include "event/image.h"

#define LEDGER_NAME ".synthtrace"
#define LEDGER_TEMPORARY "new-"

struct ledger {
	int cache_fd, dir_fd; /* borrowed */
	int lock_fd;
	uint64_t total;
};

/* Excludes other threads and other tracers. Like the next two, returns 0 or a negative errno. */
int ledger__lock(struct ledger *ledger, int cache_fd, int dir_fd);

/* Removes the least recently used copies until there are at most @limit bytes. */
int ledger__trim(struct ledger *ledger, uint64_t limit);

/* @path is relative to the cache. */
int ledger__add(struct ledger *ledger, const struct build_id *id, const char *path,
		const struct stat *status);

/* Removes our copy of this build, if there is one. */
void ledger__remove(struct ledger *ledger, const struct build_id *id);
void ledger__unlock(struct ledger *ledger);

/* Notes a use. Needs no lock. */
void ledger__touch(int dir_fd, const struct build_id *id);
