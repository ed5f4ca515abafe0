/* Symbols that come as lines of text: the kernel's kallsyms, and saved kernel names in a perf map's
 * form. */
#pragma once

#include "symbols/symtab.h"

/*
 * Both take the text from @symtab->names and index the table. Lines that make no sense are
 * skipped. 0 or -ENOMEM.
 */
int text_symbols__parse_kallsyms(struct symtab *symtab);
int text_symbols__parse_perf_map(struct symtab *symtab);

/* Reads the start of a perf map's line, which ends in a newline or a NUL. Its name, or NULL. */
const char *text_symbols__parse_range(const char *line, uint64_t *start, uint64_t *size);

/* Of a symbol from kallsyms: the module that has it, or "" for the kernel itself. */
const char *kallsyms__module(const struct symbol *symbol);

/* The address of the kernel's symbol @name, or 0. */
uint64_t kallsyms__address_of(const struct symtab *symtab, const char *name);
