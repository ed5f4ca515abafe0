/* Finds the files of the build that a recording names, and refuses those of any other. */
#pragma once

#include "binary/lookup_config.h"
#include "binary/unknown_reason.h"
#include "elf/elf_file.h"

struct build_files {
	const struct lookup_config *config; /* for a part's loader, to find further files */
	bool main_is_enough; /* ->debug is looked for only if there is no ->main */
	struct elf_file main; /* the binary itself */
	struct elf_file debug; /* has the symbol table, if ->main does not */
	enum unknown_reason missing; /* why there is no ->main */
	int64_t changed_at; /* ->main's ctime, if only its inode identifies it; else 0 */
	bool presumed; /* ->main has the build ID, but nothing shows that it has the same code */
	uint64_t start; /* of ->main in the mapped file, if it is embedded there */
};

/*
 * @files is zero but for ->main_is_enough. @config has its defaults filled in. @mapped, unless it
 * is NULL or not open, is the binary itself, and is taken over; it begins at the image's
 * ->embedded_start. 0 or -ENOMEM; close the files either way.
 */
int build_files__find(struct build_files *files, const struct lookup_config *config,
		      const struct image_info *image, struct elf_file *mapped);
void build_files__close(struct build_files *files);
