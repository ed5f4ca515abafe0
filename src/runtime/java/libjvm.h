/* The symbols of a libjvm.so from which everything else is found. */
#pragma once

#include "elf/elf_file.h"

enum libjvm_symbol {
	/* The exports that describe HotSpot's two tables, of fields and of types. */
	LIBJVM_FIELDS,
	LIBJVM_FIELD_STRIDE,
	LIBJVM_FIELD_TYPE,
	LIBJVM_FIELD_NAME,
	LIBJVM_FIELD_IS_STATIC,
	LIBJVM_FIELD_OFFSET,
	LIBJVM_FIELD_ADDRESS,
	LIBJVM_TYPES,
	LIBJVM_TYPE_STRIDE,
	LIBJVM_TYPE_NAME,
	LIBJVM_TYPE_SIZE,
	LIBJVM_EXPORTS,

	/* These are only in .symtab, which JDKs keep for their crash reports. They may be 0. */
	LIBJVM_SWEEPS = LIBJVM_EXPORTS,
	LIBJVM_GC_EPOCH,
	LIBJVM_STUB_LIST,
	LIBJVM_REDEFINITIONS,
	LIBJVM_SAFEPOINTS,
	LIBJVM_SYMBOLS,
};

struct libjvm {
	uint64_t symbols[LIBJVM_SYMBOLS]; /* addresses in the file's own terms */
	unsigned int elf_machine;
};

/* Fills in a zeroed @libjvm. 1 if @file is HotSpot, 0 if not, or -ENOMEM. */
int libjvm__read(struct libjvm *libjvm, const struct elf_file *file);
