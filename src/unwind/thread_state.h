/* What is known of a sampled thread while it is unwound: registers, and a copy of its stack. */
#pragma once

#include <string.h>

#include "elf/byte_reader.h"
#include "event/chain.h"
#include "unwind/rules.h"

struct thread_state {
	uint64_t registers[DWARF_REGISTERS];
	uint64_t known; /* a bit for each */
	bool sp_lost; /* it is not known, and its lower bound is not likely to be exact */
	unsigned int word_size;
	const struct stack_copy *stack;
	struct stack_region region; /* that served the last load */
	enum chain_end missed; /* why the last load that failed did */
};

static inline bool thread_state__get(const struct thread_state *state, uint64_t number,
				     uint64_t *value)
{
	if (number >= DWARF_REGISTERS || !(state->known >> number & 1))
		return false;
	*value = state->registers[number];
	return true;
}

static inline void thread_state__set(struct thread_state *state, unsigned int number,
				     uint64_t value)
{
	state->registers[number] = state->word_size == 4 ? (uint32_t)value : value;
	state->known |= 1ULL << number;
}

static inline bool stack_region__holds(const struct stack_region *region, uint64_t address,
				       unsigned int size)
{
	return region->size >= size && address - region->address <= region->size - size;
}

/* Makes ->region the one that holds a word at @address, or sets ->missed. */
bool thread_state__seek(struct thread_state *state, uint64_t address);

/* One word, if the copy of the stack holds it. */
static inline bool thread_state__load(struct thread_state *state, uint64_t address, uint64_t *value)
{
	uint32_t narrow;

	if (state->word_size == 4)
		address = (uint32_t)address;
	if (!stack_region__holds(&state->region, address, state->word_size) &&
	    !thread_state__seek(state, address))
		return false;
	if (state->word_size == 8) {
		memcpy(value, state->region.bytes + (address - state->region.address), 8);
	} else {
		memcpy(&narrow, state->region.bytes + (address - state->region.address), 4);
		*value = narrow;
	}
	return true;
}

/* Runs a DWARF expression, whose stack begins with *@value. The result replaces that. */
bool thread_state__evaluate(struct thread_state *state, struct byte_reader expression,
			    uint64_t *value);
