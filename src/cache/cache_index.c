#include "cache/cache_index.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/parse.h"
#include "base/strings.h"
#include "cache/cache_layout.h"

#define HEX_SIZE (2 * BUILD_ID_MAX + 1)
#define TOTAL_DIGITS 20
#define TOTAL_UNKNOWN UINT64_MAX
#define ABANDONED_SECS 3600

struct index_entry {
	char hex[HEX_SIZE];
	int64_t used;
	uint64_t size;
};

int cache_index__lock(struct cache_index *index, int cache_fd, int dir_fd)
{
	char text[TOTAL_DIGITS + 1] = "";
	int ret;

	*index = (struct cache_index){cache_fd, dir_fd, -1, TOTAL_UNKNOWN};
	index->lock_fd = openat(dir_fd, "total", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (index->lock_fd < 0)
		return -errno;
	/* Where locks are not to be had, the cap is only approximate. */
	if (flock(index->lock_fd, LOCK_EX) && errno != ENOLCK && errno != EOPNOTSUPP) {
		ret = -errno;
		io__close(&index->lock_fd);
		return ret;
	}
	if (pread(index->lock_fd, text, TOTAL_DIGITS, 0) != TOTAL_DIGITS ||
	    !parse__number(text, 0, INT64_MAX, &index->total))
		index->total = TOTAL_UNKNOWN;
	return 0;
}

static int save_total(const struct cache_index *index)
{
	char text[TOTAL_DIGITS + 2];

	snprintf(text, sizeof(text), "%020" PRIu64 "\n", index->total);
	return pwrite(index->lock_fd, text, TOTAL_DIGITS + 1, 0) < 0 ? -errno : 0;
}

void cache_index__unlock(struct cache_index *index)
{
	save_total(index);
	/* Closing is not enough while a forked child still has the descriptor. */
	flock(index->lock_fd, LOCK_UN);
	io__close(&index->lock_fd);
}

/* The path of the entry's copy, in @text; NULL if the file there is no longer the one we made. */
static char *find_copy(const struct cache_index *index, const char *hex, struct buffer *text,
		       struct stat *status)
{
	uint64_t inode, mtime;
	char *at;

	if (io__read_file(index->dir_fd, hex, text))
		return NULL;
	inode = strtoull(text->data, &at, 10);
	mtime = strtoull(at, &at, 10);
	if (*at++ != ' ' || *at == '/' || fstatat(index->cache_fd, at, status, AT_SYMLINK_NOFOLLOW))
		return NULL;
	return status->st_ino == inode && (uint64_t)clock__stamp(status->st_mtim) == mtime ? at
											   : NULL;
}

static void remove_empty_parents(int cache_fd, char *path)
{
	char *slash;

	while ((slash = strrchr(path, '/'))) {
		*slash = '\0';
		if (unlinkat(cache_fd, path, AT_REMOVEDIR))
			break;
	}
}

static void remove_link(int cache_fd, const char *hex, const char *copy)
{
	char link[CACHE_LINK_SIZE], target[PATH_MAX];
	const size_t up = strlen("../../");
	ssize_t size =
		readlinkat(cache_fd, cache_layout__hex_link(hex, link), target, sizeof(target));

	if (size > (ssize_t)up && !strncmp(target + up, copy, (size_t)size - up) &&
	    !unlinkat(cache_fd, link, 0))
		remove_empty_parents(cache_fd, link);
}

static void remove_entry(struct cache_index *index, const char *hex)
{
	struct buffer text = {0};
	struct stat status;
	char *path = find_copy(index, hex, &text, &status);

	if (path && !unlinkat(index->cache_fd, path, 0)) {
		remove_link(index->cache_fd, hex, path);
		remove_empty_parents(index->cache_fd, path);
		if (index->total != TOTAL_UNKNOWN)
			index->total -= MIN(index->total, (uint64_t)status.st_size);
	}
	if (!text.failed)
		unlinkat(index->dir_fd, hex, 0);
	buffer__release(&text);
}

void cache_index__remove(struct cache_index *index, const struct build_id *id)
{
	char hex[HEX_SIZE];

	remove_entry(index, build_id__format(id, hex));
}

/* Whether @name is an entry with a copy. Clears away what crashes and other tools have left. */
static bool read_entry(const struct cache_index *index, const char *name, struct buffer *text,
		       struct index_entry *entry)
{
	size_t digits = strspn(name, "0123456789abcdef");
	struct stat own, copy;

	if (fstatat(index->dir_fd, name, &own, AT_SYMLINK_NOFOLLOW))
		return false;
	if (starts_with(name, CACHE_INDEX_TEMPORARY) && own.st_mtime < time(NULL) - ABANDONED_SECS)
		unlinkat(index->dir_fd, name, 0);
	if (name[digits] || digits < 2 || digits >= HEX_SIZE || !S_ISREG(own.st_mode))
		return false;
	if (!find_copy(index, name, text, &copy)) {
		if (!text->failed)
			unlinkat(index->dir_fd, name, 0);
		return false;
	}
	*entry = (struct index_entry){.used = clock__stamp(own.st_mtim),
				      .size = (uint64_t)copy.st_size};
	memcpy(entry->hex, name, digits);
	return true;
}

static int by_use(const void *a, const void *b)
{
	return COMPARE(((const struct index_entry *)a)->used,
		       ((const struct index_entry *)b)->used);
}

int cache_index__trim(struct cache_index *index, uint64_t limit)
{
	ARRAY(struct index_entry) entries = {0};
	const struct dirent *item;
	struct buffer text = {0};
	struct index_entry entry;
	uint64_t total = 0;
	int ret = 0;
	DIR *listing;

	if (index->total <= limit)
		return 0;
	listing = io__open_directory(index->dir_fd, ".");
	if (!listing)
		return -errno;
	while (!ret && (item = readdir(listing))) {
		if (read_entry(index, item->d_name, &text, &entry)) {
			total += entry.size;
			ret = array__push(&entries, entry);
		}
		ret = ret ?: buffer__status(&text);
	}
	closedir(listing);
	buffer__release(&text);
	if (!ret)
		index->total = total;
	/* A large cache is left some room, or each new copy would have it listed again. */
	if (entries.count > 256)
		limit -= limit / 16;
	if (!ret && entries.count)
		qsort(entries.items, entries.count, sizeof(entry), by_use);
	for (size_t i = 0; !ret && i < entries.count && index->total > limit; i++)
		remove_entry(index, entries.items[i].hex);
	free(entries.items);
	return ret;
}

void cache_index__touch(int dir_fd, const struct build_id *id)
{
	struct timespec now[2];
	char hex[HEX_SIZE];

	/* The file system's own clock is too coarse to order uses. */
	clock_gettime(CLOCK_REALTIME, &now[0]);
	now[1] = now[0];
	utimensat(dir_fd, build_id__format(id, hex), now, AT_SYMLINK_NOFOLLOW);
}

int cache_index__add(struct cache_index *index, const struct build_id *id, const char *path,
		     const struct stat *status)
{
	char hex[HEX_SIZE];
	int fd, ret;

	/* First, so that a crash leaves the total too high, which the next trim corrects. */
	index->total += (uint64_t)status->st_size;
	ret = save_total(index);
	if (ret)
		return ret;
	fd = openat(index->dir_fd, build_id__format(id, hex),
		    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	if (dprintf(fd, "%" PRIu64 " %" PRIu64 " %s", (uint64_t)status->st_ino,
		    (uint64_t)clock__stamp(status->st_mtim), path) < 0)
		ret = -errno;
	close(fd);
	cache_index__touch(index->dir_fd, id);
	return ret;
}
