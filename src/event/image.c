#include "event/image.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

#define SWEEP_AT_LEAST 256

static uint64_t hash_info(const struct image_info *info)
{
	uint64_t hash = hash__string(info->kind, info->name);

	hash = hash__bytes(hash, &info->file, sizeof(info->file));
	hash = hash__mix(hash, info->code.version + info->code.embedded_at);
	return hash__bytes(hash + info->deleted, info->build_id.bytes, info->build_id.size);
}

struct image *image__new(const struct image_info *info)
{
	static atomic_uint_fast64_t made;
	size_t size = strlen(info->name) + 1;
	struct image *image = malloc(sizeof(*image) + size);

	if (!image)
		return NULL;
	image->info = *info;
	image->info.name = memcpy(image->name, info->name, size);
	image->hash = hash_info(info);
	image->serial = atomic_fetch_add_explicit(&made, 1, memory_order_relaxed) + 1;
	atomic_init(&image->refs, 1);
	return image;
}

struct image *image__get(struct image *image)
{
	if (image)
		atomic_fetch_add_explicit(&image->refs, 1, memory_order_relaxed);
	return image;
}

void image__put(struct image *image)
{
	if (image && atomic_fetch_sub_explicit(&image->refs, 1, memory_order_acq_rel) == 1)
		free(image);
}

bool build_id__equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

char *build_id__format(const struct build_id *id, char text[static 2 * BUILD_ID_MAX + 1])
{
	static const char digits[] = "0123456789abcdef";
	char *at = text;

	for (size_t i = 0; i < id->size; i++) {
		*at++ = digits[id->bytes[i] >> 4];
		*at++ = digits[id->bytes[i] & 15];
	}
	*at = '\0';
	return text;
}

/* Recordings depend on these bytes, so they must never change. */
static void toggle_alias(struct build_id *id, const struct image_code *code)
{
	uint64_t state = (uint64_t)code->version << 32 | code->layout;

	for (size_t i = 0; i < id->size; i++) {
		state = (state ^ state >> 31) * 0x9e3779b97f4a7c15ULL + 1;
		id->bytes[i] ^= (uint8_t)(state >> 56);
	}
}

struct build_id image_info__perf_id(const struct image_info *info)
{
	struct build_id id = info->build_id;

	if (info->code.has_alias) {
		id = id.size ? id : (struct build_id){.size = BUILD_ID_MAX};
		toggle_alias(&id, &info->code);
	}
	return id;
}

void image_info__take_alias(struct image_info *info)
{
	info->code.has_alias = true;
	toggle_alias(&info->build_id, &info->code);
	if (build_id__equal(&info->build_id, &(struct build_id){.size = BUILD_ID_MAX}))
		info->build_id.size = 0;
}

bool image_info__equal(const struct image_info *a, const struct image_info *b)
{
	return a->kind == b->kind && a->deleted == b->deleted &&
	       !memcmp(&a->file, &b->file, sizeof(a->file)) &&
	       !memcmp(&a->code, &b->code, sizeof(a->code)) &&
	       build_id__equal(&a->build_id, &b->build_id) && !strcmp(a->name, b->name);
}

static bool describes(const void *image, const void *info)
{
	return image_info__equal(&((const struct image *)image)->info, info);
}

struct image *image_set__intern(struct image_set *set, const struct image_info *info)
{
	struct image *image = table__match(&set->images, hash_info(info), describes, info);

	if (image)
		return image;
	image = image__new(info);
	if (image && table__add(&set->images, image->hash, image)) {
		free(image);
		return NULL;
	}
	return image;
}

static bool drop_if_unused(void *value, void *context)
{
	struct image *image = value;

	if (atomic_load(&image->refs) > 1)
		return false;
	image__put(image);
	return true;
}

void image_set__sweep(struct image_set *set)
{
	if (set->images.count < MAX(2 * set->swept, SWEEP_AT_LEAST))
		return;
	table__sweep(&set->images, drop_if_unused, NULL);
	set->swept = set->images.count;
}

void image_set__release(struct image_set *set)
{
	struct image *image;

	table__for_each(&set->images, image)
		image__put(image);
	table__release(&set->images);
	set->swept = 0;
}
