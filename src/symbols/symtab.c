#include "symbols/symtab.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/radix_sort.h"

#define NOBODY UINT32_MAX
#define CONFLICT (UINT32_MAX - 1)

#define SHARED_NAMES_RATIO 16
#define SHARERS_MAX 16384

int symtab__add(struct symtab *symtab, uint64_t start, uint64_t end, size_t name_at,
		enum symbol_binding binding)
{
	if (symtab->symbols.count >= CONFLICT)
		return -ENOMEM;
	return array__push(&symtab->symbols,
			   ((struct symbol){start, end, .name_at = name_at, .binding = binding}));
}

static uint64_t start_of(const void *symbol)
{
	return ((const struct symbol *)symbol)->start;
}

int symtab__sort(struct symtab *symtab)
{
	return radix_sort(&symtab->symbols, start_of);
}

/* From @start on, until the next call says otherwise. */
static void assign(struct symtab *symtab, uint64_t start, uint32_t owner)
{
	if (symtab->ranges && symtab->starts[symtab->ranges - 1] == start)
		symtab->ranges--;
	if (symtab->ranges && symtab->owners[symtab->ranges - 1] == owner)
		return;
	symtab->starts[symtab->ranges] = start;
	symtab->owners[symtab->ranges++] = owner;
}

static const char *name_of(const struct symtab *symtab, size_t index)
{
	return symtab->names.data + symtab->symbols.items[index].name_at;
}

/* Of the symbols from @first that start together and end at @end, the one to stand for all. */
static uint32_t choose_alias(struct symtab *symtab, uint32_t first, uint64_t end,
			     alias_list *aliases)
{
	struct symbol *symbols = symtab->symbols.items;
	struct buffer *shared = &symtab->shared_names;
	size_t count;

	aliases->count = 0;
	for (uint32_t i = first;
	     i < symtab->symbols.count && symbols[i].start == symbols[first].start; i++)
		if (symbols[i].end == end &&
		    array__push(aliases,
				((struct alias){name_of(symtab, i), symbols[i].binding, i}))) {
			shared->failed = true;
			return first;
		}
	if (aliases->count < 2)
		return aliases->count ? aliases->items->number : first;
	count = aliases__choose(aliases->items, aliases->count);
	/* Only a corrupt file, whose symbols overlap in their names, gets past this. */
	if (count > 1 && shared->size < SHARED_NAMES_RATIO * symtab->names.size) {
		buffer__zeros(shared, !shared->size);
		symbols[aliases->items->number].shared_at = shared->size;
		aliases__join(aliases->items, MIN(count, SHARERS_MAX), shared);
		buffer__zeros(shared, 1);
	}
	return aliases->items->number;
}

/* Ends the open symbols that end by @address. Each hands over to the one around it, if any. */
static void close_nested(struct symtab *symtab, const uint32_t *open, size_t *depth,
			 uint64_t address)
{
	const struct symbol *symbols = symtab->symbols.items;

	while (*depth && symbols[open[*depth - 1]].end <= address) {
		uint64_t end = symbols[open[*depth - 1]].end;

		while (*depth && symbols[open[*depth - 1]].end <= end)
			--*depth;
		assign(symtab, end, *depth ? open[*depth - 1] : NOBODY);
	}
}

static int index_nested(struct symtab *symtab)
{
	const struct symbol *symbols = symtab->symbols.items;
	size_t count = symtab->symbols.count, depth = 0;
	uint32_t *open = reallocarray(NULL, count, sizeof(*open));
	alias_list aliases = {0};

	if (!open)
		return -ENOMEM;
	for (uint32_t i = 0, first = 0; i < count; first = i) {
		uint64_t start = symbols[i].start, shortest = UINT64_MAX, longest = 0;

		for (; i < count && symbols[i].start == start; i++) {
			if (symbols[i].end <= start)
				continue;
			shortest = MIN(shortest, symbols[i].end);
			longest = MAX(longest, symbols[i].end);
		}
		if (!longest)
			continue;
		close_nested(symtab, open, &depth, start);
		if (longest > shortest)
			open[depth++] = choose_alias(symtab, first, longest, &aliases);
		open[depth++] = choose_alias(symtab, first, shortest, &aliases);
		assign(symtab, start, open[depth - 1]);
	}
	close_nested(symtab, open, &depth, UINT64_MAX);
	free(open);
	free(aliases.items);
	return buffer__status(&symtab->shared_names);
}

