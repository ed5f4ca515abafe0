#include "runtime/python/python_generated.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/probe.h"

#define LOOP_SIZE_MAX (1U << 20)
#define JIT_FRAMES_MAX 1024 /* bytes of stack */
#define LOOP_FRAME_MAX 8192
#define TRAMPOLINE_FRAME 8
#define DIRECT_CALL_SIZE 5

/* The size of the x86-64 instruction at @address, if it may call compiled code; else 0. */
static size_t jit_call_size(const struct python_binary *python, const uint8_t *code,
			    uint64_t address)
{
	static const uint8_t by_mode[] = {2, 3, 6, 2};
	int32_t distance;

	memcpy(&distance, code + 1, sizeof(distance));
	if (code[0] == 0xe8 && address + DIRECT_CALL_SIZE + (uint64_t)distance == python->jit_entry)
		return DIRECT_CALL_SIZE;
	if (code[0] == 0xff && code[1] == 0x15)
		return 6;
	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return 0;
	return by_mode[code[1] >> 6] + (code[1] >> 6 != 3 && (code[1] & 7) == 4);
}

static int note_calls(const struct elf_file *file, const struct loop_range *range,
		      struct python_binary *python)
{
	const size_t size = MIN(range->end - range->start, LOOP_SIZE_MAX);
	uint8_t *code = calloc(1, size + DIRECT_CALL_SIZE);
	int ret = code ? 0 : -ENOMEM;

	if (code)
		probe__read(file, range->start, code, size);
	for (size_t at = 0; !ret && at < size; at++) {
		size_t call = jit_call_size(python, code + at, range->start + at);

		ret = call ? array__push(&python->jit_returns, range->start + at + call) : 0;
	}
	free(code);
	return ret;
}

int python_generated__probe(const struct elf_file *file, struct python_binary *python)
{
	const bool wanted = file->header.e_machine == EM_X86_64 && python->minor >= 13;
	int ret = 0;

	for (size_t i = 0; wanted && !ret && i < python->loop.count; i++)
		ret = note_calls(file, &python->loop.items[i], python);
	return ret;
}

static bool is_jit_return(const struct python_binary *python, uint64_t address)
{
	for (size_t i = 0; i < python->jit_returns.count; i++)
		if (python->jit_returns.items[i] == address)
			return true;
	return false;
}

static enum unwind_step return_by(struct unwind_cursor *cursor, uint64_t slot, uint64_t address)
{
	thread_state__set(cursor->state, cursor->machine->stack_pointer, slot + sizeof(address));
	cursor->ip = address;
	cursor->interrupted = false;
	return STEP_TAKEN;
}

/* Whether a return address follows the word at @candidate, in the frame that lies above @slot. */
static bool is_frame_record(const struct runtime_sample *sample, struct thread_state *state,
			    uint64_t slot, uint64_t candidate)
{
	const struct mapping *mapping;
	uint64_t caller;

	if (candidate - slot - 1 >= LOOP_FRAME_MAX ||
	    !thread_state__load(state, candidate + sizeof(caller), &caller))
		return false;
	mapping = maps__find(sample->event->sample.maps, caller);
	return mapping && (mapping->prot & PROT_EXEC);
}

/* If the loop has a frame pointer, compiled code has either kept it or saved it below @slot. */
static void recover_registers(const struct runtime_sample *sample, struct unwind_cursor *cursor,
			      uint64_t sp, uint64_t slot)
{
	struct thread_state *state = cursor->state;
	uint64_t candidate = 0;

	thread_state__get(state, cursor->machine->frame_pointer, &candidate);
	state->known = 0;
	for (uint64_t at = slot; !is_frame_record(sample, state, slot, candidate);) {
		at -= sizeof(candidate);
		if (at < sp || !thread_state__load(state, at, &candidate))
			return;
	}
	thread_state__set(state, cursor->machine->frame_pointer, candidate);
}

/*
 * Only the loop calls compiled code, whose frames are smaller than its own. So the first return
 * address of such a call is the true one: that of an earlier, nested loop lay further down.
 */
static enum unwind_step leave_jit_code(const struct runtime_sample *sample,
				       struct unwind_cursor *cursor, uint64_t sp)
{
	const struct runtime_process *process = sample->process;
	uint64_t word;

	for (uint64_t slot = sp;
	     slot < sp + JIT_FRAMES_MAX && thread_state__load(cursor->state, slot, &word);
	     slot += sizeof(word)) {
		if (!mapping__holds(&process->mapping, word) ||
		    !is_jit_return(process->mapped.build->data, word + process->mapped.bias))
			continue;
		recover_registers(sample, cursor, sp, slot);
		return return_by(cursor, slot, word);
	}
	return STEP_DECLINED;
}

enum unwind_step python_generated__step(struct runtime_sample *sample, struct unwind_cursor *cursor)
{
	const struct runtime_process *process = sample->process;
	const struct mapped_python python = {process->mapped.build->data, process->mapped.bias};
	uint64_t sp = cursor->state->registers[cursor->machine->stack_pointer], word;
	struct python_process *state = process->state;
	const bool calls_loop = cursor->index && state->in_loop;
	const bool is_private_code = cursor->mapping->image->info.kind == IMAGE_ANON &&
				     !(cursor->mapping->prot & PROT_WRITE);

	state->in_loop = mapped_python__loop_at(&python, cursor->ip - !cursor->interrupted);
	if (!is_private_code || cursor->machine->elf_machine != EM_X86_64 ||
	    python.binary->minor < 12)
		return STEP_DECLINED;
	if (calls_loop && thread_state__load(cursor->state, sp + TRAMPOLINE_FRAME, &word) &&
	    mapping__holds(&process->mapping, word) && python.binary->minor < 14)
		return return_by(cursor, sp + TRAMPOLINE_FRAME, word);
	return calls_loop ? STEP_DECLINED : leave_jit_code(sample, cursor, sp);
}

static bool is_generated(const struct runtime_sample *sample, uint32_t position)
{
	const struct mapping *mapping =
		position < sample->depth
			? maps__find(sample->event->sample.maps, sample->addresses[position])
			: NULL;

	return mapping && mapping->image->info.kind == IMAGE_ANON;
}

void python_generated__add_frames(struct runtime_sample *sample, const struct python_frames *frames)
{
	uint32_t loop = UINT32_MAX, first = 0;

	for (size_t i = 0; i < frames->frames.count; i++) {
		struct placed_frame frame = frames->frames.items[i];

		if (frame.position != loop) {
			for (first = loop = frame.position;
			     frame.replaces && first && is_generated(sample, first - 1); first--)
				runtime_sample__hide(sample, first);
			if (is_generated(sample, loop + 1))
				runtime_sample__hide(sample, loop + 1);
		}
		frame.position = first;
		runtime_sample__add(sample, frame);
	}
}
