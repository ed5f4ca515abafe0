#include "symbols/sampled_symbols.h"

#include <stdlib.h>

#include "base/regular_file.h"
#include "symbols/text_symbols.h"

static void free_names(void *symtab)
{
	symtab__release(symtab);
	free(symtab);
}

static int load(const struct lookup_config *config, const struct image *image,
		struct binary_part *part)
{
	static const struct part_loader loader = {PART_SAMPLED, .free = free_names};
	const struct build_id id = cache_layout__sampled_id(&image->info);
	struct buffer text = {0};
	struct symtab *symtab;
	int ret =
		regular_file__read(lookup_places__open(&config->places, &id, CACHE_SAMPLED), &text);

	symtab = ret ? NULL : calloc(1, sizeof(*symtab));
	if (!symtab) {
		buffer__release(&text);
		return !ret || ret == -ENOMEM ? -ENOMEM : 0;
	}
	lookup_observer__tell(&config->observer,
			      &(struct lookup_result){.name = CACHE_NAME_SAMPLED_USER,
						      .id = &id,
						      .item = CACHE_SAMPLED,
						      .bytes = &text});
	symtab->names = text;
	part->loader = &loader;
	part->data = symtab;
	part->bytes = text.size;
	return text_symbols__parse_perf_map(symtab);
}

int sampled_symbols__resolve(struct binary_store *store, const struct mapping *mapping,
			     uint64_t address, struct location *location)
{
	const struct lookup_config *config = binary_store__config(store);
	uint64_t offset = address - mapping->start + mapping->offset;
	struct binary_part *part;
	struct binary *binary;
	struct symbol *symbol;

	if (config->live || !mapping->image->info.code.layout)
		return 0;
	binary = binary_store__get(store, mapping->image);
	if (!binary)
		return -ENOMEM;
	part = &binary->parts[PART_SAMPLED];
	if (once__begin(&part->loading))
		once__finish(&part->loading, load(config, mapping->image, part));
	if (part->loading.result || !part->data)
		return part->loading.result;
	symbol = symtab__find(part->data, offset, &(bool){false});
	if (symbol) {
		location__set(location, symbol, offset, UNKNOWN_NONE);
		location->start = symbol->start;
	}
	return 0;
}
