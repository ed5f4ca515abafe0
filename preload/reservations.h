/*
 * The anonymous ranges that the program has mapped with PROT_NONE, so that mprotect() can tell when
 * one becomes memory. It takes no lock. A range that finds no room is forgotten.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef void reservation_fn(void *start, size_t size, void *context);

/* Both take whole pages. */
void reservations__add(void *start, size_t size);
/* Gives each part that was reserved to @removed, unless that is NULL. */
void reservations__remove(void *start, size_t size, reservation_fn *removed, void *context);

#pragma GCC visibility pop
