#include "unwind/table_lookup.h"

static int load_table(const struct binary *binary, const struct build_files *files, void **data,
		      size_t *bytes)
{
	*data = files->main.elf ? unwind_table__new(&files->main, &files->debug)
				: unwind_table__new(&files->debug, &files->main);
	*bytes = *data ? unwind_table__bytes(*data) : 0;
	return *data ? 0 : -ENOMEM;
}

static void free_table(void *table)
{
	unwind_table__free(table);
}

int table_lookup__find(void *context, const struct mapping *mapping, uint64_t address,
		       struct mapped_table *found)
{
	static const struct part_loader loader = {PART_UNWIND, .load = load_table, free_table};
	static const struct part_loader loaded = {.kind = PART_UNWIND};
	struct table_lookup *lookup = context;
	struct binary_address at;
	int ret;

	if (!image__is_binary(mapping->image))
		return 0;
	ret = binary_store__locate(lookup->store, lookup->only_loaded ? &loaded : &loader,
				   lookup->pid, lookup->time, mapping, address, &at);
	lookup->missed |= !at.part;
	*found = (struct mapped_table){at.part, at.address - address};
	return ret;
}
