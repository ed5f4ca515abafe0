#include "next.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#define FIND(name) (next.name = dlsym(RTLD_NEXT, #name))

static void find_and_free(void *block)
{
	if (next__find())
		next.free(block);
}

struct next_functions next = {.free = find_and_free};

static bool found;
static THREAD_LOCAL bool finding;

static int find_allocator(struct dl_phdr_info *library, size_t size, void *unused)
{
	for (int i = 0; i < library->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &library->dlpi_phdr[i];
		const uintptr_t start = library->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)next.malloc - start < segment->p_memsz) {
			next.allocator_start = start;
			next.allocator_size = segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

/* The loader's locks are taken here alone, and a process allocates before it can start a thread. */
bool next__find(void)
{
	int saved;

	if (__atomic_load_n(&found, __ATOMIC_ACQUIRE))
		return true;
	if (finding)
		return false;
	saved = errno;
	finding = true;
	FIND(malloc);
	FIND(free);
	FIND(calloc);
	FIND(realloc);
	FIND(memalign);
	FIND(aligned_alloc);
	FIND(posix_memalign);
	FIND(valloc);
	FIND(mmap);
	FIND(munmap);
	FIND(mremap);
	FIND(mprotect);
	dl_iterate_phdr(find_allocator, NULL);
	finding = false;
	__atomic_store_n(&found, true, __ATOMIC_RELEASE);
	errno = saved;
	return true;
}

void *next__optional(const char *name)
{
	const int saved = errno;
	void *function = next__find() ? dlsym(RTLD_NEXT, name) : NULL;

	if (!function)
		dlerror();
	errno = saved;
	return function;
}

__attribute__((constructor)) static void start(void)
{
	next__find();
	sampling__init();
}

/* AddressSanitizer would otherwise refuse to run behind another library. */
EXPORT const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
	return "verify_asan_link_order=0";
}
