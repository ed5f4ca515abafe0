/*
 * C++'s new and delete, and other ways to free. The C++ library's own call malloc() and free(), but
 * jemalloc and tcmalloc have theirs. Each passes on to the next of its name, so a program that
 * replaces some of them gets what it would have got.
 *
 * There is none if the C++ library came later, with a plug-in. Then these do what it would.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "next.h"

/* All further arguments are integers or pointers, so one type serves every form. */
typedef void *new_fn(size_t size, size_t second, size_t third);
typedef void delete_fn(void *block, size_t second, size_t third);

/* clang-format off */
#define NEW_FORMS(form) \
	form(new_one, "_Znwm", allocate_or_throw("_Znwm", size, 0, CALLER)) \
	form(new_array, "_Znam", new_one(size, 0, 0)) \
	form(new_one_nothrow, "_ZnwmRKSt9nothrow_t", allocate(size, 0)) \
	form(new_array_nothrow, "_ZnamRKSt9nothrow_t", allocate(size, 0)) \
	form(new_aligned, "_ZnwmSt11align_val_t", \
	     allocate_or_throw("_ZnwmSt11align_val_t", size, second, CALLER)) \
	form(new_aligned_array, "_ZnamSt11align_val_t", new_aligned(size, second, 0)) \
	form(new_aligned_nothrow, "_ZnwmSt11align_val_tRKSt9nothrow_t", allocate(size, second)) \
	form(new_aligned_array_nothrow, "_ZnamSt11align_val_tRKSt9nothrow_t", allocate(size, second))

#define DELETE_FORMS(form) \
	form(delete_one, "_ZdlPv", free(block)) \
	form(delete_array, "_ZdaPv", delete_one(block, 0, 0)) \
	form(delete_sized, "_ZdlPvm", delete_one(block, 0, 0)) \
	form(delete_sized_array, "_ZdaPvm", delete_array(block, 0, 0)) \
	form(delete_nothrow, "_ZdlPvRKSt9nothrow_t", delete_one(block, 0, 0)) \
	form(delete_array_nothrow, "_ZdaPvRKSt9nothrow_t", delete_array(block, 0, 0)) \
	form(delete_aligned, "_ZdlPvSt11align_val_t", free(block)) \
	form(delete_aligned_array, "_ZdaPvSt11align_val_t", delete_aligned(block, second, 0)) \
	form(delete_aligned_sized, "_ZdlPvmSt11align_val_t", delete_aligned(block, third, 0)) \
	form(delete_aligned_sized_array, "_ZdaPvmSt11align_val_t", \
	     delete_aligned_array(block, third, 0)) \
	form(delete_aligned_nothrow, "_ZdlPvSt11align_val_tRKSt9nothrow_t", \
	     delete_aligned(block, second, 0)) \
	form(delete_aligned_array_nothrow, "_ZdaPvSt11align_val_tRKSt9nothrow_t", \
	     delete_aligned_array(block, second, 0)) \
	form(c23_free_sized, "free_sized", free(block)) \
	form(c23_free_aligned_sized, "free_aligned_sized", free(block)) \
	form(jemalloc_free, "dallocx", free(block)) \
	form(jemalloc_free_sized, "sdallocx", free(block))
/* clang-format on */

#define DECLARE_NEW(name, symbol, otherwise) \
	EXPORT new_fn name __asm__(symbol);  \
	static new_fn *next_##name;
#define DECLARE_DELETE(name, symbol, otherwise) \
	EXPORT delete_fn name __asm__(symbol);  \
	static delete_fn *next_##name;

NEW_FORMS(DECLARE_NEW)
DELETE_FORMS(DECLARE_DELETE)

static bool found;

#define FIND(name, symbol, otherwise) next_##name = next__optional(symbol);

/* Other libraries' constructors may need it sooner. Later, it could wait for a dlopen(). */
__attribute__((constructor)) static void find_operators(void)
{
	if (found)
		return;
	NEW_FORMS(FIND)
	DELETE_FORMS(FIND)
	found = true;
}

static void *allocate(size_t size, size_t alignment)
{
	void *block;

	if (alignment <= sizeof(void *))
		return malloc(size ?: 1);
	return posix_memalign(&block, alignment, size ?: 1) ? NULL : block;
}

/* Only the C++ library of @caller can run the new-handler and throw. */
static void *allocate_or_throw(const char *symbol, size_t size, size_t alignment, void *caller)
{
	static const char *const usual[] = {"libstdc++.so.6", "libc++.so.1"};
	void *block = allocate(size, alignment);
	Dl_info plugin;

	if (block)
		return block;
	for (int i = dladdr(caller, &plugin) ? -1 : 0; i < 2; i++) {
		void *library =
			dlopen(i < 0 ? plugin.dli_fname : usual[i], RTLD_LAZY | RTLD_NOLOAD);
		new_fn *own = library ? dlsym(library, symbol) : NULL;

		if (library)
			dlclose(library);
		if (own && own != new_one && own != new_aligned)
			return own(size, alignment, 0);
	}
	abort();
}

/* The count shows whether an allocator's form went through malloc(). No state outlives a throw. */
static inline void *pass_on(new_fn *form, size_t size, size_t second, size_t third, void *caller)
{
	const uint64_t before = bytes_left;
	void *block;

	if (!next__is_allocator(form))
		return form(size, second, third);
	block = form(size, second, third);
	return bytes_left != before || sampling__skips(size)
		       ? block
		       : sampling__take(HEAP_ALLOCATE, block, size, caller);
}

#define DEFINE_NEW(name, symbol, otherwise)                                            \
	void *name(size_t size, size_t second, size_t third)                           \
	{                                                                              \
		if (!found)                                                            \
			find_operators();                                              \
		return next_##name ? pass_on(next_##name, size, second, third, CALLER) \
				   : (otherwise);                                      \
	}

#define DEFINE_DELETE(name, symbol, otherwise)              \
	void name(void *block, size_t second, size_t third) \
	{                                                   \
		if (!found)                                 \
			find_operators();                   \
		note_free(block);                           \
		if (next_##name)                            \
			next_##name(block, second, third);  \
		else                                        \
			(otherwise);                        \
	}

NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)
