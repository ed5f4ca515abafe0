/*
 * The malloc family. A call that is not sampled costs a subtraction, or one look at a count, and a
 * jump. reallocarray(), strdup() and the like call these.
 */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "next.h"

#define SLOW_PATH static __attribute__((noinline, cold))

/* Defines a function that returns a block of @bytes. The last two are in parentheses. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ALLOCATOR(name, bytes, parameters, arguments)                                              \
	SLOW_PATH void *sample_##name(LIST parameters, void *caller)                               \
	{                                                                                          \
		return next__find()                                                                \
			       ? sampling__take(HEAP_ALLOCATE, next.name arguments, bytes, caller) \
			       : NULL;                                                             \
	}                                                                                          \
	EXPORT void *name parameters                                                               \
	{                                                                                          \
		return sampling__skips(bytes) ? next.name arguments                                \
					      : sample_##name(LIST arguments, CALLER);             \
	}
#define LIST(...) __VA_ARGS__
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATOR(malloc, size, (size_t size), (size))
/* A product that overflows is miscounted once, and then the call fails. */
ALLOCATOR(calloc, (count * size), (size_t count, size_t size), (count, size))
ALLOCATOR(memalign, size, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(aligned_alloc, size, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(valloc, size, (size_t size), (size))

EXPORT void *pvalloc(size_t size)
{
	const size_t page = (size_t)getpagesize();

	return valloc(size > SIZE_MAX - page ? size : (size + page - 1) & -page);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int ret;

	if (sampling__skips(size))
		return next.posix_memalign(block, alignment, size);
	if (!next__find())
		return ENOMEM;
	ret = next.posix_memalign(block, alignment, size);
	sampling__take(HEAP_ALLOCATE, ret ? NULL : *block, size, CALLER);
	return ret;
}

/* It counts as a release, even if it fails, and an allocation of the whole new size. */
EXPORT void *realloc(void *block, size_t size)
{
	note_free(block);
	if (sampling__skips(size))
		return next.realloc(block, size);
	return next__find() ? sampling__take(HEAP_ALLOCATE, next.realloc(block, size), size, CALLER)
			    : NULL;
}

SLOW_PATH void free_sampled(void *block)
{
	sampling__free(block);
	next.free(block);
}

EXPORT void free(void *block)
{
	if (address_set__may_have((uintptr_t)block))
		free_sampled(block);
	else
		next.free(block);
}
