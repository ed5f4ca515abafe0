#include "unwind/code_path.h"

#define WORD 8
#define FRAME_SIZE_MAX (1 << 28)
#define STEPS_MAX 8192

static const struct path_value unknown = {.base = PATH_UNKNOWN};

void code_path__begin(struct code_path *path, size_t at, uint8_t stack_pointer)
{
	path->at = at;
	path->stack_pointer = stack_pointer;
	path->next_base = PATH_REGISTERS;
	path->stored = 0;
	path->highest_call = INT32_MIN;
	for (uint8_t i = 0; i < PATH_REGISTERS; i++)
		path->registers[i] = (struct path_value){.base = i};
}

static struct path_value moved(struct path_value value, int64_t by)
{
	by += value.offset;
	if (value.base == PATH_UNKNOWN || by > FRAME_SIZE_MAX || by < -FRAME_SIZE_MAX)
		return unknown;
	value.offset = (int32_t)by;
	return value;
}

/* Whether the two differ by their offsets alone. */
static bool are_related(struct path_value a, struct path_value b)
{
	return a.base != PATH_UNKNOWN && a.base == b.base && a.loads == b.loads &&
	       a.slots[0] == b.slots[0] && a.slots[1] == b.slots[1];
}

/* The number of the store to @address, or ->stored. */
static size_t find_store(const struct code_path *path, struct path_value address)
{
	size_t i = 0;

	while (i < path->stored && !(path->stores[i].address.offset == address.offset &&
				     are_related(path->stores[i].address, address)))
		i++;
	return i;
}

static void set(struct code_path *path, int reg, struct path_value value)
{
	/* A realigned stack is still where the old stack pointer may be put. */
	if (reg == path->stack_pointer && value.base == PATH_UNKNOWN &&
	    path->next_base < PATH_UNKNOWN)
		value.base = path->next_base++;
	if (reg >= 0)
		path->registers[reg] = value;
}

void code_path__move(struct code_path *path, int to, int from, int64_t plus)
{
	set(path, to, moved(path->registers[from], plus));
}

void code_path__forget(struct code_path *path, int reg)
{
	set(path, reg, unknown);
}

void code_path__load(struct code_path *path, int to, int base, int64_t offset)
{
	struct path_value value = moved(path->registers[base], offset);
	size_t store = find_store(path, value);
	/* It may have been written on the way, with no room to note that. */
	bool unsure = path->stored == PATH_STORES && value.offset < 0 &&
		      path_value__is_from(value, path->stack_pointer);

	if (store < path->stored) {
		value = path->stores[store].value;
	} else if (unsure || value.base >= PATH_REGISTERS || value.loads == PATH_LOADS) {
		value = unknown;
	} else {
		value.slots[value.loads++] = value.offset;
		value.offset = 0;
	}
	set(path, to, value);
}

/* The first stores are kept, since those are a prologue's. */
void code_path__store(struct code_path *path, int from, int base, int64_t offset)
{
	struct path_value address = moved(path->registers[base], offset);
	size_t store = find_store(path, address);

	if (store == PATH_STORES || !are_related(address, path->registers[path->stack_pointer]))
		return;
	path->stored += store == path->stored;
	path->stores[store].address = address;
	path->stores[store].value = from < 0 ? unknown : path->registers[from];
}

bool code_path__restore(const struct code_path *path, uint8_t target, struct path_value value,
			struct unwind_rules *rules)
{
	struct path_value cfa = path->registers[path->stack_pointer], address = value;
	struct unwind_rule rule = {RULE_UNDEFINED, .target = target};

	if (path_value__is_from(value, target) && !value.offset)
		return true;
	if (value.loads) {
		address.offset = address.slots[--address.loads];
		address.slots[address.loads] = 0;
	}
	if (!value.loads && value.base < PATH_REGISTERS)
		rule = (struct unwind_rule){RULE_REGISTER, target, value.base,
					    .offset = value.offset};
	else if (value.loads && !value.offset && are_related(address, cfa))
		rule = (struct unwind_rule){RULE_SAVED, target,
					    .offset = address.offset - cfa.offset};
	rules->registers[rules->count++] = rule;
	return rule.kind != RULE_UNDEFINED;
}

bool code_path__describe(const struct code_path *path, uint8_t return_register, uint64_t preserved,
			 struct unwind_rules *rules)
{
	struct path_value cfa = path->registers[path->stack_pointer];

	/* One that comes from anywhere but the stack is that of another coroutine. */
	if (cfa.base >= PATH_REGISTERS || cfa.loads > 1 ||
	    (cfa.loads && (cfa.base != path->stack_pointer || cfa.offset < 0 || cfa.offset % WORD ||
			   cfa.offset / WORD > UINT8_MAX)))
		return false;
	unwind_rules__begin(rules, return_register, cfa.base, cfa.offset);
	if (cfa.loads)
		rules->cfa = (struct unwind_rule){RULE_LOADED, .base = cfa.base,
						  .size = (uint8_t)(cfa.offset / WORD),
						  .offset = cfa.slots[0]};
	for (uint8_t i = 0; i < PATH_REGISTERS; i++)
		if (preserved >> i & 1)
			code_path__restore(path, i, path->registers[i], rules);
	return true;
}

void path_search__begin(struct path_search *search, const struct machine_code *code)
{
	search->code = code;
	search->steps = search->target_count = search->waiting_count = 0;
}

bool path_search__step(struct path_search *search)
{
	return search->steps++ < STEPS_MAX;
}

static bool is_new_target(struct path_search *search, size_t target)
{
	if (target >= search->code->size)
		return false;
	for (size_t i = 0; i < search->target_count && i < PATH_TARGETS; i++)
		if (search->targets[i] == target)
			return false;
	search->targets[search->target_count++ % PATH_TARGETS] = target;
	return true;
}

/* It takes the way that leads further on, and so passes over unrolled loops. */
bool path_search__branch(struct path_search *search, struct code_path *path, size_t target,
			 bool conditional)
{
	bool taken = !conditional || target > path->at;

	if (!is_new_target(search, target))
		return conditional;
	if (conditional && search->waiting_count < PATHS_WAITING) {
		search->waiting[search->waiting_count] = *path;
		search->waiting[search->waiting_count++].at = taken ? path->at : target;
	}
	if (taken)
		path->at = target;
	return true;
}

bool path_search__next(struct path_search *search, struct code_path *path)
{
	if (!search->waiting_count)
		return false;
	*path = search->waiting[--search->waiting_count];
	return true;
}
