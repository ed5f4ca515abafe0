#include "symbols/kernel_symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "base/once.h"
#include "base/regular_file.h"
#include "binary/lookup_config.h"
#include "elf/build_id.h"
#include "model/ksymbols.h"
#include "procfs/kallsyms.h"
#include "procfs/modules.h"
#include "symbols/elf_symbols.h"
#include "symbols/text_symbols.h"

/* Where a module was put. The model may clip a mapping, and then its start says nothing. */
struct placement {
	uint64_t time, start, end;
};

/* The kernel itself, or one build of a module. */
struct part {
	struct image *image;
	char module[MODULE_NAME_SIZE]; /* "" for the kernel */
	ARRAY(struct placement) placements; /* by time; the kernel's start is its anchor's */
	uint64_t unloaded; /* when a module was, or 0 */
	bool late; /* it was loaded after the running kernel's symbols were read */

	struct once loading;
	enum unknown_reason unusable;
	const struct symtab *symtab; /* ->own, or the running kernel's */
	struct symtab own;
	bool from_kallsyms;
	bool partial; /* ->symtab has only the functions that some recording sampled */
	uint64_t start; /* what a placement's start is in ->symtab */
	struct table hit; /* the symbols that were asked for, if the searches have an observer */
};

struct kernel_symbols {
	const struct lookup_config *config;
	struct table parts; /* by their image's hash */
	struct part *core;
	struct ksymbols ksymbols; /* the data of each is its struct symbol */
	struct once reading;
	struct symtab running;
};

static void free_symbol(void *symbol)
{
	free(((struct symbol *)symbol)->demangled);
	free(symbol);
}

struct kernel_symbols *kernel_symbols__new(const struct lookup_config *config)
{
	struct kernel_symbols *kernel = calloc(1, sizeof(*kernel));

	if (kernel) {
		kernel->config = config;
		kernel->ksymbols =
			(struct ksymbols){.keeps_history = true, .free_data = free_symbol};
	}
	return kernel;
}

static void free_part(struct part *part)
{
	image__put(part->image);
	free(part->placements.items);
	symtab__release(&part->own);
	table__release(&part->hit);
	free(part);
}

void kernel_symbols__free(struct kernel_symbols *kernel)
{
	struct part *part;

	if (!kernel)
		return;
	table__for_each(&kernel->parts, part)
		free_part(part);
	table__release(&kernel->parts);
	ksymbols__release(&kernel->ksymbols);
	symtab__release(&kernel->running);
	free(kernel);
}

static bool shows(const void *part, const void *image)
{
	const struct image *own = ((const struct part *)part)->image;

	return own == image || image_info__equal(&own->info, &((const struct image *)image)->info);
}

static int observe_ksymbol(struct kernel_symbols *kernel, const struct event *event)
{
	struct ksymbol *added;
	struct symbol *symbol;
	int ret = ksymbols__apply(&kernel->ksymbols, event, NULL, NULL);

	added = ret ? NULL : ksymbols__find(&kernel->ksymbols, UINT64_MAX, event->ksymbol.address);
	if (!added || added->data || !added->event.size)
		return ret;
	symbol = added->data = calloc(1, sizeof(*symbol));
	if (!symbol)
		return -ENOMEM;
	symbol->start = added->event.address;
	symbol->raw_name = added->name;
	return 0;
}

static void observe_unmap(struct kernel_symbols *kernel, const struct event *event)
{
	struct part *part;

	table__for_each(&kernel->parts, part)
		if (*part->module && !part->unloaded && part->placements.count &&
		    part->placements.items[part->placements.count - 1].start ==
			    event->unmap.now.start)
			part->unloaded = event->time;
}

