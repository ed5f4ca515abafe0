/* The symbols, the PLT stubs and the bounds of a binary's functions, as three of its parts. */
#pragma once

#include "binary/store.h"
#include "symbols/symbolizer.h"

/* As their namesakes in symbolizer.h. */
int binary_symbols__preload(struct binary *binary, const struct lookup_config *config);
int binary_symbols__resolve(struct binary_store *store, uint32_t pid, uint64_t time,
			    const struct mapping *mapping, uint64_t address,
			    struct location *location);
