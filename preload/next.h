/* The functions that the program would have called without this library. */
#pragma once

#include <sys/types.h>

#include "address_set.h"
#include "sampling.h"

#define EXPORT __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

#pragma GCC visibility push(hidden)

struct next_functions {
	void *(*malloc)(size_t size);
	void (*free)(void *block);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*mmap)(void *start, size_t size, int prot, int flags, int fd, off_t offset);
	int (*mprotect)(void *start, size_t size, int prot);
	int (*munmap)(void *start, size_t size);
	void *(*mremap)(void *start, size_t old_size, size_t size, int flags, ...);
	uintptr_t allocator_start, allocator_size; /* of the code around ->malloc */
};

/* Only ->free may be called before next__find(), or before a thread's first sampling__take(). */
extern struct next_functions next;

/* False only within the search itself, when dlsym() wants memory. It can do without. */
bool next__find(void);

/* For a function that may not exist. It leaves no error for dlerror(). */
void *next__optional(const char *name);

/* Whether @code lies in the library that has the next malloc. */
static inline bool next__is_allocator(const void *code)
{
	return (uintptr_t)code - next.allocator_start < next.allocator_size;
}

static inline void note_free(void *block)
{
	if (address_set__may_have((uintptr_t)block))
		sampling__free(block);
}

#pragma GCC visibility pop
