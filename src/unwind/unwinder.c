#include "unwind/unwinder.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "unwind/coroutines.h"
#include "unwind/frame_pointer.h"
#include "unwind/infer.h"
#include "unwind/step.h"
#include "unwind/throw_frames.h"

#define CACHE_SLOTS (1U << 15)
#define CACHE_BYTES (2U << 20)

struct cache_slot {
	uint64_t key; /* the address, and in the top bit whether it was interrupted */
	uint32_t serial;
	uint32_t stored_at;
};

/* The cache forgets on a collision, and starts again when it is full. */
struct unwinder {
	const struct machine *narrow, *wide;
	size_t stored;
	struct cache_slot slots[CACHE_SLOTS];
	_Alignas(struct unwind_rules) char rules[CACHE_BYTES];
};

struct stack_walk {
	struct unwinder *unwinder;
	const struct unwind_request *request;
	const struct machine *machine;
	struct thread_state state;
	uint64_t ip;
	bool interrupted; /* at ->ip, which is then no return address */
	bool switched; /* to the goroutine's stack */
	uint32_t doubted; /* the depth at which JIT code's frame pointer may not be its own, or 0 */
	const struct mapping *mapping;
	struct mapped_table mapped;
	struct unwind_rules own_rules;
	struct stack_copy own_stack;
	struct stack_region own_region;
};

struct unwinder *unwinder__new(const char *arch)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	/* A slot is read before it is written, so each page of calloc()'s would fault twice. */
	if (unwinder)
		explicit_bzero(unwinder->slots, sizeof(unwinder->slots));
	if (unwinder && arch) {
		unwinder->narrow = machine__find(arch, true);
		unwinder->wide = machine__find(arch, false);
	}
	return unwinder;
}

void unwinder__free(struct unwinder *unwinder)
{
	free(unwinder);
}

static const struct unwind_rules *table_rules(struct stack_walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	uint64_t address = walk->ip + walk->mapped.bias;
	uint64_t key = address ^ (uint64_t)walk->interrupted << 63;
	uint32_t serial = unwind_table__serial(walk->mapped.table);
	struct cache_slot *slot =
		&unwinder->slots[hash__mix((uint64_t)serial << 32, key) % CACHE_SLOTS];
	const struct stack_region *copy = &walk->state.stack->code;
	struct unwind_rules *rules;

	if (slot->key == key && slot->serial == serial)
		return (const void *)(unwinder->rules + slot->stored_at);
	if (unwinder->stored + sizeof(*rules) > CACHE_BYTES) {
		memset(unwinder->slots, 0, sizeof(unwinder->slots));
		unwinder->stored = 0;
	}
	*slot = (struct cache_slot){key, serial, (uint32_t)unwinder->stored};
	rules = (void *)(unwinder->rules + unwinder->stored);
	unwind_table__find(walk->mapped.table, address, walk->interrupted, rules);
	if (walk->machine->link_register && walk->interrupted && copy->address == walk->ip)
		infer__correct_arm64(
			&(struct machine_code){(const uint8_t *)copy->bytes, copy->size, true},
			rules);
	unwinder->stored += unwind_rules__size(rules);
	return rules;
}

/* JIT code may keep frame pointers, but not yet in a prologue and no longer in an epilogue. */
static const struct unwind_rules *jit_rules(struct stack_walk *walk)
{
	const struct stack_region *copy = &walk->state.stack->code;
	struct machine_code code = {(const uint8_t *)copy->bytes, copy->size, true};
	struct unwind_rules *rules = &walk->own_rules;

	memset(rules, 0, offsetof(struct unwind_rules, registers));
	if (walk->interrupted && copy->size && copy->address == walk->ip) {
		if (walk->machine->elf_machine == EM_X86_64)
			infer__x86_64(&code, 0, true, rules);
		else if (walk->machine->elf_machine == EM_AARCH64)
			infer__arm64(&code, 0, true, rules);
	}
	rules->layout = rules->layout ?: LAYOUT_FRAME_POINTER;
	rules->inferred = true;
	return rules;
}

static const struct unwind_rules *find_rules(struct stack_walk *walk)
{
	static const struct unwind_rules unknown;

	if (walk->mapped.table)
		return unwind_table__machine(walk->mapped.table) == walk->machine->elf_machine
			       ? table_rules(walk)
			       : &unknown;
	return walk->mapping->image->info.kind == IMAGE_FILE ? &unknown : jit_rules(walk);
}

static bool is_code(const struct mapping *mapping)
{
	return mapping && (mapping->prot & PROT_EXEC);
}

