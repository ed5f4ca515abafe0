/* Picks the allocations to sample, and tells the recorder of them, if one is listening. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "event/heap/heap_facts.h"

#pragma GCC visibility push(hidden)

/* Any other model may call malloc at a thread's first access. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Until this thread's next sample. It is 0 in a new thread. */
extern THREAD_LOCAL uint64_t bytes_left;

/* Counts @size bytes, unless they reach the next sample. */
static inline bool sampling__skips(size_t size)
{
	if (__builtin_expect(size >= bytes_left, 0))
		return false;
	bytes_left -= size;
	return true;
}

void sampling__init(void);

/* For an allocation that was not skipped. @block is NULL if it failed. Returns @block. */
void *sampling__take(enum heap_action action, void *block, size_t size, void *caller);

/* Call these before the memory is given back, since another thread may get it at once. */
void sampling__free(void *block);
void sampling__unmap(void *start, size_t size);

#pragma GCC visibility pop
