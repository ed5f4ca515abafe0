/*
 * Names PLT stubs by the GOT slot that each one jumps through. Counting entries instead, as if the
 * relocations were in the same order, gives a neighbour's name with IBT, BTI or indirect functions.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/table.h"
#include "symbols/elf_symbols.h"

#define STUB_NAME_MAX 4096

struct stub {
	uint64_t start, end;
	uint64_t slot;
};

struct plt {
	const struct elf_file *file;
	struct symtab *symtab;
	size_t sorted; /* how many symbols came before the stubs */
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
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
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

static int compare_start(const void *address, const void *symbol)
{
	return COMPARE(*(const uint64_t *)address, ((const struct symbol *)symbol)->start);
}

/* The relocation of an indirect function has no symbol, only the address of its resolver. */
static const char *indirect_name(const struct plt *plt, uint64_t address)
{
	const struct symbol *all = plt->symtab->symbols.items, *found, *best;

	best = found = plt->sorted
			       ? bsearch(&address, all, plt->sorted, sizeof(*all), compare_start)
			       : NULL;
	if (!found)
		return NULL;
	/* The resolver's own name is local, and the function's is not. */
	for (size_t i = (size_t)MAX(found - all - 8, 0); i < plt->sorted && all + i < found + 8;
	     i++)
		if (all[i].start == address && best->binding != SYMBOL_GLOBAL &&
		    all[i].binding != SYMBOL_LOCAL)
			best = &all[i];
	return plt->symtab->names.data + best->name_at;
}

static const char *target_name(const struct plt *plt, const GElf_Shdr *section,
			       const GElf_Rela *relocation)
{
	Elf_Scn *symbols = elf_getscn(plt->file->elf, section->sh_link);
	uint64_t type = GELF_R_TYPE(relocation->r_info);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
		return indirect_name(plt, (uint64_t)relocation->r_addend);
	if (!gelf_getshdr(symbols, &header) ||
	    !elf_file__contents(elf_getscn(plt->file->elf, header.sh_link)) ||
	    !gelf_getsym(elf_file__contents(symbols), (int)GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(plt->file->elf, header.sh_link, symbol.st_name);
}

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
	return true;
}

static int name_stubs(struct plt *plt, Elf_Data *data, const GElf_Shdr *header)
{
	struct buffer *names = &plt->symtab->names;
	GElf_Rela relocation;
	int ret = 0;

	for (int i = 0; !ret && data && get_relocation(data, i, &relocation); i++) {
		const struct stub *stub = table__remove(&plt->by_slot, relocation.r_offset);
		const char *name = stub ? target_name(plt, header, &relocation) : NULL;
		char copy[STUB_NAME_MAX]; /* the name may lie in the buffer that is to grow */
		size_t length = name ? strnlen(name, sizeof(copy)) : 0;

		if (!length || length == sizeof(copy))
			continue;
		memcpy(copy, name, length + 1);
		ret = symtab__add(plt->symtab, stub->start, stub->end, names->size, SYMBOL_GLOBAL);
		buffer__append(names, copy, strcspn(copy, "@"));
		buffer__append(names, "@plt", sizeof("@plt"));
	}
	return ret;
}

int elf_symbols__read_plt(const struct elf_file *file, struct symtab *symtab)
{
	struct plt plt = {.file = file, .symtab = symtab, .sorted = symtab->symbols.count};
	int ret = find_stubs(&plt);
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; !ret && plt.by_slot.count && (at = elf_nextscn(file->elf, at));)
		if (gelf_getshdr(at, &header) && (header.sh_flags & SHF_ALLOC) &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
			ret = name_stubs(&plt, elf_file__contents(at), &header);
	free(plt.stubs.items);
	table__release(&plt.by_slot);
	return ret;
}
