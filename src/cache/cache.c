#include "cache/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/trust.h"
#include "cache/cache_index.h"
#include "elf/code_digest.h"

/* What others ran is theirs to know, so even the names in the cache are private. */
#define DIR_MODE 0700
#define FILE_MODE 0600

/* For a name that cannot be a directory in the cache. The link finds the copy all the same. */
#define OTHER_NAME "[other]"

/* A file of this many, in which a newer note takes an older one's place. It needs no lock. */
#define DIGEST_NOTES 4096

struct digest_note {
	uint64_t digest;
	uint64_t check; /* of that and the file's stamp, so that a torn or damaged note fits none */
};

struct new_copy {
	const struct cache *cache;
	const struct cache_entry *entry;
	int cache_fd, index_fd;
	char temporary[64];
	struct stat status;
	struct cache_index index;
};

static int enter(int dir_fd, const char *name, bool follows)
{
	int fd;

	if (mkdirat(dir_fd, name, DIR_MODE) && errno != EEXIST)
		return -errno;
	if (follows)
		return trust__find(dir_fd, name, &(struct path_walk){.use = PATH_WRITE});
	fd = openat(dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Opens @path as a directory, making what is missing of it. No link within a cache is followed. */
static int make_path(int dir_fd, const char *path)
{
	int fd = openat(dir_fd, *path == '/' && dir_fd == AT_FDCWD ? "/" : ".", O_PATH | O_CLOEXEC);
	char name[NAME_MAX + 1];

	if (fd < 0)
		return -errno;
	while (fd >= 0 && *(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		int next = -ENAMETOOLONG;

		if (length <= NAME_MAX) {
			snprintf(name, sizeof(name), "%.*s", (int)length, path);
			next = enter(fd, name, dir_fd == AT_FDCWD);
		}
		close(fd);
		fd = next;
		path += length;
	}
	return fd;
}

int cache__lock(const struct cache *cache)
{
	int path_fd = make_path(AT_FDCWD, cache->dir), fd;

	if (path_fd < 0)
		return path_fd;
	fd = openat(path_fd, ".", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		fd = -errno;
	else
		flock(fd, LOCK_EX); /* not every file system can */
	close(path_fd);
	return fd;
}

bool cache__use(const struct cache *cache, const struct cache_entry *entry, struct stat *status)
{
	int fd = cache_layout__open(cache->dir, &entry->id, entry->item);
	bool whole = fd >= 0 && !fstat(fd, status) && status->st_size &&
		     (entry->item == CACHE_KALLSYMS || entry->item == CACHE_SAMPLED ||
		      elf_file__is_build(fd, entry->file_id ?: &entry->id));
	char index[PATH_MAX];

	io__close(&fd);
	if (!whole)
		return false;
	snprintf(index, sizeof(index), "%s/" CACHE_INDEX_NAME, cache->dir);
	fd = open(index, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0)
		cache_index__touch(fd, &entry->id);
	io__close(&fd);
	return true;
}

static int open_digest_notes(const struct cache *cache)
{
	int cache_fd = make_path(AT_FDCWD, cache->dir);
	int index_fd = cache_fd < 0 ? -1 : make_path(cache_fd, CACHE_INDEX_NAME);
	int fd = openat(index_fd, "digests", O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
			FILE_MODE);

	io__close(&index_fd);
	io__close(&cache_fd);
	return fd;
}

static uint64_t check_of(uint64_t stamp, uint64_t digest)
{
	return code_digest__of_words((uint64_t[]){stamp, digest}, 2);
}

uint64_t cache__digest(const struct cache *cache, const struct elf_file *file)
{
	const uint64_t stamp = code_digest__stamp(file);
	struct digest_note note;
	const off_t at = (off_t)(stamp % DIGEST_NOTES * sizeof(note));
	int fd = stamp ? open_digest_notes(cache) : -1;

	if (fd < 0)
		return code_digest__read(file);
	if (pread(fd, &note, sizeof(note), at) != sizeof(note) ||
	    note.check != check_of(stamp, note.digest)) {
		note.digest = code_digest__read(file);
		note.check = check_of(stamp, note.digest);
		if (note.digest && code_digest__stamp(file) == stamp)
			io__write_at(fd, &note, sizeof(note), at, NULL);
	}
	close(fd);
	return note.digest;
}

bool cache__is_taken(const struct cache *cache, const struct cache_entry *entry)
{
	struct elf_file file;
	bool taken;

	if (!entry->digest || entry->file_id ||
	    elf_file__open(&file, cache_layout__open(cache->dir, &entry->id, entry->item)))
		return false;
	taken = elf_file__is_build(file.fd, &entry->id) &&
		cache__digest(cache, &file) != entry->digest;
	elf_file__close(&file);
	return taken;
}

/* Any user chooses these names, and must not reach into the cache's own directories by one. */
static bool is_usable(const struct cache_entry *entry)
{
	const char *name = entry->name;

	return (entry->item != CACHE_ELF && entry->item != CACHE_DEBUG) ||
	       (name[0] == '/' && name[1] && !strchr("/.[", name[1]) && !strstr(name, "/../") &&
		strlen(name) < PATH_MAX - 128);
}

static int link_to(struct new_copy *copy, const char *directory)
{
	char parent[CACHE_LINK_SIZE], target[PATH_MAX];
	char *name = strrchr(cache_layout__link(&copy->entry->id, parent), '/');
	int fd, ret = 0;

	*name++ = '\0';
	if (snprintf(target, sizeof(target), "../../%s", directory) >= (int)sizeof(target))
		return -ENAMETOOLONG;
	fd = make_path(copy->cache_fd, parent);
	if (fd < 0)
		return fd;
	if (symlinkat(target, copy->index_fd, copy->temporary) ||
	    renameat(copy->index_fd, copy->temporary, fd, name))
		ret = -errno;
	close(fd);
	return ret;
}

/* Moves the copy to its place under @name, and leaves that directory in @path. */
static int place(struct new_copy *copy, const char *name, char path[static PATH_MAX])
{
	const char *file = cache_layout__file_name(copy->entry->item);
	char hex[2 * BUILD_ID_MAX + 1];
	int fd, ret = 0;
	struct stat old;

	snprintf(path, PATH_MAX, "%s/%s", name + (*name == '/'),
		 build_id__format(&copy->entry->id, hex));
	fd = make_path(copy->cache_fd, path);
	if (fd < 0)
		return fd;
	/* A copy in the place of one of perf's hard links is still perf's entry. */
	if (fstatat(fd, file, &old, AT_SYMLINK_NOFOLLOW)) {
		size_t length = strlen(path);

		snprintf(path + length, PATH_MAX - length, "/%s", file);
		ret = cache_index__add(&copy->index, &copy->entry->id, path, &copy->status);
		path[length] = '\0';
	}
	if (!ret && renameat(copy->index_fd, copy->temporary, fd, file))
		ret = -errno;
	close(fd);
	return ret;
}

static int publish(struct new_copy *copy, uint64_t limit)
{
	uint64_t size = (uint64_t)copy->status.st_size;
	char directory[PATH_MAX];
	int ret;

	if (size > limit)
		return -E2BIG;
	ret = cache_index__lock(&copy->index, copy->cache_fd, copy->index_fd);
	if (ret)
		return ret;
	if (cache__is_taken(copy->cache, copy->entry)) {
		cache_index__unlock(&copy->index);
		return -EEXIST;
	}
	cache_index__remove(&copy->index, &copy->entry->id);
	ret = cache_index__trim(&copy->index, limit - size);
	if (!ret && (!is_usable(copy->entry) || place(copy, copy->entry->name, directory)))
		ret = place(copy, OTHER_NAME, directory);
	if (!ret)
		ret = link_to(copy, directory);
	cache_index__unlock(&copy->index);
	return ret;
}

static int write_and_publish(struct new_copy *copy, uint64_t limit,
			     int (*fill)(int fd, void *context), void *context)
{
	int fd, ret;

	snprintf(copy->temporary, sizeof(copy->temporary), CACHE_INDEX_TEMPORARY "%d-%" PRIu64,
		 gettid(), clock__now());
	fd = openat(copy->index_fd, copy->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
		    FILE_MODE);
	if (fd < 0)
		return -errno;
	ret = fill(fd, context);
	/* NFS reports a full disk, and settles the mtime, only now. */
	if (close(fd) && !ret)
		ret = -errno;
	if (!ret && fstatat(copy->index_fd, copy->temporary, &copy->status, 0))
		ret = -errno;
	if (!ret)
		ret = publish(copy, limit);
	if (ret)
		unlinkat(copy->index_fd, copy->temporary, 0);
	return ret;
}

int cache__store(const struct cache *cache, const struct cache_entry *entry,
		 int (*fill)(int fd, void *context), void *context)
{
	struct new_copy copy = {cache, entry, .cache_fd = make_path(AT_FDCWD, cache->dir)};
	int ret;

	if (copy.cache_fd < 0)
		return copy.cache_fd;
	ret = copy.index_fd = make_path(copy.cache_fd, CACHE_INDEX_NAME);
	if (ret >= 0)
		ret = write_and_publish(&copy, cache->limit, fill, context);
	io__close(&copy.index_fd);
	close(copy.cache_fd);
	return ret;
}
