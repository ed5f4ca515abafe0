/* Names in the kernel, its modules, and the code that KSYMBOL records describe. */
#pragma once

#include "symbols/symbolizer.h"

struct kernel_symbols;

/* @config has its defaults filled in, and outlives the result. NULL without memory. */
struct kernel_symbols *kernel_symbols__new(const struct lookup_config *config);
void kernel_symbols__free(struct kernel_symbols *kernel);

/* As their namesakes in symbolizer.h, for KERNEL_PID. */
int kernel_symbols__observe(struct kernel_symbols *kernel, const struct event *event);
int kernel_symbols__preload(struct kernel_symbols *kernel);
void kernel_symbols__inherit(struct kernel_symbols *kernel, struct kernel_symbols *from);
int kernel_symbols__resolve(struct kernel_symbols *kernel, uint64_t time,
			    const struct mapping *mapping, uint64_t address,
			    struct location *location);

/*
 * For a live run: nobody will ask about a time before @time again. Frees the code that had been
 * unloaded by then, and so ends the life of the places that were in it.
 */
void kernel_symbols__forget(struct kernel_symbols *kernel, uint64_t time);

/* Tells the observer of the functions that have been resolved, and no others. */
void kernel_symbols__pack(const struct kernel_symbols *kernel);
