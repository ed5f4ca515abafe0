/* Any bytes as call frame information, as Go's table and as code, and then as the stack too. */
#include <elf.h>
#include <stdlib.h>

#include "base/macros.h"
#include "unwind/cfi_program.h"
#include "unwind/go_frames.h"
#include "unwind/infer.h"
#include "unwind/thread_state.h"

#define PLACES_TRIED 8

static void check(const struct unwind_rules *rules)
{
	if (rules->count > DWARF_REGISTERS || rules->return_register >= DWARF_REGISTERS)
		abort();
	for (size_t i = 0; i < rules->count; i++)
		if (rules->registers[i].target >= DWARF_REGISTERS)
			abort();
}

static void as_cfi(const uint8_t *data, size_t size, enum cfi_format format)
{
	struct cfi cfi = {format, 8, .address = 0x10000};

	buffer__append(&cfi.section, data, size);
	cfi__index(&cfi);
	for (size_t i = 0; i < MIN(cfi.entries.count, PLACES_TRIED); i++) {
		const struct cfi_entry *entry = &cfi.entries.items[i];
		struct unwind_rules rules = {0};

		cfi_program__find(&cfi, (uint64_t)entry->start + entry->size - 1, &rules);
		check(&rules);
		if (rules.cfa.kind == RULE_EXPRESSION &&
		    (size_t)rules.cfa.offset + rules.cfa.size > size)
			abort();
	}
	cfi__release(&cfi);
}

static void as_go_table(const uint8_t *data, size_t size)
{
	struct go_table table = {0};

	buffer__append(&table.bytes, data, size);
	for (uint64_t i = 0; i < PLACES_TRIED && go_table__open(&table, 0x1000); i++) {
		struct unwind_rules rules = {0};

		go_frames__find(&table, i % 2 ? EM_X86_64 : EM_AARCH64, table.start + i * i, i % 3,
				&rules);
		check(&rules);
	}
	go_table__release(&table);
}

static void as_code(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < PLACES_TRIED; i++) {
		struct machine_code code = {data, size, i % 4 == 3};
		struct unwind_rules rules = {0};

		infer__x86_64(&code, size * i / (PLACES_TRIED - 1), i % 2, &rules);
		check(&rules);
		rules = (struct unwind_rules){0};
		infer__arm64(&code, size * i / (PLACES_TRIED - 1), i % 3, &rules);
		check(&rules);
		unwind_rules__begin(&rules, ARM64_LR, ARM64_SP, 0);
		infer__correct_arm64(&code, &rules);
		check(&rules);
	}
}

static void as_expression(const uint8_t *data, size_t size)
{
	const struct stack_copy stack = {
		&(struct stack_region){0, (uint32_t)size, (const char *)data}, 1,
		.shortfall = CHAIN_COPY_TOO_SHORT};
	struct thread_state state = {
		.known = UINT64_MAX, .word_size = size % 2 ? 4 : 8, .stack = &stack};

	thread_state__evaluate(&state, byte_reader__at(data, MIN(size, UINT8_MAX), 0),
			       &(uint64_t){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	as_cfi(data, size, CFI_EH_FRAME);
	as_cfi(data, size, CFI_DEBUG_FRAME);
	as_go_table(data, size);
	as_code(data, size);
	as_expression(data, size);
	return 0;
}
