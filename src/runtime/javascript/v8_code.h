/*
 * The machine code that V8 has compiled, which alone says what was inlined. It is read after the
 * sample, when other code may have taken its place, so it counts only with one of two proofs:
 *
 *  - It belongs to the frame's function, and has the bytes that the hook saw at the frame's place.
 *  - The same optimization was known to be there both before and after the sample.
 */
#pragma once

#include "runtime/javascript/v8_functions.h"

struct v8_inlining {
	struct v8_function *function; /* NULL if it could not be read */
	struct v8_position call;
};

/* What is read again to see whether the code has changed. */
struct v8_code_header {
	uint64_t address; /* of the object that holds the instructions */
	uint64_t start, size; /* of those */
	uint64_t optimization; /* its number plus 1, or 0 if the code is not optimized */
	struct v8_identity owner; /* of optimized code */
	uint64_t bytecode; /* of baseline code */
};

struct v8_code {
	struct v8_code_header header;
	uint64_t since, until; /* it is known to have been there all that time */
	struct buffer bytes; /* of the instructions, with room for a print on each side */
	struct v8_function *function; /* of optimized code */
	struct v8_positions positions;
	ARRAY(struct v8_inlining) inlinings;
};

struct v8_codes {
	ARRAY(struct v8_code *) list; /* by address, and apart */
	uint64_t holder_map; /* the first word of the last object that held instructions */
};

/* What a sample knows of the code that a frame runs. */
struct v8_sighting {
	uint64_t address; /* in the current instruction */
	const struct v8_identity *identity; /* NULL outside the function's frame */
	uint64_t print, print_end; /* of the bytes up to there; or 0 */
};

/* The code that ran there, or NULL. It lasts until the next call. */
const struct v8_code *v8_codes__find(struct v8_codes *codes, struct v8_functions *functions,
				     struct runtime_sample *sample, const struct v8_sighting *seen);

/* It is empty and usable afterwards. */
void v8_codes__release(struct v8_codes *codes);
