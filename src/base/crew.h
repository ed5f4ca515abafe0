/*
 * A parallel loop that can nest. Workers take a loop's items from a shared counter, and one that
 * has run out helps with the inner loops of the others, so one huge item is no bottleneck.
 */
#pragma once

#include <stddef.h>

struct crew;

/* @worker, from 0, names the calling thread. Returns 0 or a negative errno, which ends the loop. */
typedef int (*crew_fn)(void *context, size_t item, unsigned int worker);

/* The calling thread is worker 0. The others start when there is work for them. NULL: no memory. */
struct crew *crew__new(unsigned int workers);
void crew__free(struct crew *crew);

/*
 * Calls @fn for each item below @count and returns when all are done, with the first error.
 * Meanwhile @worker may run items of other inner loops, so it must not be using its own state.
 */
int crew__run(struct crew *crew, unsigned int worker, size_t count, crew_fn fn, void *context);
