/*
 * The places that keep files by ID, in the order in which they are asked: what the recording came
 * in, and then the build-id caches.
 */
#pragma once

#include "binary/unknown_reason.h"
#include "cache/cache_layout.h"

#define LOOKUP_CACHES_MAX 4

struct build_files;
struct lookup_place;

/* What the search for a binary, a part of the kernel or a program's JIT files came to. */
struct lookup_answer {
	struct build_id question;
	struct build_id main, debug; /* what the files are kept under; a size of 0 for none */
	enum unknown_reason unknown; /* for what they do not name */
	int64_t changed_at; /* this and the rest are as in struct build_files */
	uint64_t start;
	bool presumed;
};

/* Any thread may ask. Zero is a place that has nothing. */
struct lookup_place {
	/* As cache_layout__open(). */
	int (*open)(const struct lookup_place *place, const struct build_id *id,
		    enum cache_item item);
	/* What a search came to on the machine that filled the place. A cache has no such thing. */
	const struct lookup_answer *(*recall)(const struct lookup_place *place,
					      const struct build_id *question);
	const char *dir; /* of a cache */
	const void *context;
};

struct lookup_places {
	struct lookup_place origin; /* what the recording came in */
	struct lookup_place caches[LOOKUP_CACHES_MAX];
	size_t cache_count;
};

/* @dir must outlive the list. */
void lookup_places__add_cache(struct lookup_places *places, const char *dir);

/* From the first place that has it, or a negative errno. */
int lookup_places__open(const struct lookup_places *places, const struct build_id *id,
			enum cache_item item);

int lookup_place__open(const struct lookup_place *place, const struct build_id *id,
		       enum cache_item item);
/* NULL if the place does not know. */
const struct lookup_answer *lookup_place__recall(const struct lookup_place *place,
						 const struct build_id *question);

/* What one search came to. It sets the members that it has. */
struct lookup_result {
	const struct image_info *image; /* these two for a binary */
	const struct build_files *files;

	const char *name; /* for anything else: where it would be in a cache */
	const struct build_id *id;
	enum cache_item item;
	const struct buffer *bytes; /* the contents, or NULL if ->fd has them */
	int fd;

	const struct lookup_answer *answer;
};

/* Hears of every search, so that it can fill a place for another machine. */
struct lookup_observer {
	void (*found)(void *context, const struct lookup_result *result); /* may be NULL */
	void *context;
};

void lookup_observer__tell(const struct lookup_observer *observer,
			   const struct lookup_result *result);

/* Stands for the image as a question, and for what has no other ID to be kept under. */
struct build_id lookup_key__of_image(const struct image_info *image);

/* The same for the files that only the reading of an image's DWARF looks for. */
enum dwarf_file_kind {
	DWARF_FILE_DWP = 1,
	DWARF_FILE_SEPARATE,
};

struct build_id lookup_key__of_dwarf(const struct image_info *image, enum dwarf_file_kind file);

/* The same for a number, such as the ID of a unit of split DWARF. */
struct build_id lookup_key__of_number(uint64_t number);
