/*
 * Writes to perf's build-id cache. A copy appears whole or not at all, and only its owner can read
 * it. Any number of threads and tracers may do so at once. All return 0 or a negative errno.
 */
#pragma once

#include <sys/stat.h>

#include "cache/cache_layout.h"
#include "elf/elf_file.h"

#define CACHE_DEFAULT_LIMIT (2ULL << 30)

struct cache {
	const char *dir;
	uint64_t limit;
};

struct cache_entry {
	const char *name; /* a path, or one of the CACHE_NAME_ constants */
	struct build_id id;
	enum cache_item item;
	const struct build_id *file_id; /* what the file has, if ->id is only the entry's key */
	uint64_t digest; /* of its code, or 0 for any */
};

/* For those who read an entry and store it again. Returns the descriptor that holds the flock(). */
int cache__lock(const struct cache *cache);

/* Whether the cache has a whole copy of that build, which then counts as just used. */
bool cache__use(const struct cache *cache, const struct cache_entry *entry, struct stat *status);

/* As code_digest__read(), but a large file is read only if the cache has not seen it as it is. */
uint64_t cache__digest(const struct cache *cache, const struct elf_file *file);

/* Whether a file with other code has the entry's id. */
bool cache__is_taken(const struct cache *cache, const struct cache_entry *entry);

/*
 * Has @fill write the copy to an empty file, and keeps it on success. -E2BIG: over the cap.
 * -EEXIST: the id is taken, and stays so, since older recordings may need that file.
 */
int cache__store(const struct cache *cache, const struct cache_entry *entry,
		 int (*fill)(int fd, void *context), void *context);
