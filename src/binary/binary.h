/*
 * One build of a program, a library or the vDSO: its identity, where its code lies, and the parts
 * that are read from it on first use. The reader and a live run use the same object.
 */
#pragma once

#include "base/array.h"
#include "base/once.h"
#include "binary/build_files.h"
#include "event/mapping.h"

struct binary;

enum part_kind {
	PART_SYMBOLS,
	PART_SAMPLED,
	PART_STUBS,
	PART_TRAMPOLINES,
	PART_BOUNDS,
	PART_UNWIND,
	PART_DWARF,
	PART_GO,
	PART_RUNTIME,
	PART_KINDS,
};

/* How a higher layer reads its part. A part keeps no file open, since there may be thousands. */
struct part_loader {
	enum part_kind kind;
	const struct part_loader *needs; /* a part that ->load() finds in the binary, or NULL */
	/* Sets *@data, which is freed even after a failure, and *@bytes. 0 or -ENOMEM. */
	int (*load)(const struct binary *binary, const struct build_files *files, void **data,
		    size_t *bytes);
	void (*free)(void *data);
	bool reads_only_main; /* and no debug file */
};

struct binary_part {
	struct once loading;
	const struct part_loader *loader;
	void *data; /* NULL if there was no file to read */
	size_t bytes;
	struct job *job; /* in a live run, while it is being read */
};

struct code_segment {
	uint64_t offset, size; /* in the file */
	uint64_t address;
};

/* What turns an offset in the file into an address. It is read with the first part. */
struct binary_layout {
	enum unknown_reason unusable;
	int64_t changed_at; /* as in struct build_files */
	bool presumed; /* likewise */
	bool wide; /* 64-bit */
	bool fixed; /* it is not position-independent */
	bool debug_only; /* the binary is gone, and the offsets of ->segments mean nothing */
	ARRAY(struct code_segment) segments;
};

struct binary {
	struct image *image; /* the first that showed it */
	struct image_code code; /* the image's, and the digest once that is known */
	uint64_t serial; /* never used again in its store */
	struct buffer memory; /* the bytes of a vDSO that a live run has read */
	struct once reading_layout;
	struct binary_layout layout;
	struct binary_part parts[PART_KINDS];

	atomic_uint_fast64_t used; /* the batch in which it was last asked for */
	unsigned int pins; /* while there are any, the store keeps it */
	bool sampled; /* it is on its user's list of sampled binaries */

	/* The rest is for a live run. */
	uint64_t retry_at; /* after its file could not be found */
	unsigned int copy_round; /* the one in which it was last sampled; see struct copies */
	bool copy_missing; /* the last try left no copy */
	bool copy_private; /* because the owner may not read the file */
	bool copy_retry; /* another process may lead to the file */
	uint32_t copy_pid; /* the process and the image of the last try */
	uint64_t copy_image;
	struct copy *copy; /* while it is being copied to the cache */
};

/* NULL without memory. */
struct binary *binary__new(struct image *image);
void binary__free(struct binary *binary);

/* Its image's description, with all that is known of its code. */
struct image_info binary__describe(const struct binary *binary);

/* Whether @image shows this build, and a hash that is the same for all images that do. */
bool binary__is_shown_by(const struct binary *binary, const struct image *image);
uint64_t binary__hash(const struct image *image);

/*
 * Reads the part unless that has been done. @mapped is NULL, or is taken over as in
 * build_files__find(). Any number of threads may call this. 0 or -ENOMEM.
 */
int binary__load(struct binary *binary, const struct part_loader *loader,
		 const struct lookup_config *config, struct elf_file *mapped);

/* Frees the parts and the layout, which the next use reads again. No thread may be using them. */
void binary__unload(struct binary *binary);
size_t binary__bytes(const struct binary *binary);

/* Turns *@address, in @mapping at @time, into the loaded binary's own, or says why it cannot. */
enum unknown_reason binary__translate(const struct binary *binary,
				      const struct lookup_config *config, uint64_t time,
				      const struct mapping *mapping, uint64_t *address);

/* Whether that can come out differently for one offset in the file. */
bool binary__is_transient(const struct binary *binary, const struct lookup_config *config);
