/* Puts a sample's stack together: the kernel's frames, the unwinder's and those of its runtimes. */
#pragma once

#include "runtime/runtime_set.h"

/* Serves one sample after another. Zero it, and set ->sample.set unless no runtime is wanted. */
struct sample_stack {
	struct runtime_sample sample;
	struct runtime_process *serving[LANGUAGES];
	uint32_t steppers; /* a bit for each of those that takes steps */
	ARRAY(struct stack_frame) frames;
};

/* Where a walk needs sample_stack__step(), and so the main thread. */
enum step_need {
	STEPS_NOWHERE,
	STEPS_IN_GENERATED_CODE,
	STEPS_ANYWHERE,
};

enum step_need process_runtimes__step_need(const struct process_runtimes *all);

/* @all may be NULL. */
void sample_stack__begin(struct sample_stack *stack, const struct event *event,
			 const struct process_runtimes *all);

/* An unwind_request's ->step(), for a @context that is the stack. */
enum unwind_step sample_stack__step(void *context, struct unwind_cursor *cursor);

/* What the unwinder found. The stack pointers are needed only for a sample with a blob. */
struct native_chain {
	const uint64_t *addresses, *stack_pointers;
	uint32_t depth;
	enum chain_end end;
};

/* Gives @event its frames, which last until the next begin. 0 or -ENOMEM. */
int sample_stack__finish(struct sample_stack *stack, const struct native_chain *chain,
			 struct sample_event *event);
void sample_stack__release(struct sample_stack *stack);
