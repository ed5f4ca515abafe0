#include "reservations.h"

#include <stdbool.h>

/* A range is one word, its first unit and then its length, so that it changes at once. 0 is none.
 */
#define UNIT 4096
#define LENGTH_BITS 28
#define LENGTH_MAX ((1ULL << LENGTH_BITS) - 1)
#define RANGES_MAX 1024

static uint64_t ranges[RANGES_MAX];
static unsigned int used; /* no range lies at this index or above */

static bool change(unsigned int index, uint64_t old, uint64_t new)
{
	return __atomic_compare_exchange_n(&ranges[index], &old, new, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED);
}

static uint64_t range_of(uint64_t from, uint64_t to)
{
	if (from >= to || to >> (64 - LENGTH_BITS))
		return 0;
	return from << LENGTH_BITS | (to - from < LENGTH_MAX ? to - from : LENGTH_MAX);
}

static void insert(uint64_t range)
{
	for (unsigned int i = 0; range && i < RANGES_MAX; i++) {
		unsigned int end = i;

		__atomic_compare_exchange_n(&used, &end, i + 1, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
		if (!__atomic_load_n(&ranges[i], __ATOMIC_RELAXED) && change(i, 0, range))
			return;
	}
}

void reservations__add(void *start, size_t size)
{
	insert(range_of((uintptr_t)start / UNIT, ((uintptr_t)start + size) / UNIT));
}

void reservations__remove(void *start, size_t size, reservation_fn *removed, void *context)
{
	const uint64_t from = (uintptr_t)start / UNIT, to = from + size / UNIT;

	for (unsigned int i = 0; i < __atomic_load_n(&used, __ATOMIC_RELAXED);) {
		const uint64_t range = __atomic_load_n(&ranges[i], __ATOMIC_RELAXED);
		const uint64_t first = range >> LENGTH_BITS, end = first + (range & LENGTH_MAX);
		const uint64_t low = first > from ? first : from, high = end < to ? end : to;
		const uint64_t before = range_of(first, low), after = range_of(high, end);

		if (low >= high) {
			i++;
		} else if (change(i, range, before ?: after)) {
			insert(before ? after : 0);
			if (removed)
				removed((void *)(low * UNIT), (high - low) * UNIT, context);
		}
	}
}
