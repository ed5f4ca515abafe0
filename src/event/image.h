/*
 * What a mapping shows: a file, anonymous memory, or one of the kernel's named areas. Images are
 * immutable, counted and shared, so a path is held once however many mappings show it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/table.h"

#define IMAGE_NAME_MAX 4095
#define IMAGE_NAME_ANON "//anon"
#define IMAGE_NAME_TOO_LONG "//toolong"
#define IMAGE_NAME_UNCERTAIN "[uncertain]"
#define IMAGE_NAME_KERNEL "[kernel.kallsyms]"
#define IMAGE_NAME_VDSO "[vdso]"
#define BUILD_ID_MAX 20

enum image_kind {
	IMAGE_FILE, /* has or had a path; the name never gains a " (deleted)" */
	IMAGE_MEMORY_FILE, /* never had a path (memfd, shm, shared anonymous): named as in /proc */
	IMAGE_ANON, /* IMAGE_NAME_ANON */
	IMAGE_SPECIAL, /* [vdso], [vvar], [heap], [stack] and the like */
	IMAGE_UNCERTAIN, /* IMAGE_NAME_UNCERTAIN: events were lost, anything may be here */
	IMAGE_KERNEL, /* the kernel or a module */
};

struct build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[BUILD_ID_MAX];
};

/* The inode as it was when the mapping was seen. /proc's text gives only device and number. */
struct file_id {
	uint32_t major, minor;
	uint64_t inode;
	uint64_t generation;
	uint64_t size;
	int64_t mtime, ctime; /* nanoseconds; a ctime of 0 means size and times are not known */
};

/*
 * Files with different code can share a build ID, and some have none. Each field is 0 if it is not
 * known, as in perf's own recordings.
 */
struct image_code {
	uint32_t version; /* a hash of the file's inode and times; VDSO_VERSION_64 for that vDSO */
	uint32_t layout; /* see code_digest__layout(); 0 for a file that is not ELF */
	uint32_t stamps; /* as ->version, without the ctime. It is not recorded */
	uint32_t has_alias; /* 1 if perf knows it by another ID: see image_info__perf_id() */
	/* No mapping's image has the rest. */
	uint64_t embedded_at; /* it stands for the ELF file that has code at this offset in it */
	uint64_t embedded_start; /* where that one begins; known with ->digest */
	uint64_t digest; /* see code_digest__read(); it is read only once a sample hits the file */
};

#define VDSO_VERSION_64 64

struct image_info {
	const char *name; /* any bytes but NUL */
	enum image_kind kind;
	bool deleted; /* an IMAGE_FILE that was unlinked when it was seen */
	struct file_id file;
	struct build_id build_id;
	struct image_code code;
};

struct image {
	struct image_info info;
	uint64_t hash; /* of all of ->info */
	uint64_t serial; /* from 1, and never used again, so it can stand for a freed image */
	atomic_uint refs;
	char name[];
};

/* With one reference; NULL without memory. */
struct image *image__new(const struct image_info *info);
struct image *image__get(struct image *image);
void image__put(struct image *image);

bool image_info__equal(const struct image_info *a, const struct image_info *b);
bool build_id__equal(const struct build_id *a, const struct build_id *b);

/*
 * The ID by which perf knows the image. perf tells files apart by nothing else, so one whose build
 * ID is missing, or is also that of other code, has an alias that is made from its ->code.
 */
struct build_id image_info__perf_id(const struct image_info *info);
/* The reverse, for an @info that has its ->code, and an alias in place of its build ID. */
void image_info__take_alias(struct image_info *info);

/* Lower-case hex; returns @text. */
char *build_id__format(const struct build_id *id, char text[static 2 * BUILD_ID_MAX + 1]);

/* Only in a file does a mapping's offset move with its start. Elsewhere it is 0. */
static inline bool image__has_offsets(const struct image *image)
{
	return image->info.kind == IMAGE_FILE || image->info.kind == IMAGE_MEMORY_FILE;
}

/* Keeps one image for each distinct description. Zero is empty. For one thread at a time. */
struct image_set {
	struct table images;
	size_t swept; /* how many the last sweep left */
};

/* The set holds the reference: take your own to keep the image past a sweep. NULL: no memory. */
struct image *image_set__intern(struct image_set *set, const struct image_info *info);

/* Drops images that only the set holds. Cheap to call often: it waits until the set has doubled. */
void image_set__sweep(struct image_set *set);
void image_set__release(struct image_set *set);
