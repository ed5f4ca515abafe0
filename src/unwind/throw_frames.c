/*
 * Such a function is known by its table, since no other saves the register in which results are
 * returned. It calls one function to rewrite the frame, and next an empty one for debuggers.
 */
#include "unwind/throw_frames.h"

#include <dwarf.h>
#include <string.h>

#include "base/macros.h"
#include "unwind/cfi_program.h"

#define FUNCTION_SIZE_MIN 192
#define FUNCTION_SIZE_MAX 2048
#define PROLOGUE_SIZE_MAX 96
#define RECORD_HEAD 16 /* its length, its CIE and its range of code */
#define FRAME_SIZE_MAX 8192
#define STACK_SIZE_USUAL (8U << 20)
#define EMPTY_FUNCTION_MAX 16

static bool may_save(struct byte_reader instructions, uint8_t number)
{
	return memchr(instructions.at, DW_CFA_offset | number,
		      (size_t)(instructions.end - instructions.at));
}

static bool saves_result_register(const struct cfi *cfi, const struct cfi_entry *entry)
{
	struct byte_reader in =
		byte_reader__at(cfi->section.data, cfi->section.size, entry->offset);
	uint64_t size = byte_reader__unsigned(&in, 4);
	struct unwind_rules rules = {0};

	/* Running every function's table would take too long. Results take two registers. */
	byte_reader__take(&in, RECORD_HEAD - 4);
	in = byte_reader__take(&in, size + 4 - RECORD_HEAD);
	if (in.failed || !may_save(in, 0) || !(may_save(in, 1) || may_save(in, 2)))
		return false;
	cfi_program__find(cfi, cfi->base + entry->start + PROLOGUE_SIZE_MAX, &rules);
	return rules.count && !rules.registers[0].target && rules.registers[0].kind == RULE_SAVED;
}

/* If a direct call ends at @end in @code, which is at @start: the function that it calls. */
static const struct cfi_entry *callee_before(const struct cfi *cfi, unsigned int machine,
					     const uint8_t *code, uint64_t start, size_t end)
{
	const struct cfi_entry *callee;
	uint64_t target;
	int32_t word;

	memcpy(&word, code + end - 4, 4);
	if (machine == EM_AARCH64 && end % 4 == 0 && (uint32_t)word >> 26 == 0x25)
		target = start + end - 4 + (uint64_t)((int32_t)((uint32_t)word << 6) >> 4);
	else if (machine != EM_AARCH64 && code[end - 5] == 0xe8)
		target = start + end + (uint64_t)word;
	else
		return NULL;
	callee = cfi__entry_at(cfi, target);
	return callee && cfi->base + callee->start == target ? callee : NULL;
}

static bool read_code(const struct elf_file *file, uint64_t address, void *into, size_t size)
{
	GElf_Shdr segment;

	for (int next = 0; elf_file__next_extent(file, PT_LOAD, PF_X, &next, &segment);)
		if (address - segment.sh_addr < segment.sh_size)
			return elf_file__read(file, &segment, address - segment.sh_addr, into,
					      size) == size;
	return false;
}

static bool is_empty(const struct elf_file *file, const struct cfi *cfi,
		     const struct cfi_entry *entry)
{
	/* The bytes of nop, ret, endbr and a frame pointer's upkeep; of arm64's hints and ret. */
	const char *idle = file->header.e_machine == EM_AARCH64
				   ? "\x1f\x20\x03\xd5\x5f\x24\x3f\xbf\x23\xc0\xd6"
				   : "\x90\xc3\xf3\x0f\x1e\xfa\xfb\x55\x48\x89\xe5\x5d";
	char code[EMPTY_FUNCTION_MAX + 1] = "";

	return entry->size <= EMPTY_FUNCTION_MAX &&
	       read_code(file, cfi->base + entry->start, code, entry->size) &&
	       strspn(code, idle) == entry->size;
}

static int add_function(const struct elf_file *file, const struct cfi *cfi,
			const struct cfi_entry *entry, struct frame_ranges *ranges)
{
	uint64_t start = cfi->base + entry->start, rewritten = 0;
	unsigned int machine = file->header.e_machine;
	uint8_t code[FUNCTION_SIZE_MAX];

	if (!read_code(file, start, code, entry->size))
		return 0;
	for (size_t end = PROLOGUE_SIZE_MAX; end <= entry->size; end++) {
		const struct cfi_entry *callee = callee_before(cfi, machine, code, start, end);

		if (callee && rewritten && is_empty(file, cfi, callee)) {
			struct frame_range calls = {rewritten - 1, start + end, LAYOUT_THROW,
						    false};
			/*
			 * Its last instructions write into the catching function's callee too. On
			 * arm64 it shares them with a return, so they may lie anywhere.
			 */
			struct frame_range rest = {machine == EM_AARCH64 ? start : start + end,
						   start + entry->size, LAYOUT_UNKNOWN, true};

			return frame_ranges__add(ranges, calls) ?: frame_ranges__add(ranges, rest);
		}
		if (callee)
			rewritten = start + end;
	}
	return 0;
}

int throw_frames__find(const struct elf_file *file, const struct cfi *cfi,
		       struct frame_ranges *ranges)
{
	int ret = 0;

	for (size_t i = 0; i < cfi->entries.count && !ret; i++) {
		const struct cfi_entry *entry = &cfi->entries.items[i];

		if (entry->size >= FUNCTION_SIZE_MIN && entry->size <= FUNCTION_SIZE_MAX &&
		    saves_result_register(cfi, entry))
			ret = add_function(file, cfi, entry, ranges);
	}
	return ret;
}

/* The frame holds the context from which unwinding began: its CFA, and then its return address. */
bool throw_frames__mend(const struct machine *machine, const struct unwind_rules *rules,
			uint64_t sp, struct thread_state *caller, uint64_t *ip)
{
	uint64_t cfa = caller->registers[machine->stack_pointer], word, below = 0;

	for (size_t i = 0; i < rules->count; i++)
		caller->known &= ~(1ULL << rules->registers[i].target);
	for (uint64_t at = sp;
	     at < cfa && cfa - sp <= FRAME_SIZE_MAX && thread_state__load(caller, at, &word);
	     at += machine->word_size, below = word) {
		/* The context's pointers to saved registers can equal the CFA as well. */
		if (below == cfa && word && word - sp > STACK_SIZE_USUAL) {
			*ip = word;
			return true;
		}
	}
	return false;
}
