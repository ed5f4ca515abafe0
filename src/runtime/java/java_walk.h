/* Walks one run of frames in HotSpot's own code: from the innermost to the native code that called.
 */
#pragma once

#include "runtime/java/jvm.h"
#include "unwind/machine.h"
#include "unwind/thread_state.h"

struct java_frame {
	const struct script_function *function; /* NULL if it cannot be shown to be the sample's */
	uint32_t line;
};

/* A frame, as its callee would return to it. */
struct frame_position {
	uint64_t pc, sp, fp;
};

struct java_walk {
	struct jvm *jvm;
	const struct machine *machine;
	struct thread_state *state; /* at the first frame */
	uint64_t time;
	struct java_frame *frames;
	uint32_t count, limit;
	enum chain_end end; /* CHAIN_UNSTATED until the walk ends short of native code */
};

/*
 * Adds the frames from @pc on, which lies in a code heap. Returns true with the native frame that
 * follows them in @caller, or else sets ->end.
 */
bool java_walk__run(struct java_walk *walk, uint64_t pc, bool interrupted,
		    struct frame_position *caller);
