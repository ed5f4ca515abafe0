/* The names that a recorder under sudo has kept of a binary that the user may not read. */
#pragma once

#include "binary/store.h"
#include "symbols/symbolizer.h"

/* Leaves @location as it is if there is no name for @address. 0 or -ENOMEM. */
int sampled_symbols__resolve(struct binary_store *store, const struct mapping *mapping,
			     uint64_t address, struct location *location);
