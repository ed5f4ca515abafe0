#include "cache/cache_layout.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "base/regular_file.h"

const char *cache_layout__file_name(enum cache_item item)
{
	static const char *const names[] = {
		[CACHE_ELF] = "elf",	       [CACHE_DEBUG] = "debug",	    [CACHE_VDSO] = "vdso",
		[CACHE_KALLSYMS] = "kallsyms", [CACHE_SAMPLED] = "sampled", [CACHE_JIT] = "jit",
	};

	return names[item];
}

char *cache_layout__hex_link(const char *hex, char path[static CACHE_LINK_SIZE])
{
	snprintf(path, CACHE_LINK_SIZE, CACHE_LINKS "/%.2s/%.38s", hex, hex + 2);
	return path;
}

char *cache_layout__link(const struct build_id *id, char path[static CACHE_LINK_SIZE])
{
	return cache_layout__hex_link(build_id__format(id, (char[2 * BUILD_ID_MAX + 1]){0}), path);
}

struct build_id cache_layout__sampled_id(const struct image_info *image)
{
	unsigned long sum = crc32_z(0, (const unsigned char *)image->name, strlen(image->name));
	struct image_info versioned = *image;
	struct build_id id;

	/* A build ID may be missing or shared. The kernel's images have no version. */
	versioned.code.has_alias = image->code.version != 0;
	id = image_info__perf_id(&versioned);
	for (size_t i = 0; i < id.size; i++)
		id.bytes[i] ^= (uint8_t)(sum >> i % 4 * 8);
	return id;
}

struct build_id cache_layout__code_id(uint64_t digest, const struct build_id *id,
				      enum cache_item item)
{
	struct build_id key = {.size = BUILD_ID_MAX};

	memcpy(key.bytes, id->bytes, id->size);
	for (size_t i = 0; i < key.size; i++)
		key.bytes[i] ^= (uint8_t)(digest >> i % 8 * 8);
	key.bytes[BUILD_ID_MAX - 1] ^= item == CACHE_DEBUG;
	return key;
}

int cache_layout__open(const char *dir, const struct build_id *id, enum cache_item item)
{
	char link[CACHE_LINK_SIZE];
	int fd;

	if (!id->size)
		return -ENOENT;
	fd = regular_file__openf("%s/%s/%s", dir, cache_layout__link(id, link),
				 cache_layout__file_name(item));
	/* In perf's older layout, the link leads to the copy itself. */
	return fd == -ENOTDIR && item != CACHE_DEBUG ? regular_file__openf("%s/%s", dir, link) : fd;
}
