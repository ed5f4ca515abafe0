/* Finds which runtime a binary holds, once for each build, and helps runtimes to read it. */
#pragma once

#include "runtime/runtime.h"

/*
 * The result lasts until the batch ends, unless you take a reference to its build. Returns 0,
 * -ENOMEM, or -EAGAIN if the file could not be read this time.
 */
int probe__mapping(struct binary_store *store, const struct event *event,
		   const struct mapping *mapping, struct mapped_runtime *found);

void runtime_build__get(struct runtime_build *build);
void runtime_build__put(struct runtime_build *build);

typedef int (*probe_symbol_fn)(void *context, const char *name, const GElf_Sym *symbol);

/* Visits the defined symbols of SHT_DYNSYM or SHT_SYMTAB, until @visit returns other than 0. */
int probe__symbols(const struct elf_file *file, uint32_t type, probe_symbol_fn visit,
		   void *context);

/* Reads what the file has at one of its own addresses. */
bool probe__read(const struct elf_file *file, uint64_t address, void *into, size_t size);
