#include "runtime/python/python_generated.h"

#define TRAMPOLINE_FRAME 8

int python_generated__probe(const struct elf_file *file, struct python_binary *python)
{
	const bool wanted = file->header.e_machine == EM_X86_64 && python->minor >= 13;
	int ret = 0;

	for (size_t i = 0; wanted && !ret && i < python->loop.ranges.count; i++)
		ret = eval_loop__note_calls(&python->loop, file, python->loop.ranges.items[i],
					    python->jit_entry);
	return ret;
}

enum unwind_step python_generated__step(struct runtime_sample *sample, struct unwind_cursor *cursor)
{
	const struct runtime_process *process = sample->process;
	const struct python_binary *python = process->mapped.build->data;
	uint64_t sp = cursor->state->registers[cursor->machine->stack_pointer], word;
	struct python_process *state = process->state;
	const bool calls_loop = cursor->index && state->in_loop;
	const bool is_private_code = cursor->mapping->image->info.kind == IMAGE_ANON &&
				     !(cursor->mapping->prot & PROT_WRITE);

	state->in_loop = eval_loop__find(&python->loop,
					 cursor->ip - !cursor->interrupted + process->mapped.bias);
	if (!is_private_code || cursor->machine->elf_machine != EM_X86_64 || python->minor < 12)
		return STEP_DECLINED;
	if (calls_loop && thread_state__load(cursor->state, sp + TRAMPOLINE_FRAME, &word) &&
	    mapping__holds(&process->mapping, word) && python->minor < 14)
		return unwind_cursor__return(cursor, word, sp + TRAMPOLINE_FRAME + sizeof(word));
	return calls_loop ? STEP_DECLINED
			  : eval_loop__leave_jit_code(&python->loop, sample, cursor);
}

bool python_generated__holds(const struct runtime_sample *sample, uint32_t position)
{
	return runtime_sample__generated_code(sample, position);
}

void python_generated__hide_trampolines(struct runtime_sample *sample,
					const struct copied_stack *stack)
{
	for (size_t i = 0; i < stack->frames.count; i++) {
		const uint32_t loop = stack->frames.items[i].position;

		if ((!i || loop != stack->frames.items[i - 1].position) &&
		    python_generated__holds(sample, loop + 1))
			runtime_sample__hide(sample, loop + 1);
	}
}
