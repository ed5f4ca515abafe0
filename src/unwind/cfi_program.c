#include "unwind/cfi_program.h"

#include <dwarf.h>

#define REMEMBERED_MAX 8
#define STEPS_MAX 16384 /* for one address, so that no table can hold up a recording */
#define OPERAND_BITS 0x3f

struct cfi_row {
	struct unwind_rule cfa;
	struct unwind_rule registers[DWARF_REGISTERS];
};

struct cfi_machine {
	const struct cfi *cfi;
	const struct cfi_common *common;
	struct byte_reader in;
	uint64_t reached;
	struct cfi_row row, initial, remembered[REMEMBERED_MAX];
	size_t depth, steps;
};

static struct unwind_rule with_offset(enum rule_kind kind, uint64_t base, uint64_t offset)
{
	if (base >= DWARF_REGISTERS || (int64_t)offset != (int32_t)offset)
		return (struct unwind_rule){.kind = RULE_UNSUPPORTED};
	return (struct unwind_rule){kind, .base = (uint8_t)base, .offset = (int32_t)offset};
}

static struct unwind_rule read_expression(struct cfi_machine *m, enum rule_kind kind)
{
	uint64_t size = byte_reader__uleb(&m->in);
	struct byte_reader bytes = byte_reader__take(&m->in, size);

	if (bytes.failed || size > UINT8_MAX)
		return (struct unwind_rule){.kind = RULE_UNSUPPORTED};
	return (struct unwind_rule){
		kind, .base = (uint8_t)m->cfi->format, .size = (uint8_t)size,
		.offset = (int32_t)((const char *)bytes.at - m->cfi->section.data)};
}

static uint64_t read_scaled(struct cfi_machine *m, bool is_signed)
{
	return byte_reader__leb128(&m->in, is_signed) * m->common->data_unit;
}

