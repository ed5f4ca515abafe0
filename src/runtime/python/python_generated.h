/* CPython's generated code: the trampolines of `-X perf`, and what its JIT compiles. */
#pragma once

#include "runtime/python/python_binary.h"
#include "runtime/python/python_frames.h"

/* Notes in @python where the loop's calls of compiled code may return to. 0 or -ENOMEM. */
int python_generated__probe(const struct elf_file *file, struct python_binary *python);

/* Steps out of such code where it keeps no frame pointer. */
enum unwind_step python_generated__step(struct runtime_sample *sample,
					struct unwind_cursor *cursor);

/* Adds @frames, which have their places, so that they stand for such code beside a loop too. */
void python_generated__add_frames(struct runtime_sample *sample,
				  const struct python_frames *frames);
