/*
 * Works out a frame from the instructions themselves, where no table describes them: musl,
 * assembly, start-up code, some linkers' PLTs and the prologues of JIT code. It follows the code to
 * where it returns, and adds up what that does to the stack pointer. The stack's contents play no
 * part.
 */
#pragma once

#include "unwind/rules.h"

struct machine_code {
	const uint8_t *bytes;
	size_t size;
	bool keeps_frame_pointers;
};

/*
 * For the instruction at @offset. @interrupted is false if a call returns there. Leaves the layout
 * unknown if the code does not tell.
 */
void infer__x86_64(const struct machine_code *code, size_t offset, bool interrupted,
		   struct unwind_rules *rules);
void infer__arm64(const struct machine_code *code, size_t offset, bool interrupted,
		  struct unwind_rules *rules);

/*
 * Corrects a table's @rules for an interrupted instruction, with which @code begins. clang 14 and
 * older describe only a function's body, and not how its frame is made and taken down.
 */
void infer__correct_arm64(const struct machine_code *code, struct unwind_rules *rules);
