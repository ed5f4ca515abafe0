/*
 * Four signs cover the libraries in use, and stripping removes none of them:
 *
 *     greenlet, gevent               an exported function, in functions[]
 *     Boost.Context, PHP's fibers    the code at the first return address, in exits[]
 *     Ruby's fibers                  a null return address, or on arm64 the function's own
 *     makecontext()                  a return address that no call precedes; unwind_table.c sees
 * that
 */
#include "unwind/coroutines.h"

#include <string.h>

#include "base/macros.h"

/* These libraries are small, and reading every binary's names would slow the first sample. */
#define NAMES_SIZE_MAX (64U << 10)

/* Each is the beginning of a symbol. The plain names are greenlet 1's, which exports neither. */
static const char *const functions[] = {
	"_ZN8greenlet12UserGreenlet15inner_bootstrap",
	"g_initialstub",
	/* These run between two greenlets, and write one's frames over the other's. */
	"_ZN8greenlet8Greenlet13g_switchstack",
	"slp_switch",
};

/* Each begins before the return address, with a jump where a real one would have a call. */
static const struct {
	uint8_t before, size;
	const char *bytes;
} exits[] = {
	/* jmp *%rbx; xor %rdi,%rdi; call _exit. The second has endbr64 as well. */
	{2, 6, "\xff\xe3\x48\x31\xff\xe8"},
	{2, 10, "\xff\xe3\xf3\x0f\x1e\xfa\x48\x31\xff\xe8"},
	/* ret; mov x0, #0 */
	{4, 8, "\xc0\x03\x5f\xd6\x00\x00\x80\xd2"},
};

static int add_named(const struct elf_file *file, const GElf_Shdr *section,
		     const struct buffer *names, size_t known, struct frame_ranges *ranges)
{
	const char *name = functions[known];
	size_t length = strlen(name);
	struct elf_table table;
	GElf_Sym symbol;
	int ret = 0;

	if (names->size < length || !memmem(names->data, names->size, name, length))
		return 0;
	elf_table__open(&table, file, section);
	for (size_t i = 0; !ret && elf_table__symbol(&table, i, &symbol); i++)
		if (symbol.st_name <= names->size - length &&
		    !memcmp(names->data + symbol.st_name, name, length))
			ret = frame_ranges__add(
				ranges, (struct frame_range){symbol.st_value,
							     symbol.st_value + symbol.st_size,
							     LAYOUT_ROOT, false});
	return ret;
}

static int search_symbols(const struct elf_file *file, uint32_t type, struct frame_ranges *ranges)
{
	struct buffer names = {0};
	GElf_Shdr symbols, strings;
	int ret;

	if (!elf_file__section_of_type(file, type, &symbols) ||
	    !gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &strings) ||
	    strings.sh_size > NAMES_SIZE_MAX)
		return 0;
	ret = elf_file__copy(file, &strings, &names);
	for (size_t i = 0; i < ARRAY_SIZE(functions) && !ret; i++)
		ret = add_named(file, &symbols, &names, i, ranges);
	buffer__release(&names);
	return ret;
}

int coroutines__find_functions(const struct elf_file *file, struct frame_ranges *ranges)
{
	return search_symbols(file, SHT_DYNSYM, ranges) ?: search_symbols(file, SHT_SYMTAB, ranges);
}

bool coroutines__is_exit(const struct machine_code *code, size_t offset)
{
	for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
		struct byte_reader in =
			byte_reader__at(code->bytes, code->size, offset - exits[i].before);

		in = byte_reader__take(&in, exits[i].size);
		if (!in.failed && !memcmp(in.at, exits[i].bytes, exits[i].size))
			return true;
	}
	return false;
}

bool coroutines__is_first_frame(const struct machine *machine, const struct unwind_rules *rules,
				uint64_t address, const struct thread_state *caller, uint64_t ip)
{
	/* A wrong table finds a zero too, but it claims an empty frame or an unaligned stack. */
	if (rules->layout != LAYOUT_RULES || rules->inferred || rules->signal ||
	    rules->cfa.offset <= (int32_t)machine->word_size ||
	    caller->registers[machine->stack_pointer] % 16)
		return false;
	/* A function that is entered by a return has its own address in the link register. */
	return !ip || (machine->link_register && !caller->registers[machine->frame_pointer] &&
		       ip == address - rules->into_function);
}