/* Past @conflict_end, every open symbol has the name of the one that ends last. */
static void index_conflicting(struct symtab *symtab)
{
	const struct symbol *symbols = symtab->symbols.items;
	uint64_t conflict_end = 0, open_end = 0;
	uint32_t furthest = NOBODY;

	for (uint32_t i = 0; i <= symtab->symbols.count; i++) {
		bool last = i == symtab->symbols.count;
		uint64_t start = last ? UINT64_MAX : symbols[i].start;

		if (conflict_end && conflict_end <= start) {
			assign(symtab, conflict_end, furthest);
			conflict_end = 0;
		}
		if (open_end && open_end <= start) {
			assign(symtab, open_end, NOBODY);
			open_end = 0;
		}
		if (last || symbols[i].end <= start)
			continue;
		if (open_end && strcmp(name_of(symtab, furthest), name_of(symtab, i)) != 0)
			conflict_end = MAX(conflict_end, MIN(open_end, symbols[i].end));
		if (symbols[i].end > open_end) {
			open_end = symbols[i].end;
			furthest = i;
		}
		assign(symtab, start, conflict_end ? CONFLICT : furthest);
	}
}

int symtab__index(struct symtab *symtab, enum symtab_overlap overlap)
{
	size_t count = symtab->symbols.count;

	if (symtab->names.failed || symtab__sort(symtab))
		return -ENOMEM;
	if (!count)
		return 0;
	/* Every range begins where a symbol starts or ends. */
	symtab->starts = reallocarray(NULL, count, 2 * sizeof(*symtab->starts));
	symtab->owners = reallocarray(NULL, count, 2 * sizeof(*symtab->owners));
	if (!symtab->starts || !symtab->owners)
		return -ENOMEM;
	if (overlap == OVERLAP_CONFLICTS)
		index_conflicting(symtab);
	else if (index_nested(symtab))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct symbol *symbol = &symtab->symbols.items[i];

		symbol->raw_name = name_of(symtab, i);
		symbol->source = symbol->source_at ? symtab->names.data + symbol->source_at : NULL;
		symbol->shared =
			symbol->shared_at ? symtab->shared_names.data + symbol->shared_at : NULL;
		atomic_init(&symbol->demangled, NULL);
	}
	symtab->indexed = true;
	return 0;
}

struct symbol *symtab__find(const struct symtab *symtab, uint64_t address, bool *conflict)
{
	size_t at = 0;

	*conflict = false;
	if (!symtab->ranges || address < symtab->starts[0])
		return NULL;
	for (size_t left = symtab->ranges; left > 1; left -= left / 2) {
		__builtin_prefetch(&symtab->starts[at + left / 4]);
		__builtin_prefetch(&symtab->starts[at + left / 2 + left / 4]);
		at += symtab->starts[at + left / 2] <= address ? left / 2 : 0;
	}
	*conflict = symtab->owners[at] == CONFLICT;
	return symtab->owners[at] < CONFLICT ? &symtab->symbols.items[symtab->owners[at]] : NULL;
}

const char *symbol__raw_name(const struct symbol *symbol)
{
	return symbol->shared ?: symbol->raw_name;
}

const char *symbol__source(const struct symbol *symbol)
{
	return symbol->source ?: "";
}

void symtab__release(struct symtab *symtab)
{
	for (size_t i = 0; symtab->indexed && i < symtab->symbols.count; i++)
		if (symtab->symbols.items[i].demangled)
			free(symtab->symbols.items[i].demangled);
	free(symtab->symbols.items);
	buffer__release(&symtab->names);
	buffer__release(&symtab->shared_names);
	free(symtab->starts);
	free(symtab->owners);
	*symtab = (struct symtab){0};
}
