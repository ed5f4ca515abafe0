/*
 * Names PLT stubs by the GOT slot that each one jumps through. Counting entries instead, as if the
 * relocations were in the same order, gives a neighbour's name with IBT, BTI or indirect functions.
 */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/table.h"
#include "symbols/elf_symbols.h"

#define STUB_NAME_MAX 2048
#define DYNAMIC_ENTRIES_MAX 65536
#define RELOCATION_TABLES_MAX 32

static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

struct stub {
	uint64_t start, end;
	uint64_t slot;
};

struct plt {
	const struct elf_file *file;
	struct symtab *symtab;
	const struct symtab *functions;
	uint64_t got; /* what %ebx holds in i386 code */
	ARRAY(struct stub) stubs;
	struct table by_slot;
};

static uint32_t word_at(const uint8_t *bytes)
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* [endbr] [bnd] jmp *slot, where mold puts a mov of the entry's number before the jump. */
static uint64_t x86_slot(const struct plt *plt, const uint8_t *code, size_t size, uint64_t address)
{
	size_t at = !memcmp(code, "\xf3\x0f\x1e", 3) ? 4 : 0;
	int32_t operand;

	if (!memcmp(code + at, "\x41\xbb", 2))
		at += 6;
	if (at < size && code[at] == 0xf2)
		at++;
	if (at + 6 > size || code[at] != 0xff)
		return 0;
	operand = (int32_t)word_at(code + at + 2);
	if (plt->file->header.e_machine == EM_X86_64)
		return code[at + 1] == 0x25 ? address + at + 6 + (uint64_t)operand : 0;
	if (code[at + 1] == 0xa3)
		return (uint32_t)(plt->got + (uint64_t)operand);
	return code[at + 1] == 0x25 ? (uint32_t)operand : 0;
}

static int find_x86_stubs(struct plt *plt, const uint8_t *code, size_t size, uint64_t base)
{
	const size_t shortest = 8, longest = 16;
	size_t step = longest;
	int ret = 0;

	/* Without lazy binding or IBT, a stub is a jump and a nop. */
	if (size >= shortest && code[0] == 0xff && !memcmp(code + 6, "\x66\x90", 2))
		step = shortest;
	for (size_t at = 0; !ret && at + step <= size; at += step) {
		struct stub stub = {base + at, base + at + step,
				    x86_slot(plt, code + at, step, base + at)};

		if (stub.slot)
			ret = array__push(&plt->stubs, stub);
	}
	return ret;
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add; [autia1716]; br x17 */
static int find_arm64_stubs(struct plt *plt, const uint8_t *code, size_t size, uint64_t base)
{
	const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
	struct stub stub = {0};
	int ret = 0;

	for (size_t at = 0; !ret && at + 4 <= size; at += 4) {
		uint32_t first = word_at(code + at);
		uint32_t second = at + 8 <= size ? word_at(code + at + 4) : 0;

		if ((first & 0x9f00001f) == 0x90000010 && (second & 0xffc003ff) == 0xf9400211) {
			uint64_t pages = (first >> 5 & 0x7ffff) << 2 | (first >> 29 & 3);

			pages = (pages ^ 0x100000) - 0x100000; /* 21 bits, signed */
			stub.start = base + at - (at && word_at(code + at - 4) == bti_c ? 4 : 0);
			stub.slot = ((base + at) & ~0xfffULL) + (pages << 12) +
				    (second >> 10 & 0xfff) * 8ULL;
		} else if (first == br_x17 && stub.slot) {
			stub.end = base + at + 4;
			ret = array__push(&plt->stubs, stub);
			stub.slot = 0;
		}
	}
	return ret;
}

static int find_stubs(struct plt *plt)
{
	int machine = plt->file->header.e_machine, ret = 0;
	GElf_Shdr header;

	if (elf_file__section(plt->file, ".got.plt", &header) ||
	    elf_file__section(plt->file, ".got", &header))
		plt->got = header.sh_addr;
	for (size_t i = 0; !ret && i < ARRAY_SIZE(sections); i++) {
		Elf_Data *code =
			elf_file__contents(elf_file__section(plt->file, sections[i], &header));

		if (code && (machine == EM_X86_64 || machine == EM_386))
			ret = find_x86_stubs(plt, code->d_buf, code->d_size, header.sh_addr);
		else if (code && machine == EM_AARCH64)
			ret = find_arm64_stubs(plt, code->d_buf, code->d_size, header.sh_addr);
	}
	for (size_t i = 0; !ret && i < plt->stubs.count; i++)
		ret = table__put(&plt->by_slot, plt->stubs.items[i].slot, &plt->stubs.items[i]);
	return ret;
}

/* The relocation of an indirect function has no symbol, only the address of its resolver. */
static const char *indirect_name(const struct plt *plt, uint64_t address)
{
	bool conflict;
	const struct symbol *symbol = symtab__find(plt->functions, address, &conflict);

	return symbol && symbol->start == address ? symbol->raw_name : NULL;
}

/* Leaves @name empty if there is none, or it does not fit. */
static void find_target(const struct plt *plt, struct elf_table *symbols,
			const GElf_Rela *relocation, char name[static STUB_NAME_MAX])
{
	uint64_t type = GELF_R_TYPE(relocation->r_info);
	size_t size = 0;
	GElf_Shdr names;
	GElf_Sym symbol;

	if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
		const char *found = indirect_name(plt, (uint64_t)relocation->r_addend) ?: "";

		size = MIN(strnlen(found, STUB_NAME_MAX) + 1, STUB_NAME_MAX);
		memcpy(name, found, size);
	} else if (elf_table__symbol(symbols, GELF_R_SYM(relocation->r_info), &symbol) &&
		   gelf_getshdr(elf_getscn(plt->file->elf, symbols->section.sh_link), &names)) {
		size = elf_file__read(plt->file, &names, symbol.st_name, name, STUB_NAME_MAX);
	}
	if (!size || !memchr(name, '\0', size))
		*name = '\0';
}

