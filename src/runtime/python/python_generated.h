/* CPython's generated code: the trampolines of `-X perf`, and what its JIT compiles. */
#pragma once

#include "runtime/python/python_binary.h"
#include "runtime/frame_placement.h"

/* Notes in @python where the loop's calls of compiled code may return to. 0 or -ENOMEM. */
int python_generated__probe(const struct elf_file *file, struct python_binary *python);

/* Steps out of such code where it keeps no frame pointer. */
enum unwind_step python_generated__step(struct runtime_sample *sample,
					struct unwind_cursor *cursor);

/* Whether a native frame is in such code. */
bool python_generated__holds(const struct runtime_sample *sample, uint32_t position);

/* Hides such code where it has called the loop of a placed frame. */
void python_generated__hide_trampolines(struct runtime_sample *sample,
					const struct copied_stack *stack);
