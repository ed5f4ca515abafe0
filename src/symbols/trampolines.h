/*
 * The code that a signal handler or a function of makecontext() returns to. No call precedes it, so
 * the byte that is looked up for its return address is the one before it, which counts as its own.
 */
#pragma once

#include "elf/elf_file.h"
#include "symbols/symtab.h"

/* The trampoline of the indexed @symtab that begins just after @address, or NULL. */
struct symbol *trampolines__after(const struct symtab *symtab, uint64_t address);

/* Adds those that a stripped C library has, known by their instructions. 0 or -ENOMEM. */
int trampolines__read(const struct elf_file *file, struct symtab *symtab);
