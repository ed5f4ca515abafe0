#include "binary/debug_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/io.h"
#include "base/regular_file.h"
#include "cache/cache_layout.h"
#include "elf/build_id.h"
#include "elf/code_digest.h"

#define CHECKSUMMED_MAX (16LL << 30)
#define LISTED_MAX 4096

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	unsigned char bytes[65536];
	unsigned long sum = 0;
	ssize_t got;

	if (file->size > CHECKSUMMED_MAX)
		return false;
	for (off_t at = 0; at < (off_t)file->size; at += got) {
		got = pread(file->fd, bytes, sizeof(bytes), at);
		if (got <= 0)
			return false;
		sum = crc32(sum, bytes, (unsigned int)got);
	}
	return sum == wanted;
}

/* .gnu_debuglink holds a file's name and its checksum. NULL if there is none. */
static const char *read_link(const struct elf_file *binary, uint32_t *sum)
{
	GElf_Shdr header;
	Elf_Data *link = elf_file__contents(elf_file__section(binary, ".gnu_debuglink", &header));

	if (!link || link->d_size <= sizeof(*sum) ||
	    !memchr(link->d_buf, '\0', link->d_size - sizeof(*sum)))
		return NULL;
	memcpy(sum, (char *)link->d_buf + link->d_size - sizeof(*sum), sizeof(*sum));
	return link->d_buf;
}

static bool belongs(const struct debug_search *search, const struct elf_file *file)
{
	uint32_t sum;

	if (!elf_file__has_symtab(file) ||
	    (search->id.size ? !build_id__matches(&file->id, &search->id)
			     : !read_link(search->binary, &sum) || !has_checksum(file, sum)))
		return false;
	return !search->binary->elf || code_digest__fits(search->binary, file);
}

static int open_in_root(const struct proc_dir *root, const char *path)
{
	int found = proc_dir__find(root, path, &(struct stat){0});
	int fd = found < 0 ? found : regular_file__reopen(found);

	io__close(&found);
	return fd;
}

__attribute__((format(printf, 3, 4))) static bool
try_path(struct debug_search *search, struct elf_file *found, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int ret;

	va_start(arguments, format);
	ret = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (ret >= (int)sizeof(path))
		return false;
	ret = elf_file__open(found, search->root ? open_in_root(search->root, path)
						 : regular_file__open(AT_FDCWD, path, NULL));
	if (ret == -ENOMEM || ret == -EMFILE || ret == -ENFILE)
		search->error = ret;
	if (!ret && belongs(search, found))
		return true;
	elf_file__close(found);
	return false;
}

/* Tries the files of our own root's @directory whose names begin with @prefix. */
static bool try_listed(struct debug_search *search, struct elf_file *found, const char *directory,
		       const char *prefix)
{
	DIR *listing = io__open_directory(AT_FDCWD, directory);
	const struct dirent *entry;
	bool taken = false;

	if (!listing && errno == ENOMEM)
		search->error = -ENOMEM;
	for (size_t i = 0; listing && !taken && i < LISTED_MAX && (entry = readdir(listing)); i++)
		taken = entry->d_type != DT_DIR &&
			!strncmp(entry->d_name, prefix, strlen(prefix)) &&
			try_path(search, found, "%s/%s", directory, entry->d_name);
	if (listing)
		closedir(listing);
	return taken;
}

/* A recording holds only the first 20 bytes of an ID, but the file's name has all of them. */
static bool try_long_id(struct debug_search *search, struct elf_file *found)
{
	char hex[BUILD_ID_TEXT_SIZE], directory[PATH_MAX];

	if (search->binary->elf)
		return build_id__format_whole(search->binary->elf, hex) > BUILD_ID_MAX &&
		       try_path(search, found, "%s/" CACHE_LINKS "/%.2s/%s.debug",
				search->debug_dir, hex, hex + 2);
	build_id__format(&search->id, hex);
	snprintf(directory, sizeof(directory), "%s/" CACHE_LINKS "/%.2s", search->debug_dir, hex);
	return !search->root && try_listed(search, found, directory, hex + 2);
}

bool debug_file__by_id(struct debug_search *search, struct elf_file *found)
{
	for (struct build_id id = search->id; id.size;) {
		char link[CACHE_LINK_SIZE];

		if (try_path(search, found, "%s/%s.debug", search->debug_dir,
			     cache_layout__link(&id, link)))
			return true;
		if (!build_id__unpad(&id))
			break;
	}
	return search->id.size == BUILD_ID_MAX && try_long_id(search, found);
}

/* gdb looks in these three places. */
bool debug_file__by_link(struct debug_search *search, struct elf_file *found)
{
	const char *path = search->path, *slash = strrchr(path, '/');
	const char *name = read_link(search->binary, &(uint32_t){0});

	for (int place = 0; slash && name && place < 3; place++)
		if (try_path(search, found, "%s%.*s/%s%s", place == 2 ? search->debug_dir : "",
			     (int)(slash - path), path, place == 1 ? ".debug/" : "", name))
			return true;
	return false;
}

bool debug_file__in_directory(struct debug_search *search, struct elf_file *found)
{
	const char *name = read_link(search->binary, &(uint32_t){0});

	/* Without an ID, each other file would have to be read whole for its checksum. */
	return (name && try_path(search, found, "%s/%s", search->debug_dir, name)) ||
	       (search->id.size && try_listed(search, found, search->debug_dir, ""));
}
