/* V8's tables from an offset in bytecode or machine code to a position in the source. */
#pragma once

#include "runtime/javascript/v8_heap.h"

struct v8_position {
	uint32_t offset; /* in the code, from which it holds */
	int32_t source; /* counts characters in the script, or is -1 */
	int32_t inlining; /* which inlined call it lies in, or -1 */
};

struct v8_positions {
	ARRAY(struct v8_position) list;
};

/* From V8's SourcePosition. */
struct v8_position v8_position__unpack(uint64_t bits);

/* Reads the ByteArray @table. 0, -ENOMEM, or -ENOENT if it is none. */
int v8_positions__read(struct v8_positions *positions, const struct v8_heap *heap, uint64_t table);
/* The same for baseline code, whose source is its @bytecode. */
int v8_positions__read_baseline(struct v8_positions *positions, const struct v8_heap *heap,
				uint64_t table, uint64_t bytecode);
struct v8_position v8_positions__find(const struct v8_positions *positions, uint32_t offset);

/* The line of a position in the source, or 0. @lines may be NULL. */
uint32_t v8_lines__find(const struct v8_lines *lines, int64_t source);
