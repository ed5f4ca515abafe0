#include "collect/kernel_names.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "collect/kept_names.h"
#include "procfs/kallsyms.h"
#include "procfs/modules.h"

typedef ARRAY(struct kallsyms_query) query_list;

/* For offsets, and for queries, which begin with their address. */
static int by_address(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Leaves only the hits that the cache has no name for, in order. */
static void drop_kept(struct job_context *jobs, struct name_hits *hits)
{
	uint64_t *offsets = hits->offsets.items;
	struct buffer text = {0};

	qsort(offsets, hits->offsets.count, sizeof(*offsets), by_address);
	if (kept_names__read(jobs, hits->ref.mapping.image, &text))
		hits->offsets.count = 0;
	for (char *line = (char *)buffer__string(&text); *line; line += *line == '\n') {
		uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);
		size_t kept = 0;

		for (size_t i = 0; i < hits->offsets.count; i++)
			if (offsets[i] - start >= size)
				offsets[kept++] = offsets[i];
		hits->offsets.count = kept;
		line = strchrnul(line, '\n');
	}
	buffer__release(&text);
}

/* Where the build that @mapping shows is now, or 0. A module may have been loaded again. */
static uint64_t running_start(const struct mapping *mapping)
{
	char module[MODULE_NAME_SIZE];
	uint64_t start = mapping->start;
	struct build_id id;

	modules__name_of(mapping->image->name, module);
	if (*module && (modules__locate("", module, &start) || modules__build_id("", module, &id) ||
			!build_id__equal(&id, &mapping->image->info.build_id)))
		return 0;
	return start;
}

/* Also moves the mapping to where its build is now. */
static int add_queries(struct name_hits *hits, query_list *queries)
{
	struct mapping *mapping = &hits->ref.mapping;

	if (!hits->offsets.count || !(mapping->start = running_start(mapping)))
		hits->offsets.count = 0;
	for (size_t i = 0; i < hits->offsets.count; i++) {
		struct kallsyms_query query = {.address = mapping->start + hits->offsets.items[i]};

		if (array__push(queries, query))
			return -ENOMEM;
	}
	return 0;
}

static int answer_queries(query_list *queries)
{
	struct kallsyms symbols = {.file = fopen(KALLSYMS_PATH, "re")};
	int ret;

	if (!symbols.file)
		return -errno;
	qsort(queries->items, queries->count, sizeof(*queries->items), by_address);
	ret = kallsyms__find(&symbols, queries->items, queries->count);
	/* With only a part of the list, functions would seem longer than they are. */
	if (ferror(symbols.file))
		ret = -EIO;
	fclose(symbols.file);
	return ret;
}

static void make_lines(struct name_hits *hits, const query_list *queries)
{
	const uint64_t start = hits->ref.mapping.start;
	char module[MODULE_NAME_SIZE];
	uint64_t end = 0;

	/* Only a module that stayed in its place while kallsyms was read. */
	if (!hits->offsets.count || start != running_start(&hits->ref.mapping))
		return;
	modules__name_of(hits->ref.mapping.image->name, module);
	for (size_t i = 0; i < hits->offsets.count; i++) {
		uint64_t address = start + hits->offsets.items[i];
		const struct kallsyms_query *query = bsearch(
			&address, queries->items, queries->count, sizeof(*query), by_address);
		const struct kallsyms_entry *symbol = query ? &query->at_or_below : NULL;

		if (address < end || !symbol || symbol->address < start ||
		    strcmp(symbol->module, module) != 0)
			continue;
		end = kallsyms_entry__end(symbol, query->above.name ? &query->above : NULL);
		if (address < end)
			kept_names__format(&hits->lines, symbol->address - start,
					   end - symbol->address, symbol->name);
	}
}

void kernel_names__look_up(struct job_context *jobs, name_hits_list *list)
{
	query_list queries = {0};
	int ret = 0;

	for (size_t i = 0; i < list->count && !ret; i++) {
		if (list->items[i].ref.pid != KERNEL_PID)
			continue;
		drop_kept(jobs, &list->items[i]);
		ret = add_queries(&list->items[i], &queries);
	}
	if (!ret && queries.count && !answer_queries(&queries))
		for (size_t i = 0; i < list->count; i++)
			make_lines(&list->items[i], &queries);
	while (queries.count)
		kallsyms_query__release(&queries.items[--queries.count]);
	free(queries.items);
}
