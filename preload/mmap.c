/* Writable anonymous memory that the program maps itself. The allocator's own is left out. */
#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "next.h"
#include "reservations.h"

/* Every such map is in the set, sampled or not, so that mremap() knows it. No block is odd. */
static uintptr_t key_of(void *map)
{
	return (uintptr_t)map | 1;
}

static size_t whole_pages(size_t size)
{
	const size_t page = (size_t)getpagesize();

	return (size + page - 1) & -page;
}

static void count_map(void *map, size_t size, void *caller)
{
	address_set__add(key_of(map));
	if (!sampling__skips(whole_pages(size)))
		sampling__take(HEAP_MAP, map, whole_pages(size), caller);
}

/* Returns whether a counted map began there. */
static bool count_unmap(void *start, size_t size)
{
	if ((uintptr_t)start % (size_t)getpagesize() || !size)
		return false;
	sampling__unmap(start, whole_pages(size));
	reservations__remove(start, whole_pages(size), NULL, NULL);
	return address_set__remove(key_of(start));
}

static bool is_ready(void)
{
	if (next__find())
		return true;
	errno = ENOMEM;
	return false;
}

EXPORT void *mmap(void *start, size_t size, int prot, int flags, int fd, off_t offset)
{
	void *map = is_ready() ? next.mmap(start, size, prot, flags, fd, offset) : MAP_FAILED;

	if (map == MAP_FAILED || next__is_allocator(CALLER))
		return map;
	if (flags & MAP_FIXED)
		count_unmap(map, size);
	else
		address_set__remove(key_of(map));
	if ((flags & MAP_ANONYMOUS) && (prot & PROT_WRITE))
		count_map(map, size, CALLER);
	else if ((flags & MAP_ANONYMOUS) && prot == PROT_NONE)
		reservations__add(map, whole_pages(size));
	return map;
}

EXPORT __typeof__(mmap) mmap_large __asm__("mmap64") __attribute__((alias("mmap"), nothrow, leaf));

EXPORT int munmap(void *start, size_t size)
{
	if (!is_ready())
		return -1;
	if (!next__is_allocator(CALLER))
		count_unmap(start, size);
	return next.munmap(start, size);
}

/* A reservation counts once it is writable, and until it is made a reservation again. */
EXPORT int mprotect(void *start, size_t size, int prot)
{
	int ret = is_ready() ? next.mprotect(start, size, prot) : -1;

	if (ret || next__is_allocator(CALLER))
		return ret;
	if (prot & PROT_WRITE) {
		reservations__remove(start, whole_pages(size), count_map, CALLER);
	} else if (prot == PROT_NONE && size && address_set__remove(key_of(start))) {
		count_unmap(start, size);
		reservations__add(start, whole_pages(size));
	}
	return 0;
}

/* As for realloc(), the old range counts as released. After a failure, it is counted anew. */
EXPORT void *mremap(void *start, size_t old_size, size_t size, int flags, ...)
{
	void *target, *map;
	bool was_counted;
	va_list rest;

	va_start(rest, flags);
	target = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
	va_end(rest);
	if (!is_ready())
		return MAP_FAILED;
	was_counted = !next__is_allocator(CALLER) && count_unmap(start, old_size);
	map = next.mremap(start, old_size, size, flags, target);
	if (map != MAP_FAILED && (flags & MREMAP_FIXED))
		count_unmap(map, size);
	if (was_counted && map == MAP_FAILED)
		count_map(start, old_size, CALLER);
	else if (was_counted)
		count_map(map, size, CALLER);
	return map;
}
