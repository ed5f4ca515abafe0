#include "procfs/kallsyms.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hex.h"
#include "base/macros.h"
#include "elf/aliases.h"

#define SMALLEST_PAGE 4096

bool kallsyms_entry__parse(struct kallsyms_entry *entry, char *line, char *end)
{
	char *at = line + hex__read(line, &entry->address), *tab;

	if (at == line || at[0] != ' ' || !at[1] || at[2] != ' ' || !at[3])
		return false;
	entry->type = at[1];
	entry->name = at + 3;
	tab = end[-1] == ']' ? strstr(entry->name, "\t[") : NULL;
	entry->module = tab ? tab + 2 : "";
	if (tab)
		*tab = end[-1] = '\0';
	return true;
}

bool kallsyms__next(struct kallsyms *symbols)
{
	while (fgets(symbols->line, sizeof(symbols->line), symbols->file)) {
		char *end = strchrnul(symbols->line, '\n');

		*end = '\0';
		if (kallsyms_entry__parse(&symbols->entry, symbols->line, end))
			return true;
	}
	return false;
}

static bool is_code(const struct kallsyms_entry *entry)
{
	return entry->type == 't' || entry->type == 'T' || entry->type == 'w' || entry->type == 'W';
}

/*
 * There are no sizes, so each function runs to the next symbol. That may be far off where a stretch
 * of code ends, and what lies between is not the function's.
 */
uint64_t kallsyms_entry__end(const struct kallsyms_entry *entry, const struct kallsyms_entry *next)
{
	if (!is_code(entry))
		return entry->address;
	if (next && is_code(next) && !strcmp(entry->module, next->module))
		return next->address;
	return MIN(next ? next->address : UINT64_MAX, (entry->address | (SMALLEST_PAGE - 1)) + 1);
}

/* The copy holds both strings in the allocation of its name. */
static int copy_entry(struct kallsyms_entry *to, const struct kallsyms_entry *from)
{
	char *name = realloc(to->name, strlen(from->name) + strlen(from->module) + 2);
	char *module = name ? stpcpy(name, from->name) + 1 : NULL;

	if (!name)
		return -ENOMEM;
	stpcpy(module, from->module);
	*to = (struct kallsyms_entry){from->address, from->type, name, module};
	return 0;
}

/* Gathers the names at one address, for choose_names(). */
static int add_alias(struct kallsyms_entry *to, const struct kallsyms_entry *from)
{
	struct kallsyms_entry joined = *from;
	int ret;

	if (!is_code(from))
		return 0;
	if (asprintf(&joined.name, "%s" SHARED_NAMES_SEPARATOR "%s", to->name, from->name) < 0)
		return -ENOMEM;
	ret = copy_entry(to, &joined);
	free(joined.name);
	return ret;
}

/* What is chosen is never longer, so it takes the place of the names. */
static int choose_names(char *names)
{
	alias_list aliases = {0};
	struct buffer chosen = {0};
	int ret = 0;

	for (char *rest = names, *name; !ret && (name = aliases__split(&rest));)
		ret = array__push(&aliases, ((struct alias){name, .binding = SYMBOL_GLOBAL}));
	aliases__join(aliases.items, aliases__choose(aliases.items, aliases.count), &chosen);
	stpcpy(names, buffer__string(&chosen));
	ret = ret ?: buffer__status(&chosen);
	buffer__release(&chosen);
	free(aliases.items);
	return ret;
}

/* Offers @entry to the query on each side of it. */
static int offer(struct kallsyms_query *queries, size_t count, const struct kallsyms_entry *entry)
{
	struct kallsyms_entry *below;
	size_t at = 0;

	for (size_t end = count; at < end;) {
		size_t middle = at + (end - at) / 2;

		if (queries[middle].address < entry->address)
			at = middle + 1;
		else
			end = middle;
	}
	below = at < count ? &queries[at].at_or_below : NULL;
	if (below && entry->address >= below->address &&
	    (entry->address == below->address && is_code(below) ? add_alias : copy_entry)(below,
											  entry))
		return -ENOMEM;
	if (at && (!queries[at - 1].above.name || entry->address < queries[at - 1].above.address))
		return copy_entry(&queries[at - 1].above, entry);
	return 0;
}

int kallsyms__find(struct kallsyms *symbols, struct kallsyms_query *queries, size_t count)
{
	int ret = 0;

	while (!ret && kallsyms__next(symbols))
		if (symbols->entry.address)
			ret = offer(queries, count, &symbols->entry);
	for (size_t i = 0; i < count && !ret; i++)
		if (queries[i].at_or_below.name)
			ret = choose_names(queries[i].at_or_below.name);
	/* Queries with no symbol between them have the same answers. */
	for (size_t i = 1; i < count && !ret; i++) {
		struct kallsyms_query *up = &queries[i], *down = &queries[count - 1 - i];

		if (!up->at_or_below.name && up[-1].at_or_below.name)
			ret = copy_entry(&up->at_or_below, &up[-1].at_or_below);
		if (!ret && !down->above.name && down[1].above.name)
			ret = copy_entry(&down->above, &down[1].above);
	}
	return ret;
}

void kallsyms_query__release(struct kallsyms_query *query)
{
	free(query->at_or_below.name);
	free(query->above.name);
}
