#include "runtime/sample_stack.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum step_need process_runtimes__step_need(const struct process_runtimes *all)
{
	enum step_need need = STEPS_NOWHERE;
	const struct runtime *runtime;

	for_each_runtime(runtime, all ? all->attached : 0) {
		if (runtime->step && need != STEPS_ANYWHERE)
			need = runtime->steps_only_in_generated_code ? STEPS_IN_GENERATED_CODE
								     : STEPS_ANYWHERE;
	}
	return need;
}

void sample_stack__begin(struct sample_stack *stack, const struct event *event,
			 const struct process_runtimes *all)
{
	const struct runtime *runtime;

	stack->sample.event = event;
	stack->sample.error = 0;
	stack->sample.frames.count = 0;
	stack->steppers = 0;
	for_each_runtime(runtime, ~0U) {
		enum language language = runtime->language;

		stack->serving[language] =
			all ? process_runtimes__find(all, language, event) : NULL;
		stack->steppers |= (uint32_t)(stack->serving[language] && runtime->step)
				   << language;
	}
}

/* Makes it the turn of one runtime. Returns whether the sample has a blob for that. */
static bool select_runtime(struct sample_stack *stack, enum language language)
{
	const struct runtime_blob *blob = &stack->sample.event->sample.raw->blob;
	struct runtime_process *process = stack->serving[language];
	bool is_own = blob->size && blob->language == language &&
		      (!blob->serial || (process && (blob->serial == process->entry.serial ||
						     blob->serial == process->parent_serial)));

	stack->sample.process = process;
	stack->sample.blob = byte_reader__at(blob->bytes, is_own ? blob->size : 0, 0);
	return is_own;
}

enum unwind_step sample_stack__step(void *context, struct unwind_cursor *cursor)
{
	struct sample_stack *stack = context;
	enum unwind_step result = STEP_DECLINED;
	const struct runtime *runtime;

	for_each_runtime(runtime, stack->steppers) {
		if (result != STEP_DECLINED || *stack->serving[runtime->language]->refusal)
			continue;
		select_runtime(stack, runtime->language);
		result = runtime->step(&stack->sample, cursor);
	}
	return result;
}

/* The frames stay in order of position, also where two runtimes add them. */
static void insert(struct runtime_sample *sample, struct placed_frame frame)
{
	size_t at = sample->frames.count;

	if (array__push(&sample->frames, frame)) {
		sample->error = -ENOMEM;
		return;
	}
	for (; at && sample->frames.items[at - 1].position > frame.position; at--)
		sample->frames.items[at] = sample->frames.items[at - 1];
	sample->frames.items[at] = frame;
}

void runtime_sample__add(struct runtime_sample *sample, struct placed_frame frame)
{
	if (frame.function)
		insert(sample, frame);
	else
		sample->error = -ENOMEM;
}

void runtime_sample__hide(struct runtime_sample *sample, uint32_t position)
{
	insert(sample, (struct placed_frame){.position = position, .replaces = true});
}

/* Drops the frames that lay inside native ones from @depth on. */
static void cut_frames(struct runtime_sample *sample, uint32_t depth)
{
	while (sample->frames.count &&
	       sample->frames.items[sample->frames.count - 1].position >= depth)
		sample->frames.count--;
}

static void decode(struct sample_stack *stack)
{
	struct runtime_sample *sample = &stack->sample;
	const struct runtime_blob *blob = &sample->event->sample.raw->blob;
	const struct runtime *runtime = blob->size ? runtimes[blob->language] : NULL;
	const uint32_t depth = sample->depth;

	if (!sample->set || !runtime || !runtime->decode || !depth ||
	    !select_runtime(stack, blob->language))
		return;
	runtime->decode(sample);
	if (sample->depth < depth)
		cut_frames(sample, sample->depth);
}

static struct stack_frame *merge(const struct runtime_sample *sample, struct stack_frame *out)
{
	size_t next = 0;

	for (uint32_t i = 0; i <= sample->depth; i++) {
		bool replaced = false;

		for (; next < sample->frames.count && sample->frames.items[next].position <= i;
		     next++) {
			const struct placed_frame *frame = &sample->frames.items[next];

			if (frame->function)
				*out++ = (struct stack_frame){
					.function = frame->function, frame->line, STACK_SCRIPT};
			replaced |= frame->replaces;
		}
		if (i < sample->depth)
			*out++ =
				(struct stack_frame){.address = sample->addresses[i],
						     .kind = replaced ? STACK_RUNTIME : STACK_USER};
	}
	return out;
}

int sample_stack__finish(struct sample_stack *stack, const struct native_chain *chain,
			 struct sample_event *event)
{
	struct runtime_sample *sample = &stack->sample;
	struct stack_frame *end;

	sample->addresses = chain->addresses;
	sample->stack_pointers = chain->stack_pointers;
	sample->depth = chain->depth;
	sample->end = chain->end;
	cut_frames(sample, chain->depth);
	decode(stack);
	if (sample->error || array__reserve(&stack->frames, event->kernel_depth + sample->depth +
								    sample->frames.count + 1))
		return -ENOMEM;
	end = stack->frames.items;
	for (uint32_t i = 0; i < event->kernel_depth; i++)
		*end++ = event->frames[i];
	end = merge(sample, end);
	event->frames = stack->frames.items;
	event->depth = (uint32_t)(end - stack->frames.items);
	event->chain_end = sample->end;
	event->raw = NULL;
	return 0;
}

void sample_stack__release(struct sample_stack *stack)
{
	free(stack->sample.frames.items);
	free(stack->frames.items);
}
