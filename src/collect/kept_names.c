#include "collect/kept_names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "base/hash.h"
#include "base/io.h"
#include "cache/cache.h"

#define KEPT_SIZE_MAX (64 << 20)

struct names_file {
	struct cache cache;
	struct cache_entry entry;
	struct buffer *text;
	const char *added;
};

static int read_text(void *context)
{
	struct names_file *file = context;
	struct stat status;
	int fd, ret;

	if (!cache__use(&file->cache, &file->entry, &status))
		return 0;
	if (status.st_size > KEPT_SIZE_MAX)
		return -EFBIG;
	fd = cache_layout__open(file->cache.dir, &file->entry.id, CACHE_SAMPLED);
	ret = fd < 0 ? fd : io__read_all(fd, file->text);
	io__close(&fd);
	return ret ?: buffer__status(file->text);
}

/* Notes each of @lines in @known. Those that are new there are appended to @text, if given. */
static int note_lines(struct table *known, const char *lines, struct buffer *text)
{
	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
		size_t size = (size_t)(end + 1 - lines);
		uint64_t hash = hash__bytes(0, lines, size);

		if (text && !table__get(known, hash))
			buffer__append(text, lines, size);
		if (table__put(known, hash, known))
			return -ENOMEM;
	}
	return 0;
}

static int fill(int fd, void *context)
{
	const struct buffer *text = context;

	return buffer__status(text) ?: io__write_all(fd, text->data, text->size, NULL);
}

/* The lock keeps two tracers from dropping each other's names. */
static int add_lines(void *context)
{
	struct names_file *file = context;
	int lock_fd = cache__lock(&file->cache);
	int ret = lock_fd < 0 ? lock_fd : read_text(file);
	size_t old_size = file->text->size;
	struct table known = {0};

	ret = ret ?: note_lines(&known, buffer__string(file->text), NULL)
			     ?: note_lines(&known, file->added, file->text);
	if (!ret && file->text->size > old_size)
		ret = cache__store(&file->cache, &file->entry, fill, file->text);
	/* Closing is not enough while a forked child still has the descriptor. */
	if (lock_fd >= 0)
		flock(lock_fd, LOCK_UN);
	io__close(&lock_fd);
	table__release(&known);
	return ret;
}

static int as_owner(struct job_context *jobs, const struct image *image, struct names_file file,
		    int (*work)(void *file))
{
	const struct image_info *info = &image->info;
	struct buffer dir = {0};
	int ret = job_context__find_cache(jobs, &dir);

	file.cache = (struct cache){buffer__string(&dir), jobs->cache_limit};
	file.entry = (struct cache_entry){info->kind == IMAGE_KERNEL ? CACHE_NAME_SAMPLED
								     : CACHE_NAME_SAMPLED_USER,
					  cache_layout__sampled_id(info), .item = CACHE_SAMPLED};
	ret = ret == CACHE_DISABLED ? -ENOENT : ret ?: owner__call(&jobs->owner, work, &file);
	buffer__release(&dir);
	atomic_fetch_add(&jobs->progress, 1);
	return ret;
}

int kept_names__read(struct job_context *jobs, const struct image *image, struct buffer *text)
{
	return as_owner(jobs, image, (struct names_file){.text = text}, read_text);
}

int kept_names__add(struct job_context *jobs, const struct image *image, struct buffer *lines)
{
	struct buffer text = {0};
	const struct names_file file = {.text = &text, .added = buffer__string(lines)};
	int ret = lines->size ? as_owner(jobs, image, file, add_lines) : 0;

	buffer__release(&text);
	return ret;
}

void kept_names__format(struct buffer *lines, uint64_t offset, uint64_t size, const char *name)
{
	/* The rest of such a name could pass for a line of its own. */
	if (!strchr(name, '\n'))
		buffer__printf(lines, "%" PRIx64 " %" PRIx64 " %s\n", offset, size, name);
}
