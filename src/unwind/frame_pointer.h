/*
 * Generated code that keeps no frame pointer leaves the register as some caller had it, so a step
 * by it passes over frames and arrives somewhere that looks right.
 */
#pragma once

#include "model/maps.h"
#include "unwind/machine.h"
#include "unwind/thread_state.h"

/*
 * Whether the frame pointer is shown to be the frame's own: no return address lies between the
 * stack pointer and it. One that an earlier call left there looks the same, so false proves
 * nothing.
 */
bool frame_pointer__is_own(const struct machine *machine, const struct maps *maps,
			   struct thread_state *state, uint64_t ip);

/*
 * As step__by_frame_pointer(), but code that was @interrupted may have made no frame. If it is
 * about to jump away with a return address on top of the stack, that is its caller. If such an
 * address is there and the code does not tell, there is no step.
 */
bool frame_pointer__step(const struct machine *machine, const struct maps *maps,
			 const struct unwind_rules *rules, bool interrupted,
			 struct thread_state *state, uint64_t *ip);