int kernel_symbols__observe(struct kernel_symbols *kernel, const struct event *event)
{
	const struct mapping *mapping = &event->map;
	struct part *part;

	if (event->type == EVENT_KSYMBOL)
		return observe_ksymbol(kernel, event);
	if (event->type == EVENT_UNMAP)
		observe_unmap(kernel, event);
	if (event->type != EVENT_MAP)
		return 0;
	part = table__match(&kernel->parts, mapping->image->hash, shows, mapping->image);
	if (!part) {
		part = calloc(1, sizeof(*part));
		if (!part || table__add(&kernel->parts, mapping->image->hash, part)) {
			free(part);
			return -ENOMEM;
		}
		part->image = image__get(mapping->image);
		modules__name_of(part->image->name, part->module);
		if (!*part->module)
			kernel->core = part;
	}
	part->unloaded = 0;
	part->late = *part->module && kernel->reading.done;
	return array__push(
		&part->placements,
		((struct placement){event->time, *part->module ? mapping->start : mapping->offset,
				    mapping->end}));
}

/* The kernel's map is named after the symbol whose address it gives. */
static const char *anchor_name(const struct part *part)
{
	const char *name = part->image->name + strlen(IMAGE_NAME_KERNEL);

	return *name ? name : "_text";
}

static int open_kallsyms(const struct kernel_symbols *kernel)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s" KALLSYMS_PATH, kernel->config->system_root);
	return regular_file__open(AT_FDCWD, path, NULL);
}

/* 1 if this very build is in the running kernel, 0 if not, or -ENOMEM. */
static int is_running(const struct kernel_symbols *kernel, const struct part *part)
{
	struct build_id id;

	/* A module can be rebuilt and loaded again within one boot. */
	if (!part->image->info.build_id.size)
		return !*part->module && lookup_config__same_boot(kernel->config);
	if (modules__build_id(kernel->config->system_root, part->module, &id))
		return -ENOMEM;
	return id.size && build_id__matches(&id, &part->image->info.build_id);
}

/* Reads the running kernel's symbols: all of them, or with @module only that one's. */
static int read_running(const struct kernel_symbols *kernel, const char *module,
			struct symtab *symtab)
{
	int fd = open_kallsyms(kernel);
	struct kallsyms symbols = {.file = module && fd >= 0 ? fdopen(fd, "r") : NULL};
	const struct kallsyms_entry *entry = &symbols.entry;
	int ret = symbols.file ? 0 : regular_file__read(fd, &symtab->names);

	if (symbols.file) {
		while (kallsyms__next(&symbols))
			if (!strcmp(entry->module, module))
				buffer__printf(&symtab->names, "%" PRIx64 " %c %s\t[%s]\n",
					       entry->address, entry->type, entry->name, module);
		fclose(symbols.file);
	}
	if (ret)
		return ret == -ENOMEM ? ret : 0;
	return text_symbols__parse_kallsyms(symtab);
}

/* Each of these four sets ->symtab if it has the part's symbols. 0 or -ENOMEM. */
static int try_running(struct kernel_symbols *kernel, struct part *part)
{
	const struct symtab *symtab = part->late ? &part->own : &kernel->running;
	int ret = is_running(kernel, part);

	if (ret <= 0)
		return ret;
	if (!part->late && once__begin(&kernel->reading))
		once__finish(&kernel->reading, read_running(kernel, NULL, &kernel->running));
	ret = part->late ? read_running(kernel, part->module, &part->own) : kernel->reading.result;
	if (ret)
		return ret;
	if (*part->module)
		ret = modules__locate(kernel->config->system_root, part->module, &part->start);
	else
		part->start = kallsyms__address_of(symtab, anchor_name(part));
	if (!part->start)
		part->unusable = UNKNOWN_KERNEL_HIDDEN;
	else if (part->image->info.build_id.size || part->start == part->placements.items[0].start)
		part->symtab = symtab;
	part->from_kallsyms = part->symtab;
	if (!part->symtab)
		symtab__release(&part->own);
	return ret;
}

/* Only the kernel's: the modules that a copy lists may have been rebuilt since it was made. */
static int try_cached_kallsyms(struct kernel_symbols *kernel, struct part *part)
{
	int fd = lookup_places__open(&kernel->config->places, &part->image->info.build_id,
				     CACHE_KALLSYMS);
	int ret = regular_file__read(fd, &part->own.names);

	if (!ret)
		ret = text_symbols__parse_kallsyms(&part->own);
	if (!ret && (part->start = kallsyms__address_of(&part->own, anchor_name(part)))) {
		part->symtab = &part->own;
		part->from_kallsyms = true;
		return 0;
	}
	symtab__release(&part->own);
	return ret == -ENOMEM ? ret : 0;
}

