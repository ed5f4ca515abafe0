/* One frame of a sample's stack, whether the kernel's, a program's own or a language's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "event/script_function.h"

enum stack_frame_kind {
	STACK_KERNEL,
	STACK_USER,
	/* User code that only runs the script frames before it, which are shown in its place. */
	STACK_RUNTIME,
	STACK_SCRIPT,
};

struct stack_frame {
	union {
		uint64_t address;
		const struct script_function *function; /* of STACK_SCRIPT */
	};
	uint32_t line; /* of STACK_SCRIPT; 0 if it is not known */
	enum stack_frame_kind kind;
};

/* Makes frames of @count addresses. Returns their end. */
static inline struct stack_frame *stack_frames__put(struct stack_frame *frames,
						    enum stack_frame_kind kind,
						    const uint64_t *addresses, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*frames++ = (struct stack_frame){.address = addresses[i], .kind = kind};
	return frames;
}
