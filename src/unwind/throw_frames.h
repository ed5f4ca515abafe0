/*
 * libgcc ends a throw by writing the catching function's registers over those that its own frame
 * has saved. From then on that frame's table leads to a wrong caller.
 */
#pragma once

#include "elf/cfi.h"
#include "unwind/frame_ranges.h"

/* Adds the code that runs from that moment on, in any copy of libgcc. 0 or -ENOMEM. */
int throw_frames__find(const struct elf_file *file, const struct cfi *cfi,
		       struct frame_ranges *ranges);
