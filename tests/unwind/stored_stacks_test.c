/* Stacks that were stored on each kind of machine, unwound on this one. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <zlib.h>

#include "base/macros.h"
#include "model/model.h"
#include "support/unit.h"
#include "unwind/stored_stack.h"
#include "unwind/unwinder.h"

#define FIXTURES "tests/fixtures/stacks/"
#define PID 1

static int find_table(void *table, const struct mapping *mapping, uint64_t address,
		      struct mapped_table *found)
{
	found->table = table;
	return 0;
}

/* The program is linked at a fixed address. */
static struct unwind_table *load(const char *name, struct model *model, struct stack_region *text)
{
	static char bytes[1 << 12];
	struct event event = {EVENT_MAP, 0, PID, PID, .map = {.prot = PROT_EXEC}};
	struct unwind_table *table;
	struct elf_file file;
	GElf_Phdr code;
	char path[64];

	snprintf(path, sizeof(path), FIXTURES "%s.program", name);
	assert_int_equal(elf_file__open(&file, open(path, O_RDONLY)), 0);
	assert_true(elf_file__next_segment(&file, PT_LOAD, PF_X, &(int){0}, &code));
	assert_true(code.p_filesz <= sizeof(bytes) &&
		    elf_file__read_at(&file, code.p_offset, bytes, code.p_filesz));
	*text = (struct stack_region){code.p_vaddr, (uint32_t)code.p_filesz, bytes};
	event.map.start = code.p_vaddr;
	event.map.end = code.p_vaddr + code.p_memsz;
	event.map.image = image__new(&(struct image_info){.name = path});
	assert_int_equal(model__apply(model, &event), 0);
	image__put(event.map.image);
	table = unwind_table__new(&file, &(struct elf_file){0});
	elf_file__close(&file);
	return table;
}

/* What the hook copies of arm64's code. */
static struct stack_region sampled_code(struct stack_region text, const struct stored_stack *stored)
{
	uint64_t at = stored->regs[32] - text.address;

	if (at >= text.size)
		return (struct stack_region){0};
	return (struct stack_region){stored->regs[32], (uint32_t)MIN(text.size - at, 128),
				     text.bytes + at};
}

/* Each stack is tried whole, and with its outer half missing. */
static void every_chain_is_whole_and_true_or_else_marked(void **state)
{
	static char bytes[1 << 16];
	const char *name = *state;
	struct stack_region text;
	struct model *model = model__new(MODEL_PRESENT);
	struct unwind_table *table = load(name, model, &text);
	struct unwinder *unwinder = unwinder__new(*name == 'x' ? "x86_64" : "aarch64");
	size_t count = 0, whole = 0, cut = 0;
	struct stored_stack stored;
	char path[64];
	gzFile file;

	snprintf(path, sizeof(path), FIXTURES "%s.stacks.gz", name);
	file = gzopen(path, "r");
	for (; gzread(file, &stored, sizeof(stored)) == sizeof(stored); count++) {
		assert_int_equal(gzread(file, bytes, (unsigned int)stored.size), stored.size);
		for (unsigned int part = 1; part <= 2; part++) {
			struct stack_region region = {stored.address, (uint32_t)stored.size / part,
						      bytes};
			struct unwind_request request = {
				&(struct raw_sample){.regs_abi = PERF_SAMPLE_REGS_ABI_64,
						     .regs_mask = stored.regs_mask,
						     .regs = stored.regs},
				&(struct stack_copy){&region, 1, CHAIN_COPY_TOO_SHORT,
						     sampled_code(text, &stored),
						     .initial_sp = stored.initial_sp},
				model__maps(model, PID, MODEL_NOW),
				16,
				.find_table = find_table,
				.context = table};
			uint64_t chain[16];
			enum chain_end end;
			int depth = unwinder__walk(unwinder, &request, chain, &end);

			assert_int_equal(end == CHAIN_WHOLE, depth - 1 == (int)stored.depth);
			whole += end == CHAIN_WHOLE && part == 1;
			for (int i = 1; i < depth; i++)
				assert_in_range(chain[i], stored.callers[i - 1] - 1,
						stored.callers[i - 1] + 1);
			cut += end == CHAIN_COPY_TOO_SHORT;
		}
	}
	/* On x86-64, nothing shows what the restorer's second instruction is part of. */
	assert_true(count > 100 && whole >= count - 1 && cut > count / 2);
	gzclose(file);
	unwinder__free(unwinder);
	unwind_table__free(table);
	model__free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(every_chain_is_whole_and_true_or_else_marked, "x86_64"),
		cmocka_unit_test_prestate(every_chain_is_whole_and_true_or_else_marked, "aarch64"),
		cmocka_unit_test_prestate(every_chain_is_whole_and_true_or_else_marked,
					  "aarch64-clang14"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
