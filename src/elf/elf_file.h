/* An ELF file open for reading. Nothing in it is trusted. */
#pragma once

#include <gelf.h>

#include "base/buffer.h"
#include "event/mapping.h"

/* For a table that is held in memory. Those of the largest browsers are a tenth of this. */
#define ELF_COPY_MAX (256U << 20)

/* Zero is none. It is read, not mapped, so it may shrink meanwhile. */
struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct build_id id; /* cut to BUILD_ID_MAX bytes as perf cuts it; a size of 0 for none */
	uint64_t size;
	int fd;
	const char *memory; /* in place of ->fd */
	bool owns_fd, owns_memory;
};

/*
 * These return 0, -ENOEXEC for what is no ELF file, or another negative errno. No header makes them
 * read much. The first takes over @fd, also on failure; a negative @fd is returned as the error.
 */
int elf_file__open(struct elf_file *file, int fd);
int elf_file__borrow(struct elf_file *file, int fd);
int elf_file__open_memory(struct elf_file *file, const void *bytes, size_t size);
/* Every process of one kernel and word size has the same vDSO, so this opens our own. */
int elf_file__open_vdso(struct elf_file *file);
void elf_file__close(struct elf_file *file);

/* The first segment from *@next on, which starts at 0, that is of @type and has all @flags. */
bool elf_file__next_segment(const struct elf_file *file, uint32_t type, uint32_t flags, int *next,
			    GElf_Phdr *segment);

/* The same, as if the segment's bytes in the file were a section. */
bool elf_file__next_extent(const struct elf_file *file, uint32_t type, uint32_t flags, int *next,
			   GElf_Shdr *section);

static inline uint8_t elf_file__word_size(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

/*
 * The same for the sections that hold code. A file without sections gives its segments of code
 * instead, with the type SHT_NULL.
 */
bool elf_file__next_code(const struct elf_file *file, int *next, GElf_Shdr *section);

bool elf_file__has_symtab(const struct elf_file *file);

/* The first section with that name, or of that type; NULL if there is none. */
Elf_Scn *elf_file__section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file__section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);

/* "" if it has none. */
const char *elf_file__section_name(const struct elf_file *file, const GElf_Shdr *header);

/* NULL if the section is NULL, empty, absent from this file or past all reason in size. */
Elf_Data *elf_file__contents(Elf_Scn *section);

/*
 * Big tables are read past libelf, which would keep a copy of each: that is most of the cost of a
 * large library. This reads up to @size bytes from @offset in a section, and returns how many.
 */
size_t elf_file__read(const struct elf_file *file, const GElf_Shdr *section, uint64_t offset,
		      void *into, size_t size);

/* Fills an empty buffer, unless the file lacks some of the section or it is huge. 0 or -ENOMEM. */
int elf_file__copy(const struct elf_file *file, const GElf_Shdr *section, struct buffer *into);

/* Reads all @size bytes from @offset in the file, or returns false. */
bool elf_file__read_at(const struct elf_file *file, uint64_t offset, void *into, size_t size);

/* The section's size, or 0 if the file does not hold that much. */
size_t elf_file__stored_size(const struct elf_file *file, const GElf_Shdr *section);

/* The entries of a section of symbols or relocations, a piece at a time. */
struct elf_table {
	const struct elf_file *file;
	GElf_Shdr section;
	size_t first, count; /* the entries in ->piece */
	_Alignas(uint64_t) char piece[24576];
};

void elf_table__open(struct elf_table *table, const struct elf_file *file,
		     const GElf_Shdr *section);
/* False past the end. A relocation without an addend gets one of 0. */
bool elf_table__symbol(struct elf_table *table, size_t index, GElf_Sym *symbol);
bool elf_table__relocation(struct elf_table *table, size_t index, GElf_Rela *relocation);

/* Whether the file has this id, and is not cut short of its sections and segments. */
bool elf_file__is_build(int fd, const struct build_id *id);

/* A segment of code, as a loader maps it. */
struct elf_text {
	uint64_t start, end; /* in memory */
	uint64_t offset; /* of ->start in the file */
};

/*
 * The segments of code that overlap @range, in a process where @anchor is one of the file's
 * mappings. Segments can share a page, so there may be several answers. Returns how many.
 */
size_t elf_file__find_text(int fd, const struct mapping *anchor, const struct mapping *range,
			   struct elf_text *found, size_t room);
