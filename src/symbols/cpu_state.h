/* What is known of a sampled thread while it is unwound: registers, and a copy of its stack. */
#pragma once

#include <string.h>

#include "symbols/call_frames.h"

struct cpu_state {
	uint64_t registers[DWARF_REGISTERS];
	uint64_t known; /* a bit for each */
	unsigned int word_size;
	const char *stack;
	uint64_t stack_start, stack_size;
};

static inline bool cpu_state__get(const struct cpu_state *state, uint64_t number, uint64_t *value)
{
	if (number >= DWARF_REGISTERS || !(state->known >> number & 1))
		return false;
	*value = state->registers[number];
	return true;
}

static inline void cpu_state__set(struct cpu_state *state, unsigned int number, uint64_t value)
{
	state->registers[number] = state->word_size == 4 ? (uint32_t)value : value;
	state->known |= 1ULL << number;
}

/* One word, if the copy of the stack holds it. */
static inline bool cpu_state__load(const struct cpu_state *state, uint64_t address, uint64_t *value)
{
	uint64_t at = (state->word_size == 4 ? (uint32_t)address : address) - state->stack_start;
	uint32_t narrow;

	if (at >= state->stack_size || state->stack_size - at < state->word_size)
		return false;
	if (state->word_size == 8) {
		memcpy(value, state->stack + at, sizeof(*value));
	} else {
		memcpy(&narrow, state->stack + at, sizeof(narrow));
		*value = narrow;
	}
	return true;
}

/* The value of a RULE_EXPRESSION. *@is_address says that it is where the register was saved. */
bool cpu_state__evaluate(const struct cpu_state *state, const struct frame_rule *rule,
			 uint64_t frame_address, uint64_t *value, bool *is_address);
