/* An ELF file open for reading, and the files that hold one build. Nothing in them is trusted. */
#pragma once

#include <gelf.h>

#include "symbols/symbolizer.h"

/* Zero is none. It is read, never mapped, so it may shrink meanwhile. */
struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	int fd;
	char *memory; /* a copy of the vDSO, in place of ->fd */
};

/* The first section with that name, or of that type; NULL if there is none. */
Elf_Scn *elf_file__section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file__section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);

/* "" if it has none. */
const char *elf_file__section_name(const struct elf_file *file, const GElf_Shdr *header);

/* NULL if the section is NULL, empty, absent from this file or past all reason in size. */
Elf_Data *elf_file__contents(Elf_Scn *section);

/* Gives up the descriptor. What has been read so far stays. */
void elf_file__detach(struct elf_file *file);
void elf_file__close(struct elf_file *file);

struct build_files {
	struct elf_file main; /* the binary itself */
	struct elf_file debug; /* has the symbol table, if ->main does not */
	enum unknown_reason missing; /* why there is no ->main */
	int64_t changed_at; /* ->main's ctime, if no build-id vouches for it; else 0 */
};

/* @config has its defaults filled in. 0 or -ENOMEM; close the files either way. */
int build_files__find(struct build_files *files, const struct symbolizer_config *config,
		      const struct image_info *image);
void build_files__close(struct build_files *files);
