/*
 * DWARF call frame information, .eh_frame or .debug_frame, from a file that anyone may have
 * written. libdw would do this ten times more slowly, under a lock and in memory without bound.
 */
#pragma once

#include "base/array.h"
#include "elf/byte_reader.h"
#include "elf/elf_file.h"

enum cfi_format {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
	CFI_FORMATS,
};

/* One function. */
struct cfi_entry {
	uint32_t start; /* from ->base */
	uint32_t size;
	uint32_t offset; /* of its record in the section */
};

/* Zero is empty. */
struct cfi {
	enum cfi_format format;
	uint8_t word_size;
	uint64_t address; /* of the section */
	uint64_t base; /* of the code; functions that lie 4 GiB beyond it are left out */
	struct buffer section;
	ARRAY(struct cfi_entry) entries; /* by start */
	/* For each stretch of 2^->shift bytes, and one more: how many entries start before it. */
	ARRAY(uint32_t) before;
	unsigned int shift;
};

/* What the functions that share a CIE have in common. */
struct cfi_common {
	uint64_t code_unit, data_unit;
	uint8_t return_register;
	uint8_t pointer_encoding;
	bool has_augmentation;
	bool signal;
	struct byte_reader instructions;
};

/* A function's record, and the last CIE that one led to. */
struct cfi_description {
	uint64_t common_at; /* plus 1 */
	struct cfi_common common;
	uint64_t start, size;
	struct byte_reader instructions;
};

/*
 * Both read the section and list its functions. Records that make no sense are left out. @debug
 * need not be open. 0 or -ENOMEM; release @cfi either way.
 */
int cfi__read_eh_frame(struct cfi *cfi, const struct elf_file *file);
int cfi__read_debug_frame(struct cfi *cfi, const struct elf_file *file,
			  const struct elf_file *debug);

/* As cfi__read_eh_frame(), but it keeps no ->section. */
int cfi__read_bounds(struct cfi *cfi, const struct elf_file *file);

/* Lists the functions of a ->section that is already there. 0 or -ENOMEM. */
int cfi__index(struct cfi *cfi);

/* The function that covers @address, or NULL. This does not need ->section. */
const struct cfi_entry *cfi__entry_at(const struct cfi *cfi, uint64_t address);

/* Reads the function's record at @offset. *@found is zero, or holds an earlier answer. */
bool cfi__describe(const struct cfi *cfi, uint64_t offset, struct cfi_description *found);

size_t cfi__bytes(const struct cfi *cfi);
void cfi__release(struct cfi *cfi);
