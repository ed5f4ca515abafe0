/* The part of DWARF's stack machine that PLTs, signal frames and realigned stacks use. */
#include "symbols/cpu_state.h"

#include <dwarf.h>

static bool operand_of(const struct cpu_state *state, const Dwarf_Op *op, uint64_t frame_address,
		       uint64_t *value)
{
	bool indexed = op->atom == DW_OP_bregx;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		*value = op->atom - DW_OP_lit0;
	} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		*value = op->number;
	} else if (op->atom == DW_OP_call_frame_cfa) {
		*value = frame_address;
	} else if (indexed || (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)) {
		if (!cpu_state__get(state, indexed ? op->number : op->atom - (uint64_t)DW_OP_breg0,
				    value))
			return false;
		*value += indexed ? op->number2 : op->number;
	} else {
		return false;
	}
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_or:
		*left |= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_shr:
		*left = right < 64 ? *left >> right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	case DW_OP_lt:
		*left = (int64_t)*left < (int64_t)right;
		return true;
	default:
		return false;
	}
}

bool cpu_state__evaluate(const struct cpu_state *state, const struct frame_rule *rule,
			 uint64_t frame_address, uint64_t *value, bool *is_address)
{
	uint64_t stack[UINT8_MAX]; /* an operation pushes one at most */
	size_t depth = 0;

	*is_address = true;
	for (const Dwarf_Op *op = rule->ops; op < rule->ops + rule->op_count; op++) {
		uint64_t *top;

		if (operand_of(state, op, frame_address, &stack[depth])) {
			depth++;
			continue;
		}
		if (!depth)
			return false;
		top = &stack[depth - 1];
		if (op->atom == DW_OP_stack_value)
			*is_address = false;
		else if (op->atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (op->atom == DW_OP_dup)
			stack[depth++] = *top;
		else if (op->atom == DW_OP_drop || (depth > 1 && combine(op->atom, top - 1, *top)))
			depth--;
		else if (op->atom != DW_OP_deref || !cpu_state__load(state, *top, top))
			return false;
	}
	if (depth)
		*value = stack[depth - 1];
	return depth;
}
