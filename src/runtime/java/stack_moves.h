/* What the next few instructions of HotSpot's code do to the stack pointer, up to a jump. */
#pragma once

#include "event/chain.h"

#define CODE_AHEAD 128 /* bytes that are looked at */

struct stack_moves {
	int64_t last; /* how far they move it */
	int64_t pushed; /* the bytes below the frame that they take off again */
	bool saves_frame_pointer;
};

/* A @prologue ends where @code does. Its jumps only leave it when a check fails. */
struct stack_moves stack_moves__find(const struct stack_region *code, bool is_arm64, bool prologue);