static int try_elf(struct kernel_symbols *kernel, struct part *part)
{
	struct anchor anchor = {.name = *part->module ? "" : anchor_name(part)};
	struct build_files files = {0};
	bool complete = false;
	int ret = build_files__find(&files, kernel->config, &part->image->info, NULL);

	if (!ret)
		ret = elf_symbols__read(&files, &part->own, &anchor, &complete);
	build_files__close(&files);
	if (ret || !complete || (!*part->module && !anchor.address))
		return ret;
	part->start = *part->module ? 0 : anchor.address;
	part->symtab = &part->own;
	return symtab__index(&part->own, OVERLAP_NESTS);
}

static struct build_id sampled_id(const struct part *part)
{
	const struct image_info *info = &part->image->info;

	return info->build_id.size ? cache_layout__sampled_id(info) : lookup_key__of_image(info);
}

static int try_sampled(struct kernel_symbols *kernel, struct part *part)
{
	const struct build_id id = sampled_id(part);
	int ret;

	symtab__release(&part->own);
	ret = regular_file__read(lookup_places__open(&kernel->config->places, &id, CACHE_SAMPLED),
				 &part->own.names);
	if (ret)
		return ret == -ENOMEM ? ret : 0;
	part->start = 0;
	part->symtab = &part->own;
	part->partial = true;
	return text_symbols__parse_perf_map(&part->own);
}

static int load(struct kernel_symbols *kernel, struct part *part)
{
	const struct build_id id = sampled_id(part);
	const struct lookup_answer *packed =
		lookup_place__recall(&kernel->config->places.origin, &id);
	int ret = 0;

	if (!part->placements.items[0].start) {
		part->unusable = UNKNOWN_KERNEL_HIDDEN;
		return 0;
	}
	part->unusable =
		part->image->info.build_id.size ? UNKNOWN_OTHER_KERNEL : UNKNOWN_UNIDENTIFIED;
	if (packed && packed->main.size)
		ret = try_sampled(kernel, part);
	if (!ret && !part->symtab && !*part->module)
		ret = try_cached_kallsyms(kernel, part);
	if (!ret && !part->symtab)
		ret = try_running(kernel, part);
	if (!ret && !part->symtab)
		ret = try_elf(kernel, part);
	if (!ret && !part->symtab)
		ret = try_sampled(kernel, part);
	if (packed)
		part->unusable = packed->unknown ?: part->unusable;
	return ret;
}

static int ensure_loaded(struct kernel_symbols *kernel, struct part *part)
{
	if (once__begin(&part->loading))
		once__finish(&part->loading, load(kernel, part));
	return part->loading.result;
}

int kernel_symbols__preload(struct kernel_symbols *kernel)
{
	return kernel->core ? ensure_loaded(kernel, kernel->core) : 0;
}

/* A copy of kallsyms in the cache is found by the build ID alone. */
void kernel_symbols__inherit(struct kernel_symbols *kernel, struct kernel_symbols *from)
{
	struct part *core = kernel->core, *read = from->core;

	if (!core || !read || !core->image->info.build_id.size ||
	    !build_id__equal(&core->image->info.build_id, &read->image->info.build_id))
		return;
	if (once__is_done(&from->reading) && once__begin(&kernel->reading)) {
		kernel->running = from->running;
		from->running = (struct symtab){0};
		once__finish(&kernel->reading, from->reading.result);
	}
	if (read->symtab == &read->own && read->from_kallsyms && core->placements.items[0].start &&
	    !strcmp(core->image->name, read->image->name) && once__begin(&core->loading)) {
		core->own = read->own;
		read->own = (struct symtab){0};
		core->symtab = &core->own;
		core->start = read->start;
		core->from_kallsyms = true;
		once__finish(&core->loading, 0);
	}
}

