/*
 * The addresses of the sampled blocks. Every free() asks, so a small array of counts answers most
 * questions. Nothing here locks or waits, so a fork or a signal may come at any point.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define ADDRESS_COUNTS 16384

extern uint16_t address_counts[ADDRESS_COUNTS];

/* Neighbouring blocks have their counts in one cache line. */
static inline uint16_t *address_set__count(uintptr_t address)
{
	return &address_counts[(address >> 8) % ADDRESS_COUNTS];
}

static inline bool address_set__may_have(uintptr_t address)
{
	return __builtin_expect(__atomic_load_n(address_set__count(address), __ATOMIC_RELAXED), 0);
}

/* False if there is no room. @address is not 0, and the caller owns what it points to. */
bool address_set__add(uintptr_t address);
/* False if it was not there. */
bool address_set__remove(uintptr_t address);

#pragma GCC visibility pop
