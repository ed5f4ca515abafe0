#include "symbols/dwarf_source.h"

#include <dwarf.h>
#include <stdlib.h>

#include "binary/debug_file.h"
#include "symbols/dwarf_unit.h"

/* libdw keeps what it has learned about each unit, so it is started afresh after so many. */
#define UNITS_PER_HANDLE 64

/* libdw is not safe for threads, so each thread that reads a unit has a handle to itself. */
struct dwarf_handle {
	struct dwarf_view own, shared;
	unsigned int units_read;
	struct dwarf_handle *next;
};

struct lazy_unit {
	uint64_t offset; /* of its first entry in .debug_info */
	struct once reading;
	struct dwarf_unit unit;
};

struct dwarf_source {
	struct dwarf_files files;
	ARRAY(struct lazy_unit) units;
	range_list ranges; /* of the units */
	pthread_mutex_t lock; /* for the next */
	struct dwarf_handle *idle;
};

static void close_handle(struct dwarf_handle *handle)
{
	dwarf_view__close(&handle->own);
	dwarf_view__close(&handle->shared);
	free(handle);
}

/* NULL without memory. */
static struct dwarf_handle *take_handle(struct dwarf_source *source)
{
	struct dwarf_handle *handle;

	pthread_mutex_lock(&source->lock);
	handle = source->idle;
	source->idle = handle ? handle->next : NULL;
	pthread_mutex_unlock(&source->lock);
	if (handle || !(handle = calloc(1, sizeof(*handle))))
		return handle;
	if (dwarf_view__open(&handle->own, source->files.own.bytes, false) ||
	    dwarf_view__open(&handle->shared, source->files.shared.bytes, false)) {
		close_handle(handle);
		return NULL;
	}
	if (handle->own.dwarf && handle->shared.dwarf)
		dwarf_setalt(handle->own.dwarf, handle->shared.dwarf);
	return handle;
}

static void put_handle(struct dwarf_source *source, struct dwarf_handle *handle)
{
	if (handle->units_read >= UNITS_PER_HANDLE) {
		close_handle(handle);
		debug_sections__page_out(&source->files.own);
		debug_sections__page_out(&source->files.package);
		return;
	}
	pthread_mutex_lock(&source->lock);
	handle->next = source->idle;
	source->idle = handle;
	pthread_mutex_unlock(&source->lock);
}

static int add_unit(struct dwarf_source *source, Dwarf_Die *root)
{
	size_t before = source->ranges.count;
	struct span range;
	Dwarf_Addr base;

	for (ptrdiff_t next = 0;
	     (next = dwarf_ranges(root, next, &base, &range.start, &range.end)) > 0;)
		if (range_list__add(&source->ranges, source->files.code, range,
				    source->units.count))
			return -ENOMEM;
	if (source->ranges.count == before)
		return 0;
	return array__push(&source->units, ((struct lazy_unit){.offset = dwarf_dieoffset(root)}));
}

/* .debug_aranges would say the same, but clang leaves it out, so it can cover just some units. */
static int find_units(struct dwarf_source *source)
{
	struct dwarf_handle *handle = take_handle(source);
	int ret = handle ? 0 : -ENOMEM;
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;

	while (!ret && !dwarf_get_units(handle->own.dwarf, unit, &unit, NULL, NULL, &root, NULL)) {
		if (root.addr)
			ret = add_unit(source, &root);
		if (++handle->units_read % UNITS_PER_HANDLE == 0)
			debug_sections__page_out(&source->files.own);
	}
	if (handle)
		put_handle(source, handle);
	range_list__sort(&source->ranges);
	return ret;
}

/* The search for names stops at a binary that has kept its symbols, as after strip -g. */
static int open_separate(const struct binary *binary, const struct build_files *files,
			 struct elf_file *found)
{
	struct debug_search search = {&files->main, files->main.id, binary->image->name,
				      .debug_dir = files->config->debug_dir};
	const struct build_id id = lookup_key__of_dwarf(&binary->image->info, DWARF_FILE_SEPARATE);
	int packed = lookup_place__open(&files->config->places.origin, &id, CACHE_DEBUG);

	if (elf_file__open(found, packed) && !debug_file__by_id(&search, found) &&
	    !debug_file__by_link(&search, found))
		debug_file__in_directory(&search, found);
	if (found->elf)
		lookup_observer__tell(
			&files->config->observer,
			&(struct lookup_result){
				.name = binary->image->name, &id, CACHE_DEBUG, .fd = found->fd});
	return search.error;
}

static int load(const struct binary *binary, const struct build_files *files, void **data,
		size_t *bytes)
{
	const struct elf_file *file = &files->debug;
	struct dwarf_source *source = *data = calloc(1, sizeof(*source));
	struct elf_file separate = {0};
	int ret = source ? 0 : -ENOMEM;

	if (debug_sections__exist(&files->main)) {
		file = &files->main;
	} else if (!ret && !files->debug.elf && elf_file__has_symtab(&files->main)) {
		ret = open_separate(binary, files, &separate);
		file = &separate;
	}
	if (!ret && debug_sections__exist(file))
		ret = dwarf_files__read(&source->files, binary, file, files->config)
			      ?: find_units(source);
	elf_file__close(&separate);
	/* The units that will be read take less than the sections that they come from. */
	for (size_t i = 0; !ret && i < DEBUG_SECTIONS; i++)
		*bytes += source->files.own.bytes[i].size + source->files.shared.bytes[i].size;
	return ret;
}

static void free_source(void *data)
{
	struct dwarf_source *source = data;

	for (struct dwarf_handle *handle; (handle = source->idle); close_handle(handle))
		source->idle = handle->next;
	for (size_t i = 0; i < source->units.count; i++)
		dwarf_unit__release(&source->units.items[i].unit);
	free(source->units.items);
	free(source->ranges.items);
	dwarf_files__release(&source->files);
	free(source);
}

const struct part_loader dwarf_loader = {PART_DWARF, .load = load, free_source};

static int read_unit(struct dwarf_source *source, struct lazy_unit *lazy)
{
	struct dwarf_handle *handle = take_handle(source);
	Dwarf_Die root;
	int ret = 0;

	if (!handle)
		return -ENOMEM;
	if (dwarf_offdie(handle->own.dwarf, lazy->offset, &root))
		ret = dwarf_unit__read(&lazy->unit, &source->files, &root);
	handle->units_read++;
	put_handle(source, handle);
	return ret;
}

int dwarf_source__find(const struct dwarf_source *part, uint64_t address, source_frames *frames)
{
	/* Of the units that have a copy of one inline function, the linker keeps the first. */
	uint32_t number = range_list__find(&part->ranges, address, false);
	struct lazy_unit *lazy;
	int ret;

	if (number == RANGE_NONE)
		return 0;
	lazy = &part->units.items[number];
	if (once__begin(&lazy->reading))
		once__finish(&lazy->reading, read_unit((struct dwarf_source *)part, lazy));
	ret = lazy->reading.result ?: dwarf_unit__find(&lazy->unit, address, frames);
	if (frames->count && !(debug_sections__unchanged(&part->files.own) &&
			       debug_sections__unchanged(&part->files.shared) &&
			       debug_sections__unchanged(&part->files.package)))
		frames->count = 0;
	return ret;
}
