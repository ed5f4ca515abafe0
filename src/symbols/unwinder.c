#include "symbols/unwinder.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "symbols/cpu_state.h"
#include "symbols/program.h"

#define CACHED_RULES 8192
#define ARM64_PC 32

struct machine {
	unsigned int word_size;
	uint8_t stack_pointer, frame_pointer, return_register; /* DWARF's numbers */
	uint8_t perf_ip; /* perf's number */
	bool link_register; /* a call leaves the return address in a register, not on the stack */
	uint64_t address_mask; /* clears a signed pointer's signature */
	uint8_t count;
	uint8_t perf_numbers[DWARF_REGISTERS]; /* by DWARF's number */
};

static const struct machine x86_64_machine = {
	.word_size = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.return_register = 16,
	.perf_ip = 8,
	.address_mask = UINT64_MAX,
	.count = 17,
	.perf_numbers = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
};

static const struct machine i386_machine = {
	.word_size = 4,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.return_register = 8,
	.perf_ip = 8,
	.address_mask = UINT32_MAX,
	.count = 9,
	.perf_numbers = {0, 2, 3, 1, 7, 6, 4, 5, 8},
};

static const struct machine arm64_machine = {
	.word_size = 8,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.return_register = 30,
	.perf_ip = 32,
	.link_register = true,
	.address_mask = (1ULL << 48) - 1,
	.count = 32,
	.perf_numbers = {0,  1,	 2,  3,	 4,  5,	 6,  7,	 8,  9,	 10, 11, 12, 13, 14, 15,
			 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
};

static const struct frame_rules no_rules;

struct cached_rules {
	const struct program *program;
	const struct machine *machine;
	uint64_t address;
	struct frame_rules rules;
};

struct unwinder {
	struct symbolizer *symbolizer;
	const struct machine *narrow, *wide; /* by the sample's ABI; NULL if it is not unwound */
	const struct machine *machine; /* the present sample's */
	struct cached_rules cache[CACHED_RULES];
};

struct unwinder *unwinder__new(struct symbolizer *symbolizer, const char *arch)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder)
		return NULL;
	unwinder->symbolizer = symbolizer;
	if (arch && (!strcmp(arch, "aarch64") || !strcmp(arch, "arm64"))) {
		unwinder->wide = &arm64_machine;
	} else if (arch && (!strcmp(arch, "x86_64") || (arch[0] == 'i' && strstr(arch, "86")))) {
		unwinder->wide = &x86_64_machine;
		unwinder->narrow = &i386_machine;
	}
	return unwinder;
}

void unwinder__free(struct unwinder *unwinder)
{
	free(unwinder);
}

static bool sampled_register(const struct sample_event *sample, unsigned int number,
			     uint64_t *value)
{
	if (!(sample->regs_mask >> number & 1))
		return false;
	memcpy(value, sample->regs + __builtin_popcountll(sample->regs_mask & ~(~0ULL << number)),
	       sizeof(*value));
	return true;
}

/* A PLT stub has touched nothing yet, so far as it only jumps. */
static void describe_stub(const struct machine *machine, struct frame_rules *rules)
{
	int32_t pushed = machine->link_register ? 0 : (int32_t)machine->word_size;

	rules->found = true;
	rules->return_register = machine->return_register;
	rules->frame_address = (struct frame_rule){RULE_REGISTER, .base = machine->stack_pointer,
						   .offset = pushed};
	if (pushed)
		rules->registers[rules->count++] = (struct frame_rule){
			RULE_SAVED, machine->return_register, .offset = -pushed};
}

/* On arm64, struct rt_sigframe holds x0 to x30, sp and pc in a row. */
static void describe_arm64_signal(struct frame_rules *rules)
{
	const int32_t saved_at = 312;

	rules->found = rules->signal = true;
	rules->count = 0;
	rules->return_register = ARM64_PC;
	rules->frame_address =
		(struct frame_rule){RULE_REGISTER, .base = arm64_machine.stack_pointer};
	for (uint8_t i = 0; i <= ARM64_PC; i++)
		rules->registers[rules->count++] =
			(struct frame_rule){RULE_SAVED, i, .offset = saved_at + 8 * i};
}

