/* Which file a mapping showed, where a build ID does not say: see struct image_code. */
#pragma once

#include "binary/file_locator.h"
#include "elf/elf_file.h"

/*
 * Sets the ->version and ->stamps of a file that has @status. cp -p can leave all but the ctime as
 * it was, but a chmod or a new link changes that too, so it counts only where nothing else tells.
 */
void file_version__set(struct image_code *code, const struct stat *status, bool with_ctime);

/* Whether @status is that of the very file that @image, which has a version, was read from. */
bool file_version__matches(const struct image_info *image, const struct stat *status);

/* The same in a live run, where a file that was only unlinked or is running still counts. */
bool file_version__is_mapped(const struct image_info *image, const struct candidate *candidate);

/* The image's build ID, or none if it only has the mark that keeps perf away from its path. */
struct build_id file_version__build_id(const struct image_info *image);

/*
 * Opens the ELF file that @image stands for in @fd, which it takes over: all of that file, or the
 * part from *@start on. Returns as elf_file__open().
 */
int file_version__open(struct elf_file *file, int fd, const struct image_info *image,
		       uint64_t *start);

/* Whether @file has the build ID and the layout of @image, as far as it has them. */
bool file_version__same_headers(const struct image_info *image, const struct elf_file *file);
