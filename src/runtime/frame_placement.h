/* Puts an interpreter's frames in the place of the native frames of the loop that runs them. */
#pragma once

#include "runtime/copied_stack.h"
#include "runtime/eval_loop.h"

/*
 * Gives each frame its position among the native frames of @sample. Frames whose loop lies beyond
 * the end of a truncated chain follow that end. @bias turns the sample's addresses into the loop's.
 * Returns false if the two stacks contradict each other.
 */
bool copied_stack__place(struct copied_stack *stack, const struct eval_loop *loop, uint64_t bias,
			 const struct runtime_sample *sample);

/* Whether that native frame, which lies just inside a loop's, only runs the loop's frames too. */
typedef bool (*runs_frames_fn)(const struct runtime_sample *sample, uint32_t position);

/* Adds the placed frames to the sample. */
void copied_stack__add(const struct copied_stack *stack, struct runtime_sample *sample,
		       runs_frames_fn runs_frames);

/* Reads, places and adds the blob of a hook that went by the entry of the sample's process. */
void copied_stack__decode(struct runtime_sample *sample, const struct copy_format *format,
			  const struct eval_loop *loop, runs_frames_fn runs_frames);

/* The mapping of the native frame at @position, if there is one and it belongs to no file. */
const struct mapping *runtime_sample__generated_code(const struct runtime_sample *sample,
						     uint32_t position);
