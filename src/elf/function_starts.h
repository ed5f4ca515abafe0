/* .eh_frame_hdr's sorted table, which lists where functions start even if they have no names. */
#pragma once

#include "elf/elf_file.h"

/* Zero is empty. It lasts as long as its file is open. */
struct function_starts {
	const char *entries;
	size_t count;
	uint64_t base;
};

struct function_starts function_starts__find(const struct elf_file *file);

/* The first start after @address, or UINT64_MAX. */
uint64_t function_starts__next(const struct function_starts *starts, uint64_t address);
