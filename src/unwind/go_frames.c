#include "unwind/go_frames.h"

#include <elf.h>
#include <string.h>

#define WORD 8
#define SWITCH_PLACEHOLDER "runtime.systemstack_switch"
#define PROLOGUE_SIZE 16
#define FRAME_SIZE_MAX (1 << 30)

static bool is_one_of(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

/* Of a function that has moved to another stack and made a call there. */
static enum frame_layout layout_of_switch(const char *name)
{
	static const char *const returning[] = {"runtime.systemstack", "runtime.asmcgocall", NULL};
	/* These leave the goroutine for the scheduler, and it may already run elsewhere. */
	static const char *const final[] = {"runtime.mcall", "runtime.morestack", "runtime.clone",
					    NULL};

	/* It opens a frame of its usual size on the goroutine's stack, where Go had called C. */
	if (!strcmp(name, "runtime.cgocallback"))
		return LAYOUT_RULES;
	if (is_one_of(name, returning))
		return LAYOUT_GO_SWITCH;
	return is_one_of(name, final) ? LAYOUT_ROOT : LAYOUT_FRAME_POINTER;
}

static void describe(unsigned int machine, int32_t size, struct unwind_rules *rules)
{
	if (machine == EM_X86_64) {
		unwind_rules__begin(rules, X86_64_IP, X86_64_SP, size + WORD);
		unwind_rules__save(rules, X86_64_IP, -WORD);
		if (size)
			unwind_rules__save(rules, X86_64_FP, -2 * WORD);
		return;
	}
	unwind_rules__begin(rules, ARM64_LR, ARM64_SP, size);
	if (size) {
		unwind_rules__save(rules, ARM64_LR, -size);
		unwind_rules__save(rules, ARM64_FP, -size - WORD);
	}
}

/* Go leaves a function's own address as a return address where a goroutine has called C. */
static bool stands_for_switch(const struct go_table *table, uint64_t address)
{
	struct go_function next;

	return go_table__find(table, address, &next) && next.start == address &&
	       !strcmp(next.name, SWITCH_PLACEHOLDER);
}

bool go_frames__find(const struct go_table *table, unsigned int machine, uint64_t address,
		     bool interrupted, struct unwind_rules *rules)
{
	/* The runtime makes it seem that the interrupted code called these. */
	static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic", NULL};
	struct go_function function;
	int32_t size;
	bool found = go_table__find(table, address, &function);

	if (found && !interrupted && address + 1 == function.end &&
	    stands_for_switch(table, address + 1))
		found = go_table__find(table, ++address, &function);
	if (!found || !go_table__value(table, &function, function.frame_sizes, address, &size) ||
	    size < 0 || size > FRAME_SIZE_MAX)
		return false;
	describe(machine, size, rules);
	rules->signal = is_one_of(function.name, injected);
	/* To do so on arm64 it pushes the link register, in a frame that the table leaves out. */
	if (rules->signal && machine == EM_AARCH64)
		rules->cfa.offset += 2 * WORD;
	for (int i = 0; rules->signal && machine == EM_AARCH64 && i < rules->count; i++)
		rules->registers[i].offset -= 2 * WORD;
	rules->placeholder = !interrupted && !strcmp(function.name, SWITCH_PLACEHOLDER);
	rules->first_byte = address == function.start;
	rules->last_byte = address + 1 == function.end;
	if (function.outermost)
		rules->layout = LAYOUT_ROOT;
	else if (function.writes_sp)
		rules->layout = layout_of_switch(function.name);
	/*
	 * Such a function may be on either stack, and at its ends has no frame pointer of its own.
	 */
	if (interrupted && function.writes_sp && !function.outermost &&
	    (rules->layout == LAYOUT_GO_SWITCH ||
	     (rules->layout == LAYOUT_FRAME_POINTER &&
	      (size <= WORD || address - function.start < PROLOGUE_SIZE))))
		rules->layout = LAYOUT_UNKNOWN;
	return true;
}
