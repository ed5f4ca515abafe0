#include "runtime/probe.h"

#include <stdlib.h>
#include <string.h>

#define RUNTIME_ROW(constant, key, ...) [LANGUAGE_##constant] = &key##_runtime,

const struct runtime *const runtimes[LANGUAGES] = {FOR_EACH_LANGUAGE(RUNTIME_ROW)};

int probe__symbols(const struct elf_file *file, uint32_t type, probe_symbol_fn visit, void *context)
{
	struct buffer names = {0};
	GElf_Shdr section, strings;
	struct elf_table table;
	GElf_Sym symbol;
	int ret;

	if (!file->elf || !elf_file__section_of_type(file, type, &section) ||
	    !gelf_getshdr(elf_getscn(file->elf, section.sh_link), &strings))
		return 0;
	ret = elf_file__copy(file, &strings, &names);
	buffer__string(&names);
	ret = ret ?: buffer__status(&names);
	elf_table__open(&table, file, &section);
	for (size_t i = 0; !ret && elf_table__symbol(&table, i, &symbol); i++)
		if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < names.size)
			ret = visit(context, names.data + symbol.st_name, &symbol);
	buffer__release(&names);
	return ret;
}

bool probe__read(const struct elf_file *file, uint64_t address, void *into, size_t size)
{
	GElf_Shdr extent;

	for (int next = 0; elf_file__next_extent(file, PT_LOAD, 0, &next, &extent);)
		if (address - extent.sh_addr < extent.sh_size)
			return elf_file__read(file, &extent, address - extent.sh_addr, into, size);
	return false;
}

void runtime_build__get(struct runtime_build *build)
{
	atomic_fetch_add(&build->refs, 1);
}

void runtime_build__put(struct runtime_build *build)
{
	if (!build || atomic_fetch_sub(&build->refs, 1) > 1)
		return;
	if (build->data)
		build->runtime->free_build(build->data);
	free(build);
}

static int find_runtime(void *context, const char *name, const GElf_Sym *symbol)
{
	struct runtime_build *build = context;
	const struct runtime *runtime;

	for_each_runtime(runtime, ~0U) {
		if (*name == *runtime->symbol && !strcmp(name, runtime->symbol))
			build->runtime = runtime;
	}
	return build->runtime != NULL;
}

static int load_build(const struct binary *binary, const struct build_files *files, void **data,
		      size_t *bytes)
{
	struct runtime_build *build = *data = calloc(1, sizeof(*build));
	int ret;

	if (!build)
		return -ENOMEM;
	atomic_init(&build->refs, 1);
	*bytes = sizeof(*build);
	ret = probe__symbols(&files->main, SHT_DYNSYM, find_runtime, build);
	return ret > 0 ? build->runtime->probe(files, build) : ret;
}

static void free_build(void *build)
{
	runtime_build__put(build);
}

int probe__mapping(struct binary_store *store, const struct event *event,
		   const struct mapping *mapping, struct mapped_runtime *found)
{
	static const struct part_loader loader = {PART_RUNTIME, .load = load_build, free_build};
	/* The edges of a mapping may lie outside the segment. */
	uint64_t middle = mapping->start + (mapping->end - mapping->start) / 2;
	struct runtime_build *build;
	struct binary_address at;
	int ret;

	*found = (struct mapped_runtime){0};
	if (!image__is_binary(mapping->image))
		return 0;
	ret = binary_store__locate(store, &loader, event->pid, event->time, mapping, middle, &at);
	build = (struct runtime_build *)at.part;
	if (build && build->data)
		*found = (struct mapped_runtime){build, at.address - middle};
	return ret || build || at.unknown == UNKNOWN_NO_SYMBOL ? ret : -EAGAIN;
}
