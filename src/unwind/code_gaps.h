/* The stretches of a binary's code that no table describes, with their bytes. Zero is empty. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "elf/elf_file.h"
#include "unwind/infer.h"

struct code_gap {
	uint64_t start;
	uint32_t size;
	uint32_t stored_at;
	bool keeps_frame_pointers;
};

struct code_gaps {
	ARRAY(struct code_gap) gaps; /* by address */
	struct buffer bytes;
	unsigned int doubtful; /* how many may be only padding */
};

/* Adds the part of @section from @start to @end, unless it is padding. 0 or -ENOMEM. */
int code_gaps__add(struct code_gaps *all, const struct elf_file *file, const GElf_Shdr *section,
		   uint64_t start, uint64_t end);

/* Whether a gap holds @address, and if so where in its code. */
bool code_gaps__find(const struct code_gaps *all, uint64_t address, struct machine_code *code,
		     size_t *offset);

void code_gaps__release(struct code_gaps *all);
