/* What is known of one build of V8: its version's offsets, and the types' numbers that it exports.
 */
#pragma once

#include "bpf/runtime/javascript/javascript_messages.h"
#include "runtime/runtime.h"

#define V8_VERSION_SYMBOL "_ZN2v82V810GetVersionEv"
#define V8_OPERAND_SCALES 3

struct v8_build {
	int32_t major, minor;
	struct v8_layout layout;

	/* Up to V8 10, a Code holds its instructions. Later an InstructionStream does. */
	uint16_t code_type, stream_type;
	uint16_t code_start; /* the field with the instructions' address, or 0 */
	uint16_t code_header; /* their offset, where there is no such field */
	uint16_t code_size, code_flags, code_positions;
	uint16_t code_data; /* its deoptimization data, or for baseline code its bytecode */
	uint16_t baseline_kind; /* the kinds above are optimized code */
	/* Indexes in deoptimization data, where an optimization's number precedes the function. */
	uint16_t data_literals, data_function;
	uint16_t wrapper_type; /* of an object that may stand for the function there */

	uint16_t bytecode_type, interpreter_data_type;
	uint16_t bytecode_positions, bytecode_start;
	/* Of each bytecode: with no prefix, and after each of the two. The count may be 0. */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * 256];
	uint16_t bytecode_count;
	uint16_t bytes_type, trusted_bytes_type;
	bool has_position_flags; /* a table's offsets have two bits of flags in place of a sign */
};

/* The runtime's ->probe(). */
int v8_build__probe(const struct build_files *files, struct runtime_build *build);
