#include "unwind/unwind_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "elf/go_module.h"
#include "unwind/cfi_program.h"
#include "unwind/code_gaps.h"
#include "unwind/coroutines.h"
#include "unwind/go_frames.h"
#include "unwind/throw_frames.h"

#define CODE_SECTIONS_MAX 64

/* Of all tables at once. Past it a binary gets none, however many others a stack passes through. */
#define ALL_TABLES_MAX (2ULL << 30)

static atomic_size_t all_bytes;

struct unwind_table {
	size_t counted; /* in all_bytes */
	uint32_t serial;
	unsigned int machine;
	struct cfi cfi[CFI_FORMATS];
	struct go_table go;
	struct code_gaps gaps;
	struct frame_ranges ranges;
};

static int add_gap(struct unwind_table *table, const struct elf_file *file,
		   const GElf_Shdr *section, uint64_t start, uint64_t end)
{
	return code_gaps__add(&table->gaps, file, section, start, MIN(end, table->go.start))
		       ?: code_gaps__add(&table->gaps, file, section, MAX(start, table->go.end),
					 end);
}

static int add_gaps_of(struct unwind_table *table, const struct elf_file *file,
		       const GElf_Shdr *section)
{
	const struct cfi *cfi = &table->cfi[CFI_EH_FRAME];
	uint64_t reached = section->sh_addr, end = reached + section->sh_size;
	int ret = 0;

	for (size_t i = 0; i < cfi->entries.count && !ret; i++) {
		uint64_t start = cfi->base + cfi->entries.items[i].start;

		if (start >= end)
			break;
		if (start > reached)
			ret = add_gap(table, file, section, reached, start);
		reached = MAX(reached, start + cfi->entries.items[i].size);
	}
	return ret ?: add_gap(table, file, section, reached, end);
}

/* By sections where there are any, since a segment of code may hold data too. */
static int find_gaps(struct unwind_table *table, const struct elf_file *file)
{
	int count = 0, next = 0, ret = 0;
	GElf_Shdr section;

	for (Elf_Scn *at = NULL; !ret && (at = elf_nextscn(file->elf, at));)
		if (gelf_getshdr(at, &section) && (section.sh_flags & SHF_EXECINSTR) &&
		    count++ < CODE_SECTIONS_MAX)
			ret = add_gaps_of(table, file, &section);
	while (!ret && !count && next < CODE_SECTIONS_MAX &&
	       elf_file__next_extent(file, PT_LOAD, PF_X, &next, &section))
		ret = add_gaps_of(table, file, &section);
	return ret;
}

static int load(struct unwind_table *table, const struct elf_file *file,
		const struct elf_file *debug)
{
	int ret = cfi__read_eh_frame(&table->cfi[CFI_EH_FRAME], file);

	if (!ret && (table->machine == EM_X86_64 || table->machine == EM_AARCH64))
		ret = go_module__read(&table->go, file, false);
	if (!ret && !table->go.count)
		ret = cfi__read_debug_frame(&table->cfi[CFI_DEBUG_FRAME], file, debug);
	if (!ret)
		ret = coroutines__find_functions(file, &table->ranges)
			      ?: throw_frames__find(file, &table->cfi[CFI_EH_FRAME],
						    &table->ranges);
	return ret ?: find_gaps(table, file);
}

struct unwind_table *unwind_table__new(const struct elf_file *file, const struct elf_file *debug)
{
	static atomic_uint serials;
	struct unwind_table *table = calloc(1, sizeof(*table));

	if (!table)
		return NULL;
	table->serial = atomic_fetch_add(&serials, 1) + 1;
	table->machine = file->header.e_machine;
	if (all_bytes > ALL_TABLES_MAX || !load(table, file, debug)) {
		table->counted = unwind_table__bytes(table);
		all_bytes += table->counted;
		return table;
	}
	unwind_table__free(table);
	return NULL;
}

void unwind_table__free(struct unwind_table *table)
{
	if (!table)
		return;
	all_bytes -= table->counted;
	for (int i = 0; i < CFI_FORMATS; i++)
		cfi__release(&table->cfi[i]);
	go_table__release(&table->go);
	code_gaps__release(&table->gaps);
	free(table->ranges.list.items);
	free(table);
}

uint32_t unwind_table__serial(const struct unwind_table *table)
{
	return table->serial;
}

unsigned int unwind_table__machine(const struct unwind_table *table)
{
	return table->machine;
}

size_t unwind_table__bytes(const struct unwind_table *table)
{
	size_t bytes = sizeof(*table) + table->go.bytes.room + table->gaps.bytes.room;

	for (int i = 0; i < CFI_FORMATS; i++)
		bytes += cfi__bytes(&table->cfi[i]);
	return bytes;
}

static bool find_described(const struct unwind_table *table, uint64_t address, bool interrupted,
			   struct unwind_rules *rules)
{
	return cfi_program__find(&table->cfi[CFI_EH_FRAME], address, rules) ||
	       go_frames__find(&table->go, table->machine, address, interrupted, rules) ||
	       cfi_program__find(&table->cfi[CFI_DEBUG_FRAME], address, rules);
}

static void infer(unsigned int machine, const struct machine_code *code, size_t offset,
		  bool interrupted, struct unwind_rules *rules)
{
	if (!interrupted && coroutines__is_exit(code, offset))
		rules->layout = LAYOUT_ROOT;
	else if (machine == EM_X86_64)
		infer__x86_64(code, offset, interrupted, rules);
	else if (machine == EM_AARCH64)
		infer__arm64(code, offset, interrupted, rules);
	if (!rules->layout && code->keeps_frame_pointers)
		rules->layout = LAYOUT_FRAME_POINTER;
	rules->inferred = true;
	rules->keeps_frame_pointers = code->keeps_frame_pointers;
}

void unwind_table__find(const struct unwind_table *table, uint64_t address, bool interrupted,
			struct unwind_rules *rules)
{
	/* A call may be its function's last instruction. */
	uint64_t within = address - !interrupted;
	struct machine_code code;
	struct unwind_rules next = {0};
	size_t offset;
	bool described;

	memset(rules, 0, offsetof(struct unwind_rules, registers));
	described = find_described(table, within, interrupted, rules);
	if (!interrupted && (!described || rules->last_byte) &&
	    cfi_program__find(&table->cfi[CFI_EH_FRAME], address, &next) && next.signal) {
		*rules = next;
	} else if (described) {
		rules->first_byte &= interrupted;
		frame_ranges__apply(&table->ranges, within, interrupted, rules);
	} else if (code_gaps__find(&table->gaps, within, &code, &offset)) {
		infer(table->machine, &code, offset + !interrupted, interrupted, rules);
	} else if (!interrupted && find_described(table, address, true, rules)) {
		/*
		 * Nothing called from there: a signal or makecontext() put this address in place.
		 */
		if (!rules->signal)
			rules->layout = LAYOUT_ROOT;
	} else if (!interrupted && code_gaps__find(&table->gaps, address, &code, &offset)) {
		infer(table->machine, &code, offset, false, rules);
	}
}

struct byte_reader unwind_table__expression(const struct unwind_table *table,
					    const struct unwind_rule *rule)
{
	const struct buffer *section = &table->cfi[rule->base].section;
	struct byte_reader in =
		byte_reader__at(section->data, section->size, (uint64_t)rule->offset);

	return byte_reader__take(&in, rule->size);
}