/* The instructions that begin with a register and set its rule. False for any other. */
static bool set_register(struct cfi_machine *m, uint8_t code, uint64_t number)
{
	struct unwind_rule rule = {.kind = RULE_SAME};

	switch (code) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule = with_offset(RULE_SAVED, 0,
				   read_scaled(m, code == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule = with_offset(RULE_VALUE, 0, read_scaled(m, code == DW_CFA_val_offset_sf));
		break;
	case DW_CFA_register:
		rule = with_offset(RULE_REGISTER, byte_reader__uleb(&m->in), 0);
		break;
	case DW_CFA_expression:
		rule = read_expression(m, RULE_SAVED_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		rule = read_expression(m, RULE_EXPRESSION);
		break;
	case DW_CFA_restore_extended:
		rule = m->initial.registers[number < DWARF_REGISTERS ? number : 0];
		break;
	case DW_CFA_undefined:
		rule.kind = RULE_UNDEFINED;
		break;
	case DW_CFA_same_value:
		break;
	default:
		return false;
	}
	/* The others are vector registers, on which no frame's address depends. */
	if (number < DWARF_REGISTERS)
		m->row.registers[number] = rule;
	return true;
}

static void set_cfa(struct cfi_machine *m, uint8_t code)
{
	uint64_t base = m->row.cfa.base, offset = (uint64_t)m->row.cfa.offset;
	bool keeps_part = code != DW_CFA_def_cfa && code != DW_CFA_def_cfa_sf;

	if (code != DW_CFA_def_cfa_offset && code != DW_CFA_def_cfa_offset_sf)
		base = byte_reader__uleb(&m->in);
	if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset)
		offset = byte_reader__uleb(&m->in);
	else if (code != DW_CFA_def_cfa_register)
		offset = read_scaled(m, true);
	if (keeps_part && m->row.cfa.kind != RULE_REGISTER)
		base = DWARF_REGISTERS;
	m->row.cfa = with_offset(RULE_REGISTER, base, offset);
}

/* False if the instruction is not known, or makes no sense. */
static bool execute(struct cfi_machine *m, uint8_t code)
{
	switch (code & ~OPERAND_BITS ?: code) {
	case DW_CFA_advance_loc:
		m->reached += (code & OPERAND_BITS) * m->common->code_unit;
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		m->reached += byte_reader__unsigned(&m->in, 1U << (code - DW_CFA_advance_loc1)) *
			      m->common->code_unit;
		return true;
	case DW_CFA_offset:
		return set_register(m, DW_CFA_offset_extended, code & OPERAND_BITS);
	case DW_CFA_restore:
		return set_register(m, DW_CFA_restore_extended, code & OPERAND_BITS);
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(m, code);
		return true;
	case DW_CFA_def_cfa_expression:
		m->row.cfa = read_expression(m, RULE_EXPRESSION);
		return true;
	case DW_CFA_remember_state:
		if (m->depth == REMEMBERED_MAX)
			return false;
		m->remembered[m->depth++] = m->row;
		return true;
	case DW_CFA_restore_state:
		if (!m->depth)
			return false;
		m->row = m->remembered[--m->depth];
		return true;
	case DW_CFA_GNU_args_size:
		byte_reader__uleb(&m->in);
		return true;
	case DW_CFA_nop:
	case DW_CFA_GNU_window_save: /* arm64 signs the return address; the walk always strips it */
		return true;
	default:
		return set_register(m, code, byte_reader__uleb(&m->in));
	}
}

static bool run(struct cfi_machine *m, struct byte_reader instructions, uint64_t offset)
{
	m->in = instructions;
	while (m->in.at != m->in.end && m->reached <= offset)
		if (++m->steps > STEPS_MAX || !execute(m, byte_reader__byte(&m->in)))
			return false;
	return !m->in.failed;
}

/* Whether the next change puts a whole frame, by arm64's frame pointer, in place of none. */
static bool is_described_late(const struct cfi_machine *m)
{
	struct byte_reader next = m->in;

	return m->row.cfa.kind == RULE_REGISTER && m->row.cfa.base == ARM64_SP &&
	       !m->row.cfa.offset && byte_reader__byte(&next) == DW_CFA_def_cfa &&
	       byte_reader__byte(&next) == ARM64_FP;
}

/* glibc's lazy binding on arm64 leaves out the part of its frame that the PLT has pushed. */
static void enclose_return_address(struct cfi_row *row)
{
	struct unwind_rule link = row->registers[ARM64_LR];

	if (row->cfa.kind != RULE_REGISTER || row->cfa.base != ARM64_SP ||
	    link.kind != RULE_SAVED || link.offset != 8)
		return;
	row->cfa = with_offset(RULE_REGISTER, ARM64_SP, (uint64_t)row->cfa.offset + 16);
	for (size_t i = 0; i < DWARF_REGISTERS; i++)
		if (row->registers[i].kind == RULE_SAVED)
			row->registers[i] =
				with_offset(RULE_SAVED, 0, (uint64_t)row->registers[i].offset - 16);
}

static void run_function(const struct cfi *cfi, const struct cfi_common *common,
			 struct byte_reader instructions, uint64_t offset,
			 struct unwind_rules *rules)
{
	struct cfi_machine m;

	m.cfi = cfi;
	m.common = common;
	m.reached = m.depth = m.steps = 0;
	m.row = m.initial = (struct cfi_row){0};
	if (!run(&m, common->instructions, offset))
		return;
	m.initial = m.row;
	if (!run(&m, instructions, offset))
		return;
	if (m.row.registers[common->return_register].kind == RULE_UNDEFINED) {
		rules->layout = LAYOUT_ROOT;
		return;
	}
	if (!common->signal)
		enclose_return_address(&m.row);
	rules->late = offset && is_described_late(&m);
	unwind_rules__begin(rules, common->return_register, 0, 0);
	rules->cfa = m.row.cfa;
	rules->signal = common->signal;
	for (uint8_t i = 0; i < DWARF_REGISTERS; i++) {
		m.row.registers[i].target = i;
		if (m.row.registers[i].kind != RULE_SAME)
			rules->registers[rules->count++] = m.row.registers[i];
	}
}

bool cfi_program__find(const struct cfi *cfi, uint64_t address, struct unwind_rules *rules)
{
	const struct cfi_entry *entry = cfi__entry_at(cfi, address);
	struct cfi_description found = {0};
	uint64_t offset;

	if (!entry || !cfi__describe(cfi, entry->offset, &found) ||
	    found.common.return_register >= DWARF_REGISTERS)
		return false;
	offset = address - cfi->base - entry->start;
	run_function(cfi, &found.common, found.instructions, offset, rules);
	rules->into_function = (uint32_t)offset;
	rules->first_byte = !offset;
	rules->last_byte = offset + 1 == entry->size;
	return true;
}
