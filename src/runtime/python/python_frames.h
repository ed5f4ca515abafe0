/* Turns the hook's copy of a Python stack into frames with names and lines. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "bpf/runtime/python/python_messages.h"
#include "runtime/runtime.h"

/* The frames that one call of the evaluation loop runs. There may be none. */
struct python_call {
	uint64_t anchor; /* as in struct python_frame */
	uint32_t end; /* its frames follow those of the call before, up to here */
};

struct decoded_code {
	const struct script_function *function;
	struct python_code code;
	struct byte_reader table;
	int32_t offset; /* whose line was last looked up */
	uint32_t line;
};

/* Zero is empty. */
struct python_frames {
	ARRAY(struct placed_frame) frames; /* innermost first, and not yet placed */
	ARRAY(struct python_call) calls;

	ARRAY(struct decoded_code) codes;
	struct buffer text;
};

/* @copy holds what follows @head. 0, -EBADMSG or -ENOMEM. */
int python_frames__read(struct python_frames *frames, struct runtime_sample *sample,
			const struct python_head *head, struct byte_reader copy);
void python_frames__release(struct python_frames *frames);
