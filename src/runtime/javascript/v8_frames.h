/* Steps through V8's frames, and names those that the hook has identified. */
#pragma once

#include "runtime/javascript/v8_code.h"

struct v8_copied_frame {
	struct v8_frame frame;
	struct byte_reader description;
};

/* Of one process. Zero is empty, but for ->functions.heap. */
struct v8_frames {
	struct v8_functions functions;
	struct v8_codes codes;
	struct v8_cache cache; /* for ->functions.heap */
	ARRAY(struct v8_copied_frame) copied; /* of the sample in hand */
	size_t next; /* the first of those that the walk has not passed */
};

/* The runtime's ->step(). @v8 is the file that holds V8. */
enum unwind_step v8_frames__step(struct v8_frames *frames, const struct image *v8,
				 struct runtime_sample *sample, struct unwind_cursor *cursor);

void v8_frames__release(struct v8_frames *frames);