/* Knows two kinds of code that linkers and kernels leave undescribed. */
static int read_rules(const struct unwinder *unwinder, struct program *program, uint64_t address,
		      struct frame_rules *rules)
{
	const struct machine *machine = unwinder->machine;
	const uint64_t x86_jump_within = 5;
	struct symbol *symbol;
	bool conflict;
	int ret;

	call_frames__find(program->frames, address, rules);
	if (machine == &arm64_machine && program->image->info.kind == IMAGE_SPECIAL) {
		symbol = symtab__find(&program->symtab, address, &conflict);
		if (symbol && !strcmp(symbol->raw_name, "__kernel_rt_sigreturn"))
			describe_arm64_signal(rules);
	}
	if (rules->found)
		return 0;
	ret = program__find_stub(program, symbolizer__config(unwinder->symbolizer), address,
				 &symbol);
	if (symbol && (machine->link_register || address - symbol->start <= x86_jump_within))
		describe_stub(machine, rules);
	return ret;
}

/* *@rules is NULL if nothing can be said, and not ->found if the code has no such information. */
static int find_rules(struct unwinder *unwinder, const struct mapping *mapping, uint64_t time,
		      uint64_t address, const struct frame_rules **rules)
{
	const struct symbolizer_config *config = symbolizer__config(unwinder->symbolizer);
	struct program *program = symbolizer__program(unwinder->symbolizer, mapping->image);
	enum image_kind kind = mapping->image->info.kind;
	struct cached_rules *cached;
	int ret;

	*rules = !program && (kind == IMAGE_ANON || kind == IMAGE_MEMORY_FILE) ? &no_rules : NULL;
	if (!program)
		return 0;
	ret = program__load(program, config);
	if (ret || program__translate(program, config, time, mapping, &address))
		return ret;
	cached = &unwinder->cache[hash__mix((uintptr_t)program, address) % CACHED_RULES];
	if (cached->program != program || cached->address != address ||
	    cached->machine != unwinder->machine) {
		ret = program__load_frames(program, config);
		if (ret || !program->frames)
			return ret;
		cached->program = program;
		cached->address = address;
		cached->machine = unwinder->machine;
		ret = read_rules(unwinder, program, address, &cached->rules);
	}
	*rules = &cached->rules;
	return ret;
}

/* *@is_address says that @value is where the register was saved. */
static bool apply(const struct cpu_state *state, const struct frame_rule *rule,
		  uint64_t frame_address, uint64_t *value, bool *is_address)
{
	*is_address = rule->kind == RULE_SAVED;
	if (rule->kind == RULE_EXPRESSION)
		return cpu_state__evaluate(state, rule, frame_address, value, is_address);
	*value = frame_address;
	if (rule->kind == RULE_UNDEFINED ||
	    (rule->kind == RULE_REGISTER && !cpu_state__get(state, rule->base, value)))
		return false;
	*value += (uint64_t)rule->offset;
	return true;
}

static bool step_by_rules(const struct machine *machine, const struct frame_rules *rules,
			  bool interrupted, struct cpu_state *state, uint64_t *ip)
{
	uint64_t frame_address, values[FRAME_RULES_MAX];
	uint64_t found = 0, changed = 0;
	bool is_address;

	if (!apply(state, &rules->frame_address, 0, &frame_address, &is_address))
		return false;
	for (size_t i = 0; i < rules->count; i++) {
		const struct frame_rule *rule = &rules->registers[i];

		if (!apply(state, rule, frame_address, &values[i], &is_address))
			continue;
		/* An epilogue has popped it already, which compilers often leave unsaid. */
		if (is_address && values[i] < state->registers[machine->stack_pointer] &&
		    rule->target != rules->return_register && interrupted)
			found |= (uint64_t)cpu_state__get(state, rule->target, &values[i]) << i;
		else if (!is_address || cpu_state__load(state, values[i], &values[i]))
			found |= 1ULL << i;
	}
	cpu_state__set(state, machine->stack_pointer, frame_address);
	for (size_t i = 0; i < rules->count; i++) {
		unsigned int target = rules->registers[i].target;

		changed |= 1ULL << target;
		if (found >> i & 1)
			cpu_state__set(state, target, values[i]);
		else
			state->known &= ~(1ULL << target);
	}
	/* Only a frame that has made no call can still have its return address where it got it. */
	if (!(changed >> rules->return_register & 1) && !(machine->link_register && interrupted))
		return false;
	return cpu_state__get(state, rules->return_register, ip);
}