/* Finds the code at ->ip. 1 if there is some, 0 if not, or a negative errno. */
static int enter(struct stack_walk *walk)
{
	/* An arm64 return address may be signed, in the bits above the kernel's size of address. */
	static const uint8_t address_bits[] = {64, 52, 48, 47, 42, 39};
	const struct unwind_request *request = walk->request;
	size_t tries = walk->machine->link_register ? ARRAY_SIZE(address_bits) : 1;

	for (size_t i = 0; i < tries; i++) {
		uint64_t ip = walk->ip & UINT64_MAX >> (64 - address_bits[i]);
		uint64_t within = ip - !walk->interrupted;
		const struct mapping *mapping = walk->mapping;

		if (!mapping__holds(mapping, within))
			mapping = maps__find(request->maps, within);
		if (!is_code(mapping))
			continue;
		walk->ip = ip;
		if (mapping == walk->mapping)
			return 1;
		walk->mapping = mapping;
		walk->mapped = (struct mapped_table){0};
		return request->find_table(request->context, mapping, within, &walk->mapped) ?: 1;
	}
	return 0;
}

static bool sampled_register(const struct raw_sample *sample, unsigned int number, uint64_t *value)
{
	if (!(sample->regs_mask >> number & 1))
		return false;
	memcpy(value, sample->regs + __builtin_popcountll(sample->regs_mask & ~(~0ULL << number)),
	       sizeof(*value));
	return true;
}

static bool begin(struct stack_walk *walk)
{
	const struct raw_sample *sample = walk->request->sample;
	const struct machine *machine = walk->machine;
	uint64_t value;

	walk->state = (struct thread_state){.word_size = machine->word_size,
					    .stack = walk->request->stack ?: &walk->own_stack};
	for (unsigned int i = 0; i < machine->count; i++)
		if (sampled_register(sample, machine->perf_numbers[i], &value))
			thread_state__set(&walk->state, i, value);
	walk->own_region = (struct stack_region){walk->state.registers[machine->stack_pointer],
						 sample->stack_size, sample->stack};
	walk->own_stack =
		(struct stack_copy){&walk->own_region, 1, .shortfall = CHAIN_COPY_TOO_SHORT};
	return sampled_register(sample, machine->perf_ip, &walk->ip);
}

static bool is_root(const struct stack_walk *walk, const struct unwind_rules *rules)
{
	uint64_t initial_sp = walk->state.stack->initial_sp, value;

	/* The dynamic loader's entry is not described, but has nothing above it on the stack. */
	if (rules->layout == LAYOUT_ROOT ||
	    (initial_sp && thread_state__get(&walk->state, walk->machine->stack_pointer, &value) &&
	     value == initial_sp && (rules->inferred || !walk->machine->link_register)))
		return true;
	/* Nor is the _start of an old C library, which pushes two words. */
	if ((!rules->layout || rules->inferred) && !walk->interrupted && initial_sp &&
	    walk->machine->elf_machine == EM_X86_64 &&
	    walk->state.registers[walk->machine->stack_pointer] == initial_sp - 16)
		return true;
	/* arm64 reserves the register, and ends a chain so. JIT code may just have used it. */
	return walk->machine->link_register && rules->layout == LAYOUT_FRAME_POINTER &&
	       walk->mapped.table && !walk->interrupted &&
	       thread_state__get(&walk->state, walk->machine->frame_pointer, &value) && !value;
}

/* Assembly may call a helper with no frame of its own, by moving the link register aside. */
static bool returns_through_register(const struct unwind_rules *rules)
{
	for (size_t i = 0; i < rules->count; i++)
		if (rules->registers[i].target == rules->return_register)
			return rules->registers[i].kind == RULE_REGISTER;
	return false;
}

static bool step(struct stack_walk *walk, const struct unwind_rules *rules)
{
	const struct machine *machine = walk->machine;
	struct thread_state *state = &walk->state;
	uint64_t goroutine_sp = walk->state.stack->goroutine_sp, below;
	/* Go's table asks for the frame pointer only in functions that have left their stack. */
	bool changes_stack =
		rules->signal || (rules->layout == LAYOUT_FRAME_POINTER && !rules->inferred);

	state->missed = CHAIN_NO_UNWIND_INFO;
	if (rules->layout == LAYOUT_GO_SWITCH) {
		if (!goroutine_sp || walk->switched)
			return false;
		thread_state__set(state, machine->stack_pointer, goroutine_sp);
		walk->switched = true;
	}
	below = state->registers[machine->stack_pointer];
	if (!rules->layout || !(rules->layout == LAYOUT_FRAME_POINTER
					? frame_pointer__step(machine, walk->request->maps, rules,
							      walk->interrupted, state, &walk->ip)
					: step__by_rules(machine, walk->mapped.table, rules,
							 walk->interrupted, state, &walk->ip)))
		return false;
	if (rules->layout == LAYOUT_THROW &&
	    !throw_frames__mend(machine, rules, below, state, &walk->ip))
		return false;
	state->missed = CHAIN_NO_UNWIND_INFO;
	/* A stack only grows downwards, though code that has made no call may have no frame. */
	return changes_stack ||
	       state->registers[machine->stack_pointer] + walk->interrupted > below ||
	       (walk->interrupted && rules->layout == LAYOUT_RULES) ||
	       (returns_through_register(rules) &&
		state->registers[machine->stack_pointer] == below);
}

/*
 * A doubt about generated code ends the chain, unless the code that called it is seen to keep frame
 * pointers in place of tables, as V8's built-in functions are. False once that is settled against
 * it.
 */
