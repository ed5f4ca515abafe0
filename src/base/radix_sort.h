/*
 * A stable sort of an array by an integer key, for tables where qsort() would be most of the time
 * that loading takes. It is inline, so that each caller's item size and key are constants.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define RADIX_DIGITS 8192U /* two of these cover 64 MiB of code */

/* For an ARRAY() of under 2^32 items. 0 or -ENOMEM; the array is intact either way. */
#define radix_sort(array, key_of)                                          \
	radix_sort__items(&(array)->items, &(array)->room, (array)->count, \
			  sizeof(__typeof__(*(array)->items)), key_of)

static inline __attribute__((always_inline)) int
radix_sort__items(void *items, size_t *room, size_t count, size_t size,
		  uint64_t (*key_of)(const void *item))
{
	uint64_t differing = 0;
	bool sorted = true;
	char *from, *to;

	memcpy(&from, items, sizeof(from));
	for (size_t i = 1; i < count; i++) {
		differing |= key_of(from + i * size) ^ key_of(from);
		sorted &= key_of(from + (i - 1) * size) <= key_of(from + i * size);
	}
	if (sorted)
		return 0;
	to = reallocarray(NULL, count, size);
	if (!to)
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
	free(to);
	memcpy(items, &from, sizeof(from));
	*room = count;
	return 0;
}