/* Code that is not described, such as a JIT compiler's, mostly keeps frame pointers. */
static bool step_by_frame_pointer(const struct machine *machine, struct cpu_state *state,
				  uint64_t *ip)
{
	uint64_t frame, outer;

	if (!cpu_state__get(state, machine->frame_pointer, &frame) || frame % machine->word_size ||
	    frame < state->registers[machine->stack_pointer] ||
	    !cpu_state__load(state, frame, &outer) ||
	    !cpu_state__load(state, frame + machine->word_size, ip))
		return false;
	state->known = 0;
	cpu_state__set(state, machine->frame_pointer, outer);
	cpu_state__set(state, machine->stack_pointer, frame + 2ULL * machine->word_size);
	/* On arm64 the pair may lie anywhere in its frame, so that is only a lower bound. */
	if (machine->link_register)
		state->known &= ~(1ULL << machine->stack_pointer);
	return true;
}

static bool begin(const struct machine *machine, const struct sample_event *sample,
		  struct cpu_state *state, uint64_t *ip)
{
	uint64_t value;

	*state = (struct cpu_state){.word_size = machine->word_size};
	for (unsigned int i = 0; i < machine->count; i++)
		if (sampled_register(sample, machine->perf_numbers[i], &value))
			cpu_state__set(state, i, value);
	if (cpu_state__get(state, machine->stack_pointer, &state->stack_start)) {
		state->stack = sample->stack;
		state->stack_size = sample->stack_size;
	}
	return sampled_register(sample, machine->perf_ip, ip);
}

/* A signal handler returns to the first byte of its trampoline, which nothing has called. */
static int find_caller_rules(struct unwinder *unwinder, const struct mapping *mapping,
			     uint64_t time, uint64_t ip, uint64_t *address,
			     const struct frame_rules **rules)
{
	int ret = find_rules(unwinder, mapping, time, *address, rules);

	if (!ret && *rules && !(*rules)->found && *address != ip) {
		ret = find_rules(unwinder, mapping, time, ip, rules);
		if (!*rules || !(*rules)->signal)
			*rules = &no_rules;
	}
	if (*rules && (*rules)->signal)
		*address = ip;
	return ret;
}

int unwinder__walk(struct unwinder *unwinder, const struct maps *maps, const struct event *sample,
		   uint64_t addresses[static UNWOUND_MAX])
{
	const struct machine *machine = sample->sample.regs_abi == PERF_SAMPLE_REGS_ABI_32
						? unwinder->narrow
						: unwinder->wide;
	const struct mapping *mapping;
	bool interrupted = true;
	struct cpu_state state;
	int count = 0;
	uint64_t ip;

	if (!machine || !sample->sample.regs_abi || !begin(machine, &sample->sample, &state, &ip))
		return 0;
	unwinder->machine = machine;
	addresses[count++] = ip;
	mapping = maps__find(maps, ip);
	while (mapping && count < UNWOUND_MAX) {
		uint64_t below = state.registers[machine->stack_pointer];
		const struct frame_rules *rules;
		int ret = find_caller_rules(unwinder, mapping, sample->time, ip,
					    &addresses[count - 1], &rules);
		bool stepped;

		if (ret)
			return ret;
		if (!rules)
			break;
		stepped = rules->found && step_by_rules(machine, rules, interrupted, &state, &ip);
		if (!rules->found)
			stepped = step_by_frame_pointer(machine, &state, &ip);
		if (!stepped || (state.registers[machine->stack_pointer] <= below && !interrupted &&
				 !rules->signal))
			break;
		ip &= machine->address_mask;
		interrupted = rules->signal;
		addresses[count] = ip - !interrupted;
		if (!mapping__holds(mapping, addresses[count]))
			mapping = maps__find(maps, addresses[count]);
		if (!mapping || !(mapping->prot & PROT_EXEC))
			break;
		count++;
	}
	return count;
}
