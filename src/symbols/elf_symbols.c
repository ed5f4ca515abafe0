#include "symbols/elf_symbols.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"
#include "elf/dynamic_symbols.h"
#include "elf/function_starts.h"
#include "elf/go_module.h"
#include "elf/mini_debug.h"

#define SEGMENTS_SEARCHED 64
#define VERSION_HIDDEN 0x8000

struct reading {
	const struct elf_file *file;
	struct symtab *symtab;
	struct anchor *anchor;
	struct span *sections; /* where those with code lie; the others are empty */
	size_t section_count;
	bool complete;
	size_t source_at; /* the name of the last STT_FILE, which the local symbols after it are
			     from */
	struct symtab labels; /* symbols without a size; each ends with its section at most */
};

/*
 * The kernel packs a module's code in the order of the sections, leaving out what it frees after
 * init. It resizes or may drop a few others, and from the first of those nothing is certain.
 */
static int place_sections(struct reading *reading)
{
	const struct elf_file *file = reading->file;
	uint64_t packed = 0;
	GElf_Shdr header;

	if (elf_getshdrnum(file->elf, &reading->section_count))
		reading->section_count = 0;
	reading->sections = calloc(reading->section_count + 1, sizeof(*reading->sections));
	if (!reading->sections)
		return -ENOMEM;
	for (size_t i = 1; i < reading->section_count; i++) {
		uint64_t start;

		if (!gelf_getshdr(elf_getscn(file->elf, i), &header) ||
		    !(header.sh_flags & SHF_EXECINSTR) || !(header.sh_flags & SHF_ALLOC))
			continue;
		start = header.sh_addr;
		if (file->header.e_type == ET_REL) {
			const char *name = elf_file__section_name(file, &header);

			if (starts_with(name, ".init"))
				continue;
			if (starts_with(name, ".exit") || strstr(name, "plt") ||
			    strstr(name, "trampoline"))
				break;
			start = ROUND_UP(packed, MAX(header.sh_addralign, 1));
			packed = start + header.sh_size;
		}
		reading->sections[i] = (struct span){start, start + header.sh_size};
	}
	return 0;
}

/* Without section headers, the segment of code that holds it stands for the section. */
static struct span section_of(const struct reading *reading, const GElf_Sym *symbol)
{
	GElf_Shdr code;

	if (reading->section_count)
		return symbol->st_shndx < reading->section_count
			       ? reading->sections[symbol->st_shndx]
			       : (struct span){0};
	for (int next = 0; symbol->st_shndx && next < SEGMENTS_SEARCHED &&
			   elf_file__next_code(reading->file, &next, &code);)
		if (symbol->st_value - code.sh_addr < code.sh_size)
			return (struct span){code.sh_addr, code.sh_addr + code.sh_size};
	return (struct span){0};
}

static enum symbol_binding binding_of(const GElf_Sym *symbol)
{
	int binding = GELF_ST_BIND(symbol->st_info);

	return binding == STB_WEAK ? SYMBOL_WEAK
				   : (binding == STB_GLOBAL ? SYMBOL_GLOBAL : SYMBOL_LOCAL);
}

static int add_with_source(struct symtab *symtab, struct symbol symbol)
{
	int ret = symtab__add(symtab, symbol.start, symbol.end, symbol.name_at, symbol.binding);

	if (!ret && symbol.binding == SYMBOL_LOCAL)
		symtab->symbols.items[symtab->symbols.count - 1].source_at = symbol.source_at;
	return ret;
}

static int add_symbol(struct reading *reading, const GElf_Sym *symbol, size_t name_at,
		      bool obsolete)
{
	const char *name = reading->symtab->names.data + name_at;
	const GElf_Ehdr *file = &reading->file->header;
	int type = GELF_ST_TYPE(symbol->st_info);
	uint64_t start = symbol->st_value;
	struct symbol added = {.name_at = name_at,
			       .source_at = reading->source_at,
			       .binding = obsolete ? SYMBOL_OBSOLETE : binding_of(symbol)};
	struct span section;

	if (reading->anchor && !strcmp(name, reading->anchor->name))
		reading->anchor->address = start;
	if (!symbol->st_name ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE && type != STT_OBJECT))
		return 0;
	/* Arm's $x and $d, and the assembler's local labels, name no function. */
	if (type == STT_NOTYPE && (*name == '$' || starts_with(name, ".L")))
		return 0;
	section = section_of(reading, symbol);
	if (file->e_type == ET_REL)
		start += section.start;
	if (file->e_machine == EM_ARM && type == STT_FUNC)
		start &= ~1ULL; /* the mark of Thumb code */
	if (start < section.start || start >= section.end)
		return 0;
	added.start = start;
	added.end = start + MIN(symbol->st_size, section.end - start);
	if (symbol->st_size)
		return add_with_source(reading->symtab, added);
	/* Among dynamic symbols alone, what follows a label may be any function without a name. */
	added.end = reading->complete ? section.end : start + 1;
	return add_with_source(&reading->labels, added);
}

/* Returns how many bytes it appended to the table's names, besides a NUL. */
static size_t add_names(struct reading *reading, const GElf_Shdr *header)
{
	struct buffer *names = &reading->symtab->names;
	size_t size = elf_file__stored_size(reading->file, header);
	char *end = buffer__reserve(names, size + 1);

	/* A name that is cut short would be another's. */
	if (!end || !size || elf_file__read(reading->file, header, 0, end, size) != size)
		size = 0;
	names->size += size;
	buffer__zeros(names, 1);
	return size;
}

