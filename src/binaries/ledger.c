#include "binaries/ledger.h"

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
#include "symbols/cache_layout.h"

#define HEX_SIZE (2 * BUILD_ID_MAX + 1)
#define TOTAL_DIGITS 20
#define TOTAL_UNKNOWN UINT64_MAX
#define ABANDONED_SECS 3600

struct entry {
	char hex[HEX_SIZE];
	int64_t used;
	uint64_t size;
};

int ledger__lock(struct ledger *ledger, int cache_fd, int dir_fd)
{
	char text[TOTAL_DIGITS + 1] = "";
	int ret;

	*ledger = (struct ledger){cache_fd, dir_fd, -1, TOTAL_UNKNOWN};
	ledger->lock_fd = openat(dir_fd, "total", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (ledger->lock_fd < 0)
		return -errno;
	/* Where locks are not to be had, the cap is only approximate. */
	if (flock(ledger->lock_fd, LOCK_EX) && errno != ENOLCK && errno != EOPNOTSUPP) {
		ret = -errno;
		io__close(&ledger->lock_fd);
		return ret;
	}
	if (pread(ledger->lock_fd, text, TOTAL_DIGITS, 0) != TOTAL_DIGITS ||
	    !parse__number(text, 0, INT64_MAX, &ledger->total))
		ledger->total = TOTAL_UNKNOWN;
	return 0;
}

static int save_total(const struct ledger *ledger)
{
	char text[TOTAL_DIGITS + 2];

	snprintf(text, sizeof(text), "%020" PRIu64 "\n", ledger->total);
	return pwrite(ledger->lock_fd, text, TOTAL_DIGITS + 1, 0) < 0 ? -errno : 0;
}

void ledger__unlock(struct ledger *ledger)
{
	save_total(ledger);
	/* Closing is not enough while a forked child still has the descriptor. */
	flock(ledger->lock_fd, LOCK_UN);
	io__close(&ledger->lock_fd);
}

/* The path of the entry's copy, in @text; NULL if the file there is no longer the one we made. */
static char *find_copy(const struct ledger *ledger, const char *hex, struct buffer *text,
		       struct stat *status)
{
	uint64_t inode, mtime;
	char *at;

	if (io__read_file(ledger->dir_fd, hex, text))
		return NULL;
	inode = strtoull(text->data, &at, 10);
	mtime = strtoull(at, &at, 10);
	if (*at++ != ' ' || *at == '/' ||
	    fstatat(ledger->cache_fd, at, status, AT_SYMLINK_NOFOLLOW))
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
	char link[sizeof(CACHE_LINKS) + HEX_SIZE + 2], target[PATH_MAX];
	const size_t up = strlen("../../");
	ssize_t size;

	snprintf(link, sizeof(link), CACHE_LINKS "/%.2s/%.38s", hex, hex + 2);
	size = readlinkat(cache_fd, link, target, sizeof(target));
	if (size > (ssize_t)up && !strncmp(target + up, copy, (size_t)size - up) &&
	    !unlinkat(cache_fd, link, 0))
		remove_empty_parents(cache_fd, link);
}

static void remove_entry(struct ledger *ledger, const char *hex)
{
	struct buffer text = {0};
	struct stat status;
	char *path = find_copy(ledger, hex, &text, &status);

	if (path && !unlinkat(ledger->cache_fd, path, 0)) {
		remove_link(ledger->cache_fd, hex, path);
		remove_empty_parents(ledger->cache_fd, path);
		if (ledger->total != TOTAL_UNKNOWN)
			ledger->total -= MIN(ledger->total, (uint64_t)status.st_size);
	}
	if (!text.failed)
		unlinkat(ledger->dir_fd, hex, 0);
	buffer__release(&text);
}

void ledger__remove(struct ledger *ledger, const struct build_id *id)
{
	char hex[HEX_SIZE];

	remove_entry(ledger, build_id__format(id, hex));
}

/* Whether @name is an entry with a copy. Clears away what crashes and other tools have left. */
static bool read_entry(const struct ledger *ledger, const char *name, struct buffer *text,
		       struct entry *entry)
{
	size_t digits = strspn(name, "0123456789abcdef");
	struct stat own, copy;

	if (fstatat(ledger->dir_fd, name, &own, AT_SYMLINK_NOFOLLOW))
		return false;
	if (starts_with(name, LEDGER_TEMPORARY) && own.st_mtime < time(NULL) - ABANDONED_SECS)
		unlinkat(ledger->dir_fd, name, 0);
	if (name[digits] || digits < 2 || digits >= HEX_SIZE || !S_ISREG(own.st_mode))
		return false;
	if (!find_copy(ledger, name, text, &copy)) {
		if (!text->failed)
			unlinkat(ledger->dir_fd, name, 0);
		return false;
	}
	*entry = (struct entry){.used = clock__stamp(own.st_mtim), .size = (uint64_t)copy.st_size};
	memcpy(entry->hex, name, digits);
	return true;
}

static int by_use(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)a)->used, ((const struct entry *)b)->used);
}

int ledger__trim(struct ledger *ledger, uint64_t limit)
{
	ARRAY(struct entry) entries = {0};
	const struct dirent *item;
	struct buffer text = {0};
	struct entry entry;
	uint64_t total = 0;
	int ret = 0;
	DIR *listing;

	if (ledger->total <= limit)
		return 0;
	listing = io__open_directory(ledger->dir_fd, ".");
	if (!listing)
		return -errno;
	while (!ret && (item = readdir(listing))) {
		if (read_entry(ledger, item->d_name, &text, &entry)) {
			total += entry.size;
			ret = array__push(&entries, entry);
		}
		ret = ret ?: buffer__status(&text);
	}
	closedir(listing);
	buffer__release(&text);
	if (!ret)
		ledger->total = total;
	/* A large cache is left some room, or each new copy would have it listed again. */
	if (entries.count > 256)
		limit -= limit / 16;
	if (!ret && entries.count)
		qsort(entries.items, entries.count, sizeof(entry), by_use);
	for (size_t i = 0; !ret && i < entries.count && ledger->total > limit; i++)
		remove_entry(ledger, entries.items[i].hex);
	free(entries.items);
	return ret;
}

void ledger__touch(int dir_fd, const struct build_id *id)
{
	struct timespec now[2];
	char hex[HEX_SIZE];

	/* The file system's own clock is too coarse to order uses. */
	clock_gettime(CLOCK_REALTIME, &now[0]);
	now[1] = now[0];
	utimensat(dir_fd, build_id__format(id, hex), now, AT_SYMLINK_NOFOLLOW);
}

int ledger__add(struct ledger *ledger, const struct build_id *id, const char *path,
		const struct stat *status)
{
	char hex[HEX_SIZE];
	int fd, ret;

	/* First, so that a crash leaves the total too high, which the next trim corrects. */
	ledger->total += (uint64_t)status->st_size;
	ret = save_total(ledger);
	if (ret)
		return ret;
	fd = openat(ledger->dir_fd, build_id__format(id, hex),
		    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	if (dprintf(fd, "%" PRIu64 " %" PRIu64 " %s", (uint64_t)status->st_ino,
		    (uint64_t)clock__stamp(status->st_mtim), path) < 0)
		ret = -errno;
	close(fd);
	ledger__touch(ledger->dir_fd, id);
	return ret;
}
