#include "binary/lookup_places.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "elf/build_id.h"

/* Under each spelling of @id. */
static int open_in_cache(const struct lookup_place *cache, const struct build_id *id,
			 enum cache_item item)
{
	struct build_id spelling = {.size = id->size ? BUILD_ID_MAX : 0};
	int fd;

	memcpy(spelling.bytes, id->bytes, id->size);
	fd = cache_layout__open(cache->dir, id, item);
	while (fd == -ENOENT) {
		if (spelling.size != id->size)
			fd = cache_layout__open(cache->dir, &spelling, item);
		if (!build_id__unpad(&spelling))
			break;
	}
	return fd;
}

void lookup_places__add_cache(struct lookup_places *places, const char *dir)
{
	places->caches[places->cache_count++] = (struct lookup_place){open_in_cache, .dir = dir};
}

int lookup_places__open(const struct lookup_places *places, const struct build_id *id,
			enum cache_item item)
{
	int fd = lookup_place__open(&places->origin, id, item);

	for (size_t i = 0; i < places->cache_count && fd < 0 && fd != -ENOMEM; i++)
		fd = lookup_place__open(&places->caches[i], id, item);
	return fd;
}

int lookup_place__open(const struct lookup_place *place, const struct build_id *id,
		       enum cache_item item)
{
	return place->open && id->size ? place->open(place, id, item) : -ENOENT;
}

const struct lookup_answer *lookup_place__recall(const struct lookup_place *place,
						 const struct build_id *question)
{
	return place->recall ? place->recall(place, question) : NULL;
}

void lookup_observer__tell(const struct lookup_observer *observer,
			   const struct lookup_result *result)
{
	if (observer->found)
		observer->found(observer->context, result);
}

/* FNV-1a. Unlike the hash of our tables, this is part of an archive's format. */
static uint64_t add_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return hash;
}

struct build_id lookup_key__of_number(uint64_t number)
{
	struct build_id id = {.size = sizeof(number)};

	memcpy(id.bytes, &number, sizeof(number));
	return id;
}

/* Images that show one binary get one ID: see binary__is_shown_by(). */
struct build_id lookup_key__of_image(const struct image_info *image)
{
	const struct file_id none = {0};
	const struct file_id *file =
		image->build_id.size || image->code.version ? &none : &image->file;
	const uint64_t words[] = {image->code.version, image->code.embedded_at,
				  file->major,	       file->minor,
				  file->inode,	       file->generation};
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		hash = add_bytes(hash, lookup_key__of_number(words[i]).bytes, sizeof(words[i]));
	if (!build_id__is_unreached(&image->build_id))
		hash = add_bytes(hash, image->build_id.bytes, image->build_id.size);
	return lookup_key__of_number(add_bytes(hash, image->name, strlen(image->name)));
}

struct build_id lookup_key__of_dwarf(const struct image_info *image, enum dwarf_file_kind file)
{
	struct build_id id = lookup_key__of_image(image);

	id.bytes[id.size++] = (uint8_t)file;
	return id;
}
