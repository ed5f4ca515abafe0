#include "unwind/frame_pointer.h"

#include "unwind/step.h"

static const struct mapping *code_at(const struct maps *maps, uint64_t address)
{
	/* arm64 may have signed it. */
	const struct mapping *mapping = maps__find(maps, address << 16 >> 16);

	return mapping && (mapping->prot & PROT_EXEC) ? mapping : NULL;
}

static bool is_in_file(const struct mapping *mapping)
{
	return mapping && mapping->image->info.kind == IMAGE_FILE;
}

bool frame_pointer__is_own(const struct machine *machine, const struct maps *maps,
			   struct thread_state *state, uint64_t ip)
{
	uint64_t sp = state->registers[machine->stack_pointer], frame, word, below = 0;
	unsigned int size = machine->word_size;
	bool outermost;

	/* The step itself refuses these, and says why. */
	if (!thread_state__get(state, machine->frame_pointer, &frame) ||
	    !thread_state__load(state, frame + size, &word))
		return true;
	outermost = is_in_file(code_at(maps, word));
	for (uint64_t at = sp; at < frame; at += size, below = word) {
		if (!thread_state__load(state, at, &word))
			return false;
		/*
		 * A callee saved the register and did not set it. One that moved its own return
		 * address may have left a copy.
		 */
		if (below == frame && word != ip && code_at(maps, word))
			return false;
		/* The register is still that of the compiled code that called in. */
		if (outermost && (machine->link_register || (at + size) % 16 == 0) &&
		    is_in_file(code_at(maps, word)))
			return false;
	}
	return true;
}

static bool is_code_address(const struct maps *maps, struct thread_state *state, uint64_t at)
{
	uint64_t word;

	return thread_state__load(state, at, &word) && code_at(maps, word);
}

bool frame_pointer__step(const struct machine *machine, const struct maps *maps,
			 const struct unwind_rules *rules, bool interrupted,
			 struct thread_state *state, uint64_t *ip)
{
	uint64_t sp = state->registers[machine->stack_pointer], link = state->registers[ARM64_LR];

	if (!interrupted || !rules->inferred)
		return step__by_frame_pointer(machine, state, ip);
	/* There the return address of a call that has ended looks the same, so nothing follows from
	 * it. */
	if (machine->link_register)
		return step__by_frame_pointer(machine, state, ip) &&
		       (!rules->may_lack_frame || *ip == link || !code_at(maps, link));
	if (rules->may_lack_frame && rules->cfa.kind == RULE_REGISTER &&
	    rules->cfa.base == machine->stack_pointer &&
	    is_code_address(maps, state, sp + (uint64_t)rules->cfa.offset - machine->word_size))
		return step__by_rules(machine, NULL, rules, true, state, ip);
	return !is_code_address(maps, state, sp) && step__by_frame_pointer(machine, state, ip);
}
