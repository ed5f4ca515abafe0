#include "symbols/trampolines.h"

#include <string.h>

#include "base/macros.h"

/* A C library is far smaller, and a larger file would take long to search. */
#define SEARCHED_MAX (16U << 20)
#define PIECE_SIZE 32768
#define CODE(bytes) bytes, sizeof(bytes) - 1

static const struct trampoline {
	unsigned int machine;
	const char *name;
	const char *code;
	size_t size;
} trampolines[] = {
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	{EM_X86_64, "__restore_rt", CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05")},
	/* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi; je */
	{EM_X86_64, "__start_context", CODE("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff\x74")},
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	{EM_AARCH64, "__restore_rt", CODE("\x68\x11\x80\xd2\x01\0\0\xd4")},
};

struct symbol *trampolines__after(const struct symtab *symtab, uint64_t address)
{
	static const char *const names[] = {"__restore_rt",	  "__restore",
					    "__kernel_sigreturn", "__kernel_rt_sigreturn",
					    "__start_context",	  "__startcontext"};
	struct symbol *symbol = symtab__find(symtab, address + 1, &(bool){false});

	for (size_t i = 0; symbol && i < ARRAY_SIZE(names); i++)
		if (!strcmp(symbol->raw_name, names[i]))
			return symbol;
	return NULL;
}

static int add(struct symtab *symtab, const struct trampoline *kind, const char *piece,
	       const char *found, uint64_t address)
{
	static const char endbr64[] = {'\xf3', '\x0f', '\x1e', '\xfa'};
	uint64_t start = address + (uint64_t)(found - piece), end = start + kind->size;
	size_t name_at = symtab->names.size;

	if (found >= piece + sizeof(endbr64) &&
	    !memcmp(found - sizeof(endbr64), endbr64, sizeof(endbr64)))
		start -= sizeof(endbr64);
	buffer__append(&symtab->names, kind->name, strlen(kind->name) + 1);
	return symtab__add(symtab, start, end, name_at, SYMBOL_GLOBAL);
}

static int search(const struct elf_file *file, const GElf_Shdr *code, struct symtab *symtab)
{
	const size_t overlap = 32;
	char piece[PIECE_SIZE];
	size_t size;
	int ret = 0;

	for (uint64_t at = 0; !ret && (size = elf_file__read(file, code, at, piece, PIECE_SIZE));
	     at += PIECE_SIZE - overlap) {
		for (size_t i = 0; !ret && i < ARRAY_SIZE(trampolines); i++) {
			const struct trampoline *kind = &trampolines[i];
			const char *found = kind->machine == file->header.e_machine
						    ? memmem(piece, size, kind->code, kind->size)
						    : NULL;

			if (found)
				ret = add(symtab, kind, piece, found, code->sh_addr + at);
		}
	}
	return ret;
}

/* A file that uses versioned symbols and defines none is a client of glibc, and no part of it. */
static bool may_hold_libc(const struct elf_file *file)
{
	return !elf_file__section_of_type(file, SHT_GNU_verneed, &(GElf_Shdr){0}) ||
	       elf_file__section_of_type(file, SHT_GNU_verdef, &(GElf_Shdr){0});
}

int trampolines__read(const struct elf_file *file, struct symtab *symtab)
{
	uint64_t left = may_hold_libc(file) ? SEARCHED_MAX : 0;
	GElf_Shdr code;
	int ret = 0;

	for (int next = 0; !ret && elf_file__next_code(file, &next, &code) && code.sh_size <= left;
	     left -= code.sh_size)
		ret = search(file, &code, symtab);
	return ret;
}
