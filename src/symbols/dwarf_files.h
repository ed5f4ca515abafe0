/* The files that a binary's DWARF is spread over: its own, dwz's, and those of split DWARF. */
#pragma once

#include "binary/binary.h"
#include "elf/debug_sections.h"
#include "symbols/symtab.h"

struct dwarf_files {
	struct debug_sections own;
	struct debug_sections shared; /* what dwz moved to a file for several binaries */
	struct debug_sections package; /* the binary's .dwp file */
	char *directory; /* of the binary's path */
	struct span code; /* around all of the binary's code */
	struct lookup_place origin; /* these two are copied from struct lookup_config */
	struct lookup_observer observer;
};

/* @file is the one with the DWARF. 0 or -ENOMEM; release the files either way. */
int dwarf_files__read(struct dwarf_files *files, const struct binary *binary,
		      const struct elf_file *file, const struct lookup_config *config);
void dwarf_files__release(struct dwarf_files *files);

/* The part of a unit that -gsplit-dwarf keeps out of the binary. */
struct split_unit {
	struct debug_sections dwo;
	struct debug_bytes bytes[DEBUG_SECTIONS];
	struct dwarf_view view;
	Dwarf_Die root;
	Dwarf_Addr base; /* what its ranges count from */
};

/*
 * Returns 0, -ENOMEM, or -ENOENT if @skeleton is a whole unit or its other part is not found with
 * the right ID. Close the unit either way.
 */
int split_unit__open(struct split_unit *unit, const struct dwarf_files *files, Dwarf_Die *skeleton);
void split_unit__close(struct split_unit *unit);

/* As dwarf_ranges(), which cannot know the base address. */
ptrdiff_t split_unit__ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t offset,
			     Dwarf_Addr *base, struct span *range);

/* An attribute of the entry itself: 0 or NULL if it has none. */
uint64_t die__number(Dwarf_Die *die, unsigned int name);
const char *die__string(Dwarf_Die *die, unsigned int name);