/* A symbol table has versions in its names, but dynamic symbols have them in a section apart. */
static Elf_Data *read_versions(const struct elf_file *file, const GElf_Shdr *symbols)
{
	return symbols->sh_type == SHT_DYNSYM ? elf_file__contents(elf_file__section_of_type(
							file, SHT_GNU_versym, &(GElf_Shdr){0}))
					      : NULL;
}

static bool is_obsolete(Elf_Data *versions, size_t index)
{
	GElf_Versym version;

	return gelf_getversym(versions, (int)index, &version) && version & VERSION_HIDDEN;
}

static int add_section(struct reading *reading, const GElf_Shdr *header, const GElf_Shdr *strings)
{
	size_t base = reading->symtab->names.size, names = add_names(reading, strings);
	size_t most = elf_file__stored_size(reading->file, header) / sizeof(Elf64_Sym);
	int ret = buffer__status(&reading->symtab->names)
			  ?: array__reserve(&reading->symtab->symbols, most);
	Elf_Data *versions = read_versions(reading->file, header);
	struct elf_table symbols;
	GElf_Sym symbol;

	elf_table__open(&symbols, reading->file, header);
	for (size_t i = 0; !ret && names && elf_table__symbol(&symbols, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			reading->source_at = symbol.st_name < names ? base + symbol.st_name : 0;
		else if (symbol.st_name < names && symbol.st_shndx < SHN_LORESERVE)
			ret = add_symbol(reading, &symbol, base + symbol.st_name,
					 is_obsolete(versions, i));
	}
	return ret;
}

/* A label outside any function runs to whatever starts next. One inside a function is dropped. */
static int add_labels(struct reading *reading, const struct elf_file *main)
{
	const size_t sized = reading->symtab->symbols.count, count = reading->labels.symbols.count;
	struct function_starts starts = {0};
	const struct symbol *labels;
	uint64_t covered = 0;
	int ret = symtab__sort(reading->symtab);

	if (ret || !count || (ret = symtab__sort(&reading->labels)))
		return ret;
	labels = reading->labels.symbols.items;
	if (reading->complete)
		starts = function_starts__find(main);
	for (size_t i = 0, next = 0, next_label = 0; !ret && i < count; i++) {
		const struct symbol *symbols = reading->symtab->symbols.items;
		uint64_t start = labels[i].start, end = labels[i].end;
		struct symbol label = labels[i];

		for (; next < sized && symbols[next].start <= start; next++)
			covered = MAX(covered, symbols[next].end);
		while (next_label < count && labels[next_label].start <= start)
			next_label++;
		if (start < covered)
			continue;
		if (next < sized)
			end = MIN(end, symbols[next].start);
		if (next_label < count)
			end = MIN(end, labels[next_label].start);
		label.end = MIN(end, function_starts__next(&starts, start));
		ret = add_with_source(reading->symtab, label);
	}
	return ret;
}

/* Adds the first section of @type in @file, if there is one. */
static int add_table(struct reading *reading, const struct elf_file *file, uint32_t type)
{
	GElf_Shdr header, strings;
	int ret;

	if (elf_file__section_of_type(file, type, &header)
		    ? !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &strings)
		    : type != SHT_DYNSYM || file->header.e_shnum ||
			      !elf_file__dynamic_symbols(file, &header, &strings))
		return 0;
	reading->file = file;
	ret = place_sections(reading) ?: add_section(reading, &header, &strings);
	free(reading->sections);
	return ret;
}

/* MiniDebugInfo has the functions that the dynamic symbols leave out. */
static int add_mini_debug(struct reading *reading, const struct elf_file *file)
{
	struct elf_file mini;
	int ret = mini_debug__open(&mini, file) ?: add_table(reading, &mini, SHT_SYMTAB);

	elf_file__close(&mini);
	return ret;
}

static int add_go_functions(struct symtab *symtab, const struct elf_file *file)
{
	struct go_table table = {0};
	size_t base = symtab->names.size;
	int ret = go_module__read(&table, file, false);
	/* All at once, since a corrupt table could give every function the same long name. */
	size_t size = table.names < table.units && table.units <= table.bytes.size
			      ? table.units - table.names
			      : 0;

	if (size) {
		buffer__append(&symtab->names, table.bytes.data + table.names, size);
		buffer__zeros(&symtab->names, 1);
	}
	for (uint64_t i = 0; !ret && size && i < table.count; i++) {
		struct go_function function = go_table__function(&table, i);
		size_t name_at =
			(uintptr_t)function.name - (uintptr_t)table.bytes.data - table.names;

		if (*function.name && name_at < size)
			ret = symtab__add(symtab, function.start, function.end, base + name_at,
					  SYMBOL_GLOBAL);
	}
	go_table__release(&table);
	return ret;
}

int elf_symbols__read(const struct build_files *files, struct symtab *symtab, struct anchor *anchor,
		      bool *complete)
{
	const struct elf_file *file = files->debug.elf ? &files->debug : &files->main;
	struct reading reading = {.symtab = symtab, .anchor = anchor};
	GElf_Shdr header;
	int ret;

	*complete = reading.complete = elf_file__section_of_type(file, SHT_SYMTAB, &header);
	ret = add_table(&reading, file, *complete ? SHT_SYMTAB : SHT_DYNSYM);
	if (!ret && !*complete)
		ret = add_mini_debug(&reading, &files->main)
			      ?: add_go_functions(symtab, &files->main);
	ret = ret ?: add_labels(&reading, &files->main);
	symtab__release(&reading.labels);
	return ret;
}
