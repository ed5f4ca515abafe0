/*
 * A stable sort of an array by an integer key, for tables where qsort() would be most of the time
 * that loading takes. It is inline, so that each caller's item size and key are constants.
 */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define RADIX_DIGITS 8192U /* two of these cover 64 MiB of code */

/* For an ARRAY() of under 2^32 items. 0 or -ENOMEM; the array is intact either way. */
#define radix_sort(array, key_of)                                 \
	radix_sort__items((char *)(array)->items, (array)->count, \
			  sizeof(__typeof__(*(array)->items)), key_of)

static inline __attribute__((always_inline)) int
radix_sort__items(char *items, size_t count, size_t size, uint64_t (*key_of)(const void *item))
{
	uint64_t differing = 0, least = UINT64_MAX;
	size_t settled = 1;
	char *from, *to, *own;

	/* Often only the end is out of order, as the modules are among the kernel's symbols. */
	while (settled < count &&
	       key_of(items + (settled - 1) * size) <= key_of(items + settled * size))
		settled++;
	if (settled >= count)
		return 0;
	for (size_t i = settled; i < count; i++)
		least = MIN(least, key_of(items + i * size));
	while (settled && key_of(items + (settled - 1) * size) > least)
		settled--;
	from = items += settled * size;
	count -= settled;
	for (size_t i = 0; i < count; i++)
		differing |= key_of(from + i * size) ^ least;
	to = own = reallocarray(NULL, count, size);
	if (!own)
		return -ENOMEM;
	/* Few bits ever differ, and only those take a pass. */
	while (differing) {
		int shift = __builtin_ctzll(differing);
		uint32_t next[RADIX_DIGITS] = {0};
		char *spare = from;

		differing &= ~((RADIX_DIGITS - 1ULL) << shift);
		for (size_t i = 0; i < count; i++)
			next[(key_of(from + i * size) >> shift) % RADIX_DIGITS]++;
		for (uint32_t digit = 0, sum = 0; digit < RADIX_DIGITS; digit++) {
			sum += next[digit];
			next[digit] = sum - next[digit];
		}
		for (const char *item = from; item < from + count * size; item += size)
			memcpy(to + size * next[(key_of(item) >> shift) % RADIX_DIGITS]++, item,
			       size);
		from = to;
		to = spare;
	}
	if (from == own)
		memcpy(items, own, count * size);
	free(own);
	return 0;
}
