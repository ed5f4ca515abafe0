/* Regular expressions that pick frames, as pprof's do: by function, source file or binary. */
#pragma once

#include <regex.h>

#include "base/error.h"
#include "profile/profile.h"

struct frame_pattern {
	const char *text;
	bool is_literal; /* then there is no ->regex */
	regex_t regex;
	bool found; /* some frame has matched */
};

/* Any of them may match. Zero is empty. */
typedef ARRAY(struct frame_pattern) frame_patterns;

/* It borrows @text. 0, -ENOMEM, or -EINVAL with the reason in @err. */
int frame_patterns__add(frame_patterns *patterns, const char *text, struct error *err);
void frame_patterns__release(frame_patterns *patterns);

/* Sets @bit in @marks, which is by frame, for each frame of a prepared profile that matches. */
void frame_patterns__mark(frame_patterns *patterns, const struct profile *profile, uint8_t *marks,
			  uint8_t bit);
