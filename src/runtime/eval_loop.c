#include "runtime/eval_loop.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/probe.h"

#define JIT_FRAMES_MAX 1024 /* bytes of stack */
#define LOOP_FRAME_MAX 8192
#define DIRECT_CALL_SIZE 5

void eval_loop__release(struct eval_loop *loop)
{
	free(loop->ranges.items);
	free(loop->jit_returns.items);
}

const struct loop_range *eval_loop__find(const struct eval_loop *loop, uint64_t address)
{
	for (size_t i = 0; i < loop->ranges.count; i++)
		if (address >= loop->ranges.items[i].start && address < loop->ranges.items[i].end)
			return &loop->ranges.items[i];
	return NULL;
}

uint8_t *loop_range__read(struct loop_range range, const struct elf_file *file, size_t *size)
{
	uint8_t *code;

	*size = MIN(range.end - range.start, LOOP_SIZE_MAX);
	code = calloc(1, *size + sizeof(uint64_t));
	if (code)
		probe__read(file, range.start, code, *size);
	return code;
}

/* The size of the x86-64 instruction at @address, if it may call compiled code; else 0. */
static size_t jit_call_size(const uint8_t *code, uint64_t address, uint64_t jit_entry)
{
	static const uint8_t by_mode[] = {2, 3, 6, 2};
	int32_t distance;

	memcpy(&distance, code + 1, sizeof(distance));
	if (code[0] == 0xe8 && address + DIRECT_CALL_SIZE + (uint64_t)distance == jit_entry)
		return DIRECT_CALL_SIZE;
	if (code[0] == 0xff && code[1] == 0x15)
		return 6;
	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return 0;
	return by_mode[code[1] >> 6] + (code[1] >> 6 != 3 && (code[1] & 7) == 4);
}

int eval_loop__note_calls(struct eval_loop *loop, const struct elf_file *file,
			  struct loop_range range, uint64_t jit_entry)
{
	size_t size;
	uint8_t *code = loop_range__read(range, file, &size);
	int ret = code ? 0 : -ENOMEM;

	for (size_t at = 0; !ret && at < size; at++) {
		size_t call = jit_call_size(code + at, range.start + at, jit_entry);

		ret = call ? array__push(&loop->jit_returns, range.start + at + call) : 0;
	}
	free(code);
	return ret;
}

static bool is_jit_return(const struct eval_loop *loop, uint64_t address)
{
	for (size_t i = 0; i < loop->jit_returns.count; i++)
		if (loop->jit_returns.items[i] == address)
			return true;
	return false;
}

enum unwind_step unwind_cursor__return(struct unwind_cursor *cursor, uint64_t address, uint64_t sp)
{
	thread_state__set(cursor->state, cursor->machine->stack_pointer, sp);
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
enum unwind_step eval_loop__leave_jit_code(const struct eval_loop *loop,
					   const struct runtime_sample *sample,
					   struct unwind_cursor *cursor)
{
	const uint64_t sp = cursor->state->registers[cursor->machine->stack_pointer];
	const struct runtime_process *process = sample->process;
	uint64_t word;

	for (uint64_t slot = sp;
	     slot < sp + JIT_FRAMES_MAX && thread_state__load(cursor->state, slot, &word);
	     slot += sizeof(word)) {
		if (!mapping__holds(&process->mapping, word) ||
		    !is_jit_return(loop, word + process->mapped.bias))
			continue;
		recover_registers(sample, cursor, sp, slot);
		return unwind_cursor__return(cursor, word, slot + sizeof(word));
	}
	return STEP_DECLINED;
}
