#include "symbols/call_frames.h"

#include <dwarf.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/macros.h"

struct call_frames {
	pthread_mutex_t lock; /* libdw fills its caches as it is asked */
	struct build_files files;
	Dwarf_CFI *eh_frame, *debug_frame;
	Dwarf *dwarf;
};

/* Go's programs have only this. Opening it reads all debug sections, so it is never tried idly. */
static void open_debug_frame(struct call_frames *frames, const struct elf_file *file)
{
	GElf_Shdr header;

	if (frames->dwarf || (!elf_file__section(file, ".debug_frame", &header) &&
			      !elf_file__section(file, ".zdebug_frame", &header)))
		return;
	frames->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	frames->debug_frame = dwarf_getcfi(frames->dwarf);
}

struct call_frames *call_frames__new(struct build_files *files)
{
	struct call_frames *frames = calloc(1, sizeof(*frames));
	GElf_Shdr header;

	if (!frames)
		return NULL;
	pthread_mutex_init(&frames->lock, NULL);
	frames->files = *files;
	*files = (struct build_files){0};
	if (elf_file__contents(elf_file__section(&frames->files.main, ".eh_frame", &header)))
		frames->eh_frame = dwarf_getcfi_elf(frames->files.main.elf);
	open_debug_frame(frames, &frames->files.main);
	open_debug_frame(frames, &frames->files.debug);
	elf_file__detach(&frames->files.main);
	elf_file__detach(&frames->files.debug);
	return frames;
}

void call_frames__free(struct call_frames *frames)
{
	if (!frames)
		return;
	dwarf_cfi_end(frames->eh_frame);
	dwarf_end(frames->dwarf);
	build_files__close(&frames->files);
	pthread_mutex_destroy(&frames->lock);
	free(frames);
}

static struct frame_rule simple_rule(enum rule_kind kind, Dwarf_Word base, Dwarf_Word offset)
{
	if (base >= DWARF_REGISTERS || (int64_t)offset != (int32_t)offset)
		return (struct frame_rule){.kind = RULE_UNDEFINED};
	return (struct frame_rule){.kind = kind, .base = (uint8_t)base, .offset = (int32_t)offset};
}

static struct frame_rule expression_rule(const Dwarf_Op *ops, size_t count)
{
	if (!count || count > UINT8_MAX)
		return (struct frame_rule){.kind = RULE_UNDEFINED};
	return (struct frame_rule){.kind = RULE_EXPRESSION, .ops = ops, .op_count = (uint8_t)count};
}

/* libdw spells the plain rules as expressions too, in the caller's own memory. */
static struct frame_rule plain_rule(const Dwarf_Op *ops, size_t count)
{
	bool value = ops[count - 1].atom == DW_OP_stack_value;
	bool moved = count > 1 && ops[1].atom == DW_OP_plus_uconst;

	if (ops[0].atom == DW_OP_regx)
		return simple_rule(RULE_REGISTER, ops[0].number, 0);
	return simple_rule(value ? RULE_VALUE : RULE_SAVED, 0, moved ? ops[1].number : 0);
}

static void compile(Dwarf_Frame *frame, struct frame_rules *rules)
{
	bool signal = false;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &signal);
	Dwarf_Op memory[3], *ops;
	size_t count;

	if (return_register < 0 || return_register >= DWARF_REGISTERS ||
	    dwarf_frame_cfa(frame, &ops, &count) || !count)
		return;
	rules->found = true;
	rules->signal = signal;
	rules->return_register = (uint8_t)return_register;
	rules->frame_address = count == 1 && ops->atom == DW_OP_bregx
				       ? simple_rule(RULE_REGISTER, ops->number, ops->number2)
				       : expression_rule(ops, count);
	for (int i = 0; i < DWARF_REGISTERS; i++) {
		struct frame_rule rule = {.kind = RULE_UNDEFINED};

		if (dwarf_frame_register(frame, i, memory, &ops, &count))
			count = 0;
		else if (count)
			rule = ops == memory ? plain_rule(ops, count) : expression_rule(ops, count);
		/* "Undefined" is believed only of the return address: libdw says it of %rbx too. */
		else if (!ops || i != return_register)
			continue;
		rule.target = (uint8_t)i;
		rules->registers[rules->count++] = rule;
	}
}

void call_frames__find(struct call_frames *frames, uint64_t address, struct frame_rules *rules)
{
	Dwarf_CFI *tables[] = {frames->eh_frame, frames->debug_frame};

	rules->found = rules->signal = false;
	rules->count = 0;
	pthread_mutex_lock(&frames->lock);
	for (size_t i = 0; i < ARRAY_SIZE(tables) && !rules->found; i++) {
		Dwarf_Frame *frame;

		if (!tables[i] || dwarf_cfi_addrframe(tables[i], address, &frame))
			continue;
		compile(frame, rules);
		free(frame);
	}
	pthread_mutex_unlock(&frames->lock);
}