/* A module is in one place at a time. */
static const struct placement *placement_at(const struct part *part, uint64_t time)
{
	size_t at = 0;

	for (size_t left = part->placements.count; left > 1; left -= left / 2)
		at += part->placements.items[at + left / 2].time <= time ? left / 2 : 0;
	return &part->placements.items[at];
}

static bool forget_part(void *value, void *context)
{
	struct part *part = value;
	uint64_t time = *(const uint64_t *)context;
	const struct placement *first;

	if (!part->placements.count)
		return false;
	if (part->unloaded && part->unloaded <= time) {
		free_part(part);
		return true;
	}
	first = placement_at(part, time);
	part->placements.count -= (size_t)(first - part->placements.items);
	memmove(part->placements.items, first, part->placements.count * sizeof(*first));
	return false;
}

void kernel_symbols__forget(struct kernel_symbols *kernel, uint64_t time)
{
	ksymbols__forget(&kernel->ksymbols, time);
	table__sweep(&kernel->parts, forget_part, &time);
}

int kernel_symbols__resolve(struct kernel_symbols *kernel, uint64_t time,
			    const struct mapping *mapping, uint64_t address,
			    struct location *location)
{
	const struct ksymbol *ksymbol = ksymbols__find(&kernel->ksymbols, time, address);
	const struct placement *placement;
	struct symbol *symbol = NULL;
	struct part *part;
	bool conflict;
	int ret;

	location->transient = address >= kernel->ksymbols.low && address < kernel->ksymbols.high;
	if (ksymbol && ksymbol->data) {
		location__set(location, ksymbol->data, address, UNKNOWN_NONE);
		location->file = ksymbol->event.type == PERF_RECORD_KSYMBOL_TYPE_BPF
					 ? "[bpf]"
					 : "[kernel.generated]";
		location->build_id = NULL;
		return 0;
	}
	part = mapping ? table__match(&kernel->parts, mapping->image->hash, shows, mapping->image)
		       : NULL;
	if (!part) {
		location->unknown = kernel->core ? UNKNOWN_UNMAPPED : UNKNOWN_KERNEL_HIDDEN;
		return 0;
	}
	if (!*part->module)
		location->file = IMAGE_NAME_KERNEL;
	ret = ensure_loaded(kernel, part);
	if (ret || !part->symtab) {
		location->unknown = part->unusable;
		return ret;
	}
	placement = placement_at(part, time);
	if (address < placement->end && (!*part->module || address >= placement->start)) {
		address += part->start - placement->start;
		symbol = symtab__find(part->symtab, address, &conflict);
	}
	if (symbol && part->from_kallsyms && strcmp(kallsyms__module(symbol), part->module) != 0)
		symbol = NULL;
	location__set(location, symbol, address,
		      part->partial ? part->unusable : UNKNOWN_NO_SYMBOL);
	return symbol && kernel->config->observer.found
		       ? table__put(&part->hit, symbol->start, symbol)
		       : 0;
}

static void pack_part(const struct part *part, const struct lookup_observer *observer)
{
	struct lookup_answer answer = {sampled_id(part), .unknown = part->unusable};
	struct buffer names = {0};

	for (size_t i = 0; part->symtab && i < part->symtab->symbols.count; i++) {
		const struct symbol *symbol = &part->symtab->symbols.items[i];

		if (table__get(&part->hit, symbol->start) == symbol)
			buffer__printf(&names, "%" PRIx64 " %" PRIx64 " %s\n",
				       symbol->start - part->start, symbol->end - symbol->start,
				       symbol__raw_name(symbol));
	}
	if (names.size)
		answer.main = answer.question;
	if (part->symtab && !part->partial)
		answer.unknown = UNKNOWN_NO_SYMBOL;
	lookup_observer__tell(observer, &(struct lookup_result){.name = CACHE_NAME_SAMPLED,
								&answer.question,
								CACHE_SAMPLED,
								&names,
								.answer = &answer});
	buffer__release(&names);
}

void kernel_symbols__pack(const struct kernel_symbols *kernel)
{
	struct part *part;

	table__for_each(&kernel->parts, part)
		if (once__is_done(&part->loading))
			pack_part(part, &kernel->config->observer);
}