static bool weigh_frame_pointer(struct stack_walk *walk, const struct unwind_rules *rules,
				uint32_t depth)
{
	if (rules->keeps_frame_pointers)
		walk->doubted = 0;
	if (walk->mapped.table)
		return !walk->doubted;
	if (!walk->doubted && rules->layout == LAYOUT_FRAME_POINTER &&
	    !frame_pointer__is_own(walk->machine, walk->request->maps, &walk->state, walk->ip))
		walk->doubted = depth;
	return true;
}

static uint64_t caller_address(const struct stack_walk *walk, const struct unwind_rules *rules)
{
	bool trampoline = rules->signal && !walk->interrupted && rules->count > 4;

	/* Without a table, an interrupted instruction may be the first of its function. */
	if (rules->first_byte || trampoline || (walk->interrupted && rules->inferred))
		return walk->ip + 1;
	return walk->ip - (rules->last_byte && !walk->interrupted);
}

static enum unwind_step offer_step(struct stack_walk *walk, const struct unwind_rules *rules,
				   uint32_t index)
{
	struct unwind_cursor cursor = {walk->machine,
				       &walk->state,
				       walk->ip,
				       walk->interrupted,
				       index,
				       walk->mapping,
				       walk->request->depth_limit,
				       rules};
	enum unwind_step result;

	walk->state.missed = CHAIN_NO_UNWIND_INFO;
	result = walk->request->step(walk->request->step_context, &cursor);
	walk->ip = cursor.ip;
	walk->interrupted = cursor.interrupted;
	return result;
}

/*
 * Frames that no table vouches for are kept only if nothing later contradicts them. *@proven counts
 * the frames up to the first such step.
 */
static int follow(struct stack_walk *walk, uint64_t *addresses, uint32_t *proven,
		  enum chain_end *end)
{
	uint32_t depth = 0;
	int ret;

	while ((ret = enter(walk)) > 0) {
		const struct unwind_rules *rules = find_rules(walk);
		uint64_t within = walk->ip - !walk->interrupted;
		enum unwind_step offered;

		if (depth == walk->request->depth_limit) {
			*end = CHAIN_DEPTH_LIMIT;
			return (int)depth;
		}
		if (depth)
			addresses[depth] = caller_address(walk, rules);
		if (walk->request->stack_pointers)
			walk->request->stack_pointers[depth] =
				walk->state.registers[walk->machine->stack_pointer];
		offered = walk->request->step ? offer_step(walk, rules, depth) : STEP_DECLINED;
		depth += !rules->placeholder;
		if (offered == STEP_TAKEN)
			continue;
		if (offered != STEP_DECLINED) {
			*end = offered == STEP_ROOT ? CHAIN_WHOLE : walk->state.missed;
			return (int)depth;
		}
		if (!weigh_frame_pointer(walk, rules, depth))
			return (int)depth;
		/* A misread word may well point to a function, so a trampoline confirms nothing. */
		if (is_root(walk, rules)) {
			*end = *proven && rules->first_byte ? CHAIN_NO_UNWIND_INFO : CHAIN_WHOLE;
			return (int)depth;
		}
		if (!*proven && (rules->inferred || rules->layout == LAYOUT_FRAME_POINTER))
			*proven = depth;
		if (!step(walk, rules)) {
			*end = walk->state.missed;
			return (int)depth;
		}
		if (coroutines__is_first_frame(walk->machine, rules, within, &walk->state,
					       walk->ip)) {
			*end = CHAIN_WHOLE;
			return (int)depth;
		}
		walk->interrupted = rules->signal;
	}
	*end = maps__uncertain(walk->request->maps) ? CHAIN_MAPS_UNCERTAIN : CHAIN_NO_UNWIND_INFO;
	return ret ?: (int)MAX(depth, 1);
}

int unwinder__walk(struct unwinder *unwinder, const struct unwind_request *request,
		   uint64_t *addresses, enum chain_end *end)
{
	uint32_t abi = request->sample->regs_abi, proven = 0;
	struct stack_walk walk;
	int depth;

	walk.unwinder = unwinder;
	walk.request = request;
	walk.machine = abi == PERF_SAMPLE_REGS_ABI_32 ? unwinder->narrow : unwinder->wide;
	walk.interrupted = true;
	walk.switched = false;
	walk.doubted = 0;
	walk.mapping = NULL;
	*end = CHAIN_UNSTATED;
	if (!abi || !walk.machine || !begin(&walk))
		return 0;
	addresses[0] = walk.ip;
	if (request->stack_pointers)
		request->stack_pointers[0] = walk.state.registers[walk.machine->stack_pointer];
	depth = follow(&walk, addresses, &proven, end);
	if (depth > 0 && walk.doubted)
		*end = CHAIN_NO_UNWIND_INFO;
	if (depth > 0 && proven && (*end == CHAIN_NO_UNWIND_INFO || *end == CHAIN_MAPS_UNCERTAIN))
		return (int)proven;
	return depth;
}
