#include "unwind/step.h"

static bool is_in_memory(const struct unwind_rule *rule)
{
	return rule->kind == RULE_SAVED || rule->kind == RULE_SAVED_AT_EXPRESSION;
}

/* The register's value, or where it is in memory. */
static bool apply(const struct unwind_table *table, const struct unwind_rule *rule, uint64_t cfa,
		  struct thread_state *state, uint64_t *value)
{
	*value = cfa;
	if (rule->kind >= RULE_EXPRESSION)
		return thread_state__evaluate(state, unwind_table__expression(table, rule), value);
	if (rule->kind <= RULE_UNDEFINED ||
	    (rule->kind >= RULE_REGISTER && !thread_state__get(state, rule->base, value)))
		return false;
	*value += (uint64_t)rule->offset;
	if (rule->kind != RULE_LOADED)
		return true;
	if (!thread_state__load(state, *value, value))
		return false;
	*value += (uint64_t)rule->size * state->word_size;
	return true;
}

/*
 * On arm64 a frame record may lie anywhere in its frame, so a step by frame pointer gives only a
 * lower bound for the stack pointer. If the next function has a record, its frame pointer leads
 * there. If not, the bound must do: it is exact where the record comes first, as JITs have it.
 */
static bool recover_cfa(const struct machine *machine, const struct unwind_rules *rules,
			const struct thread_state *state, uint64_t *cfa)
{
	uint64_t bound = state->registers[machine->stack_pointer], frame;
	bool found = !state->sp_lost;

	if (!machine->link_register || rules->cfa.kind != RULE_REGISTER ||
	    rules->cfa.base != machine->stack_pointer)
		return false;
	*cfa = bound + (uint64_t)rules->cfa.offset;
	for (size_t i = 0; i < rules->count; i++) {
		const struct unwind_rule *rule = &rules->registers[i];

		if (rule->target == machine->frame_pointer && rule->kind == RULE_SAVED &&
		    thread_state__get(state, machine->frame_pointer, &frame) && frame >= bound) {
			*cfa = frame - (uint64_t)rule->offset;
			found = true;
		}
	}
	return found;
}

/* Most frames have only pushed registers, and lie whole in the part of the stack that is at hand.
 */
static bool step_plainly(const struct machine *machine, const struct unwind_rules *rules,
			 struct thread_state *state, uint64_t *ip)
{
	const struct stack_region *region = &state->region;
	uint64_t cfa, saved = 0;

	if (rules->cfa.kind != RULE_REGISTER || !thread_state__get(state, rules->cfa.base, &cfa))
		return false;
	cfa += (uint64_t)rules->cfa.offset;
	for (size_t i = 0; i < rules->count; i++) {
		const struct unwind_rule *rule = &rules->registers[i];

		if (rule->kind != RULE_SAVED ||
		    !stack_region__holds(region, cfa + (uint64_t)rule->offset, sizeof(cfa)))
			return false;
		saved |= 1ULL << rule->target;
	}
	if (!(saved >> rules->return_register & 1))
		return false;
	state->registers[machine->stack_pointer] = cfa;
	for (size_t i = 0; i < rules->count; i++)
		memcpy(&state->registers[rules->registers[i].target],
		       region->bytes +
			       (cfa + (uint64_t)rules->registers[i].offset - region->address),
		       sizeof(cfa));
	state->known |= saved | 1ULL << machine->stack_pointer;
	state->missed = CHAIN_NO_UNWIND_INFO;
	state->sp_lost = false;
	*ip = state->registers[rules->return_register];
	return true;
}

bool step__by_rules(const struct machine *machine, const struct unwind_table *table,
		    const struct unwind_rules *rules, bool interrupted, struct thread_state *state,
		    uint64_t *ip)
{
	uint64_t sp = state->registers[machine->stack_pointer], cfa, values[DWARF_REGISTERS];
	enum chain_end missed = CHAIN_NO_UNWIND_INFO;
	uint64_t found = 0, changed = 0;

	if (state->word_size == sizeof(cfa) && step_plainly(machine, rules, state, ip))
		return true;
	if (!apply(table, &rules->cfa, 0, state, &cfa) && !recover_cfa(machine, rules, state, &cfa))
		return false;
	for (size_t i = 0; i < rules->count; i++) {
		const struct unwind_rule *rule = &rules->registers[i];

		if (!apply(table, rule, cfa, state, &values[i]))
			continue;
		/* An epilogue has popped it already, which compilers often leave unsaid. */
		if (interrupted && rule->kind == RULE_SAVED && !machine->link_register &&
		    values[i] < sp && rule->target != rules->return_register &&
		    !thread_state__seek(state, values[i]))
			found |= (uint64_t)thread_state__get(state, rule->target, &values[i]) << i;
		else if (!is_in_memory(rule) || thread_state__load(state, values[i], &values[i]))
			found |= 1ULL << i;
		else
			missed = state->missed;
	}
	state->missed = missed;
	thread_state__set(state, machine->stack_pointer, cfa);
	for (size_t i = 0; i < rules->count; i++) {
		unsigned int target = rules->registers[i].target;

		changed |= 1ULL << target;
		/* It has served, and must not make the frame its own caller. */
		if (target == rules->return_register && rules->registers[i].kind == RULE_REGISTER)
			state->known &= ~(1ULL << rules->registers[i].base);
		if (found >> i & 1)
			thread_state__set(state, target, values[i]);
		else
			state->known &= ~(1ULL << target);
	}
	state->sp_lost = !(state->known >> machine->stack_pointer & 1);
	/* Only a frame that has made no call can still have its return address where it got it. */
	if (!(changed >> rules->return_register & 1) && !(machine->link_register && interrupted))
		return false;
	return thread_state__get(state, rules->return_register, ip);
}

bool step__by_frame_pointer(const struct machine *machine, struct thread_state *state, uint64_t *ip)
{
	uint64_t frame, outer;

	if (!thread_state__get(state, machine->frame_pointer, &frame) ||
	    frame % machine->word_size || !thread_state__load(state, frame, &outer) ||
	    !thread_state__load(state, frame + machine->word_size, ip))
		return false;
	state->known = 0;
	state->sp_lost = false;
	thread_state__set(state, machine->frame_pointer, outer);
	thread_state__set(state, machine->stack_pointer, frame + 2ULL * machine->word_size);
	/* There it is only a lower bound. */
	if (machine->link_register)
		state->known &= ~(1ULL << machine->stack_pointer);
	return true;
}
