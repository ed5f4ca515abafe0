/* Numbers as people type them. Each takes the whole text or returns false. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal digits, from @min to @max. */
bool parse__number(const char *text, uint64_t min, uint64_t max, uint64_t *value);

/* Bytes, with an optional B, K, M or G (powers of 1024; also KB, KiB and so on) in either case. */
bool parse__size(const char *text, uint64_t *bytes);

/* Seconds with an optional fraction, exact to the nanosecond; or with a unit: ms, s, m, h, d. */
bool parse__seconds(const char *text, uint64_t *ns);
