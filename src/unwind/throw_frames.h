/*
 * libgcc ends a throw by writing the catching function's registers over those that its own frame
 * has saved. From then on that frame's table leads to a wrong caller.
 */
#pragma once

#include "elf/cfi.h"
#include "unwind/frame_ranges.h"
#include "unwind/machine.h"
#include "unwind/thread_state.h"

/* Adds the code that runs from that moment on, in any copy of libgcc. 0 or -ENOMEM. */
int throw_frames__find(const struct elf_file *file, const struct cfi *cfi,
		       struct frame_ranges *ranges);

/*
 * For a frame of LAYOUT_THROW that began at @sp, once a step by its @rules has made @caller: puts
 * the true return address in *@ip, and forgets the registers that were written over.
 */
bool throw_frames__mend(const struct machine *machine, const struct unwind_rules *rules,
			uint64_t sp, struct thread_state *caller, uint64_t *ip);