/* Relative relocations fill no stub's slot. They come first, and can be hundreds of thousands. */
static size_t count_relative(const struct plt *plt, const GElf_Shdr *relocations)
{
	GElf_Shdr header;
	Elf_Data *data =
		elf_file__contents(elf_file__section_of_type(plt->file, SHT_DYNAMIC, &header));
	bool described = false;
	size_t count = 0;
	GElf_Dyn entry;

	for (int i = 0; i < DYNAMIC_ENTRIES_MAX && gelf_getdyn(data, i, &entry); i++) {
		if (entry.d_tag == DT_RELA || entry.d_tag == DT_REL)
			described = entry.d_un.d_ptr == relocations->sh_addr;
		else if (entry.d_tag == DT_RELACOUNT || entry.d_tag == DT_RELCOUNT)
			count = entry.d_un.d_val;
	}
	return described ? count : 0;
}

static int name_stubs(struct plt *plt, const GElf_Shdr *section)
{
	struct buffer *names = &plt->symtab->names;
	struct elf_table relocations, symbols;
	GElf_Rela relocation;
	GElf_Shdr linked;
	int ret = 0;

	if (!gelf_getshdr(elf_getscn(plt->file->elf, section->sh_link), &linked))
		return 0;
	elf_table__open(&relocations, plt->file, section);
	elf_table__open(&symbols, plt->file, &linked);
	for (size_t i = count_relative(plt, section);
	     !ret && elf_table__relocation(&relocations, i, &relocation); i++) {
		const struct stub *stub = table__remove(&plt->by_slot, relocation.r_offset);
		char name[STUB_NAME_MAX];

		if (!stub)
			continue;
		find_target(plt, &symbols, &relocation, name);
		if (!*name)
			continue;
		ret = symtab__add(plt->symtab, stub->start, stub->end, names->size, SYMBOL_GLOBAL);
		buffer__append(names, name, strcspn(name, "@"));
		buffer__append(names, "@plt", sizeof("@plt"));
	}
	return ret;
}

struct span elf_symbols__plt_span(const struct elf_file *file)
{
	struct span span = {UINT64_MAX, 0};
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (!elf_file__section(file, sections[i], &header))
			continue;
		span.start = MIN(span.start, header.sh_addr);
		span.end = MAX(span.end, header.sh_addr + header.sh_size);
	}
	return span;
}

int elf_symbols__read_plt(const struct elf_file *file, const struct symtab *functions,
			  struct symtab *stubs)
{
	struct plt plt = {.file = file, .functions = functions, .symtab = stubs};
	int ret = find_stubs(&plt), tables = 0;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; !ret && plt.by_slot.count && (at = elf_nextscn(file->elf, at));)
		if (gelf_getshdr(at, &header) && (header.sh_flags & SHF_ALLOC) &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    tables++ < RELOCATION_TABLES_MAX)
			ret = name_stubs(&plt, &header);
	free(plt.stubs.items);
	table__release(&plt.by_slot);
	return ret;
}
