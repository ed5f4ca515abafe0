/*
 * Where things are in perf's build-id cache:
 *
 *     DIR/usr/bin/ls/ID/elf            the copy, under the path that it had
 *     DIR/usr/bin/ls/KEY/elf           ours alone, as is KEY/debug: see cache_layout__code_id()
 *     DIR/[vdso]/ID/vdso
 *     DIR/[kernel.kallsyms]/ID/kallsyms
 *     DIR/[kernel.sampled]/ID/sampled  ours alone: see cache_layout__sampled_id()
 *     DIR/[sampled]/ID/sampled         the same for a file that the user may not read
 *     DIR/[jit]/ID/jit                 ours alone: see jit_log__id()
 *     DIR/.build-id/ID[:2]/ID[2:]      a relative link to the directory that holds the copy
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "event/image.h"

#define CACHE_HOME_NAME ".debug"
#define CACHE_LINKS ".build-id"
#define CACHE_NAME_SAMPLED "[kernel.sampled]"
#define CACHE_NAME_SAMPLED_USER "[sampled]"
#define CACHE_NAME_JIT "[jit]"

enum cache_item {
	CACHE_ELF,
	CACHE_DEBUG, /* a separate debug file */
	CACHE_VDSO,
	CACHE_KALLSYMS,
	CACHE_SAMPLED, /* some of an image's functions: a perf map of offsets */
	CACHE_JIT, /* the names of one program's JIT code */
};

/* "elf", "debug", "vdso", "kallsyms" or "sampled". */
const char *cache_layout__file_name(enum cache_item item);

#define CACHE_LINK_SIZE (sizeof(CACHE_LINKS "/ab/") + 2 * BUILD_ID_MAX)

/* ".build-id/ab/cdef...", for an id that is not empty. Both return @path. */
char *cache_layout__link(const struct build_id *id, char path[static CACHE_LINK_SIZE]);
char *cache_layout__hex_link(const char *hex, char path[static CACHE_LINK_SIZE]);

/*
 * Puts in @dir, which is empty, the buildid.dir that perf has for the user with that @uid and
 * @home, if any. @home may be NULL. A failed allocation is noted in @dir.
 */
void cache_layout__configured_dir(uid_t uid, const char *home, struct buffer *dir);

/*
 * The id that an image's CACHE_SAMPLED is kept under. It is not the build's own, or perf would take
 * the build for cached. It depends on the image's name too, which says what the offsets count from.
 */
struct build_id cache_layout__sampled_id(const struct image_info *image);

/*
 * The id that a debug file is kept under, and a copy that cannot have its own @id: it has none, or
 * a file with other code has taken it.
 */
struct build_id cache_layout__code_id(uint64_t digest, const struct build_id *id,
				      enum cache_item item);

/*
 * Opens an item of the cache in @dir for reading, or returns a negative errno. perf makes hard
 * links, which change with their file, so check the id of what this gives.
 */
int cache_layout__open(const char *dir, const struct build_id *id, enum cache_item item);
