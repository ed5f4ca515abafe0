/* Cuts a JIT log down to the code that samples hit, for a user who may not read its source. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

typedef ARRAY(uint64_t) address_list;

/* Appends to @kept all of @log but the names of code that holds none of @addresses. Sorts those. */
void jit_filter__apply(const struct buffer *log, address_list *addresses, struct buffer *kept);
