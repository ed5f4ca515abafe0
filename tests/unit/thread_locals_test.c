/* The way that hooks take to thread-local variables leads where a binary's own code goes. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/tls_probe.h"
#include "bpf/runtime/thread_locals.h"
#include "support/unit.h"

struct wanted_block {
	const char *name;
	uint64_t base, block;
};

static int note_block(struct dl_phdr_info *info, size_t size, void *context)
{
	struct wanted_block *wanted = context;

	wanted->base = info->dlpi_addr;
	wanted->block = (uintptr_t)info->dlpi_tls_data;
	return !strcmp(info->dlpi_name, wanted->name);
}

static uint64_t find_block(const char *path, uint64_t base)
{
	struct thread_locals locals;
	struct elf_file file;

	assert_int_equal(elf_file__open(&file, open(path, O_RDONLY)), 0);
	locals = tls_probe__read(&file);
	elf_file__close(&file);
	assert_true(locals.size);
	locals = thread_locals__in(locals, &(struct runtime_process){.mapped.bias = -base});
	walked_thread = getpid();
	return find_thread_locals(&locals, (uintptr_t)__builtin_thread_pointer());
}

static void a_program_s_block_is_where_the_loader_put_it(void **state)
{
	struct wanted_block wanted = {.name = ""};

	dl_iterate_phdr(note_block, &wanted);
	assert_int_equal(find_block("/proc/self/exe", wanted.base), wanted.block);
}

static void a_library_s_block_is_found_in_each_model(void **state)
{
	static const char *const models[] = {"", "-initial", "-descriptor"};

	for (size_t i = 0; i < sizeof(models) / sizeof(*models); i++) {
		struct link_map *map;
		void *library, *block;
		char path[4096];

		snprintf(path, sizeof(path), "%s/workloads/libthread_locals%s.so",
			 getenv("SYNTHTRACE_BUILD") ?: "build", models[i]);
		library = dlopen(path, RTLD_NOW);
		assert_non_null(library);
		assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
		block = ((void *(*)(void))dlsym(library, "own_block"))();
		assert_int_equal(find_block(path, map->l_addr), (uintptr_t)block);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_s_block_is_where_the_loader_put_it),
		cmocka_unit_test(a_library_s_block_is_found_in_each_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
