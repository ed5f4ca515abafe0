#include "symbols/binary_symbols.h"

#include <stdlib.h>

#include "base/macros.h"
#include "elf/cfi.h"
#include "symbols/elf_symbols.h"
#include "symbols/trampolines.h"

struct symbols_part {
	struct symtab symtab;
	struct span plt;
	bool complete; /* more than dynamic symbols */
};

static int index_part(struct symbols_part *part, size_t *bytes)
{
	struct symtab *symtab = &part->symtab;
	int ret = symtab__index(symtab, OVERLAP_NESTS);

	*bytes = sizeof(*part) + symtab->symbols.count * sizeof(struct symbol) +
		 symtab->names.size +
		 symtab->ranges * (sizeof(*symtab->starts) + sizeof(*symtab->owners));
	return ret;
}

static int load_symbols(const struct binary *binary, const struct build_files *files, void **data,
			size_t *bytes)
{
	struct symbols_part *part = *data = calloc(1, sizeof(*part));

	if (!part)
		return -ENOMEM;
	part->plt = elf_symbols__plt_span(&files->main);
	return elf_symbols__read(files, &part->symtab, NULL, &part->complete)
		       ?: index_part(part, bytes);
}

static int load_stubs(const struct binary *binary, const struct build_files *files, void **data,
		      size_t *bytes)
{
	const struct symbols_part *functions = binary->parts[PART_SYMBOLS].data;
	struct symbols_part *part = *data = calloc(1, sizeof(*part));

	if (!part)
		return -ENOMEM;
	return elf_symbols__read_plt(&files->main, &functions->symtab, &part->symtab)
		       ?: index_part(part, bytes);
}

static int load_trampolines(const struct binary *binary, const struct build_files *files,
			    void **data, size_t *bytes)
{
	struct symbols_part *part = *data = calloc(1, sizeof(*part));

	if (!part)
		return -ENOMEM;
	return trampolines__read(&files->main, &part->symtab) ?: index_part(part, bytes);
}

static void free_part(void *data)
{
	symtab__release(&((struct symbols_part *)data)->symtab);
	free(data);
}

static const struct part_loader symbols_loader = {PART_SYMBOLS, .load = load_symbols, free_part};
static const struct part_loader stubs_loader = {PART_STUBS, &symbols_loader, load_stubs, free_part,
						.reads_only_main = true};
static const struct part_loader trampolines_loader = {PART_TRAMPOLINES, NULL, load_trampolines,
						      free_part, .reads_only_main = true};

static int load_bounds(const struct binary *binary, const struct build_files *files, void **data,
		       size_t *bytes)
{
	struct cfi *cfi = *data = calloc(1, sizeof(*cfi));
	int ret = cfi ? cfi__read_bounds(cfi, &files->main) : -ENOMEM;

	if (ret)
		return ret;
	*bytes = sizeof(*cfi) + cfi__bytes(cfi);
	return 0;
}

static void free_bounds(void *data)
{
	cfi__release(data);
	free(data);
}

static const struct part_loader bounds_loader = {PART_BOUNDS, NULL, load_bounds, free_bounds,
						 .reads_only_main = true};

/* Code without a symbol still has a record in .eh_frame for each function. */
static int find_bounds(struct binary_store *store, uint32_t pid, uint64_t time,
		       const struct mapping *mapping, uint64_t address, struct location *location)
{
	struct binary_address at;
	int ret = binary_store__locate(store, &bounds_loader, pid, time, mapping, address, &at);
	const struct cfi *cfi = at.part;
	const struct cfi_entry *function = cfi ? cfi__entry_at(cfi, at.address) : NULL;

	location->transient |= at.transient;
	if (function) {
		location->start = cfi->base + function->start;
		location->offset = at.address - location->start;
	}
	return ret;
}

static struct symbol *find_function(const struct symbols_part *part, uint64_t address)
{
	return symtab__find(&part->symtab, address, &(bool){false})
		       ?: trampolines__after(&part->symtab, address);
}

int binary_symbols__preload(struct binary *binary, const struct lookup_config *config)
{
	return binary__load(binary, &symbols_loader, config, NULL);
}

int binary_symbols__resolve(struct binary_store *store, uint32_t pid, uint64_t time,
			    const struct mapping *mapping, uint64_t address,
			    struct location *location)
{
	struct binary_address at, stub;
	int ret = binary_store__locate(store, &symbols_loader, pid, time, mapping, address, &at);
	const struct symbols_part *part = at.part;
	struct symbol *symbol = NULL;
	bool conflict;

	location->transient = at.transient;
	location->unknown = at.unknown;
	if (!part)
		return ret;
	location->address = at.address;
	if (at.address >= part->plt.start && at.address < part->plt.end) {
		ret = binary_store__locate(store, &stubs_loader, pid, time, mapping, address,
					   &stub);
		location->transient |= stub.transient;
		if (stub.part)
			symbol = symtab__find(&((const struct symbols_part *)stub.part)->symtab,
					      at.address, &conflict);
	}
	if (!symbol) {
		symbol = find_function(part, at.address);
		if (!symbol && !part->complete && !ret) {
			ret = binary_store__locate(store, &trampolines_loader, pid, time, mapping,
						   address, &stub);
			location->transient |= stub.transient;
			symbol = stub.part ? find_function(stub.part, at.address) : NULL;
		}
		location->start = symbol ? symbol->start : 0;
	}
	location__set(location, symbol, MAX(at.address, location->start),
		      part->complete ? UNKNOWN_NO_SYMBOL : UNKNOWN_STRIPPED);
	return ret || symbol ? ret : find_bounds(store, pid, time, mapping, address, location);
}
