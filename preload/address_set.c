#include "address_set.h"

#include <stddef.h>
#include <sys/mman.h>

#include "system_call.h"

/*
 * An address has one bucket, a cache line, in each level, and takes the first free slot. Each level
 * is eight times the one before and is mapped when first needed, so no entry ever moves.
 */
#define SLOTS 8
#define LEVELS 6
#define BUCKET_BITS(level) (6 + 3 * (level))
#define COUNT_MAX 0xf000 /* leaves room for threads that add at once */

uint16_t address_counts[ADDRESS_COUNTS];
static _Alignas(64) uintptr_t first_level[SLOTS << BUCKET_BITS(0)];
static uintptr_t *levels[LEVELS] = {first_level};

/* NULL if the level is not there. */
static uintptr_t *bucket_of(int level, uintptr_t address)
{
	uintptr_t *slots = __atomic_load_n(&levels[level], __ATOMIC_ACQUIRE);
	uint64_t hash = address * 0x9e3779b97f4a7c15ULL;

	return slots ? slots + SLOTS * (hash >> (64 - BUCKET_BITS(level))) : NULL;
}

static void add_level(int level)
{
	const long size = (long)sizeof(uintptr_t) * SLOTS << BUCKET_BITS(level);
	long slots = system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t *none = NULL;

	if (slots > 0 && !__atomic_compare_exchange_n(&levels[level], &none, (uintptr_t *)slots,
						      false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		system_call(SYS_munmap, slots, size, 0, 0, 0, 0);
}

/* Changes the first slot in the buckets of @address that holds @old. */
static bool replace(uintptr_t address, uintptr_t old, uintptr_t new)
{
	for (int level = 0; level < LEVELS; level++) {
		uintptr_t *bucket = bucket_of(level, address);

		if (!bucket && new) {
			add_level(level);
			bucket = bucket_of(level, address);
		}
		if (!bucket)
			break;
		for (int i = 0; i < SLOTS; i++) {
			uintptr_t held = __atomic_load_n(&bucket[i], __ATOMIC_RELAXED);

			if (held == old &&
			    __atomic_compare_exchange_n(&bucket[i], &held, new, false,
							__ATOMIC_RELAXED, __ATOMIC_RELAXED))
				return true;
		}
	}
	return false;
}

bool address_set__add(uintptr_t address)
{
	uint16_t *count = address_set__count(address);

	if (__atomic_add_fetch(count, 1, __ATOMIC_RELAXED) < COUNT_MAX &&
	    replace(address, 0, address))
		return true;
	__atomic_sub_fetch(count, 1, __ATOMIC_RELAXED);
	return false;
}

bool address_set__remove(uintptr_t address)
{
	if (!address || !address_set__may_have(address) || !replace(address, address, 0))
		return false;
	__atomic_sub_fetch(address_set__count(address), 1, __ATOMIC_RELAXED);
	return true;
}
