/* Puts Python frames in the place of the native frames of the loop that runs them. */
#pragma once

#include "runtime/python/python_binary.h"
#include "runtime/python/python_frames.h"

/*
 * Gives each of @frames its position among the native frames of @sample. Frames whose loop lies
 * beyond the end of a truncated chain follow that end. Returns false if the two stacks contradict
 * each other.
 */
bool python_merge__place(struct python_frames *frames, bool cut, const struct mapped_python *python,
			 const struct runtime_sample *sample);
