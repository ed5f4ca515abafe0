/* Turns a hook's copy of an interpreter's stack into frames with names and lines. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "bpf/runtime/frame_messages.h"
#include "runtime/runtime.h"

/* The frames that one call of the evaluation loop runs. There may be none. */
struct loop_call {
	uint64_t anchor; /* as in struct copied_frame */
	uint32_t end; /* its frames follow those of the call before, up to here */
};

struct decoded_function {
	const struct script_function *function;
	struct copied_function copied;
	struct byte_reader parts[FUNCTION_PARTS];
	int32_t place; /* whose line was last looked up */
	uint32_t line;
};

/* What differs between languages. */
struct copy_format {
	enum language language;
	/* Appends the text of PART_NAME, with its owner, or of PART_FILE. */
	void (*spell)(struct buffer *out, const struct decoded_function *function,
		      enum function_part part);
	/* The @size bytes at @address that the hook could not read, if they are known. May be NULL.
	 */
	struct byte_reader (*find_absent)(struct runtime_sample *sample, uint64_t address,
					  size_t size);
	/* NULL if the hook gives lines. */
	uint32_t (*find_line)(unsigned int version, struct byte_reader table, int32_t first_line,
			      int32_t place);
};

/* Zero is empty. */
struct copied_stack {
	struct copy_head head;
	ARRAY(struct placed_frame) frames; /* innermost first, and not yet placed */
	ARRAY(struct loop_call) calls; /* any frames after the last have no loop on this stack */

	ARRAY(struct decoded_function) functions;
	struct decoded_function last; /* has the latest part of each kind */
	struct buffer text;
};

/* Reads the sample's blob. False if that is corrupt, or after setting the sample's error. */
bool copied_stack__read(struct copied_stack *stack, const struct copy_format *format,
			struct runtime_sample *sample);
void copied_stack__release(struct copied_stack *stack);

/* Appends a part whose characters are bytes, up to any NUL. */
void copied_part__spell(struct buffer *out, struct byte_reader part);
