/* Where an interpreter's evaluation loop lies in its binary, and where it calls compiled code. */
#pragma once

#include "runtime/runtime.h"

#define LOOP_SIZE_MAX (1U << 20)

struct loop_range {
	uint64_t start, end;
	bool is_handler; /* it runs inside the loop's own frame, and is no call of the loop */
};

/* Zero is empty. */
struct eval_loop {
	ARRAY(struct loop_range) ranges;
	ARRAY(uint64_t) jit_returns;
	bool has_cold_part; /* which has no name in a stripped binary */
	bool starts_late; /* a frame is on the stack some time before its loop is called */
};

void eval_loop__release(struct eval_loop *loop);

/* The part of the loop that holds one of the binary's own addresses, or NULL. */
const struct loop_range *eval_loop__find(const struct eval_loop *loop, uint64_t address);

/* The bytes of @range, and some zeros, for the caller to free. NULL without memory. */
uint8_t *loop_range__read(struct loop_range range, const struct elf_file *file, size_t *size);

/* Notes the indirect calls in @range of x86-64 code, and those of @jit_entry. 0 or -ENOMEM. */
int eval_loop__note_calls(struct eval_loop *loop, const struct elf_file *file,
			  struct loop_range range, uint64_t jit_entry);

/* Steps from compiled code that keeps no frame pointer to the noted call that entered it. */
enum unwind_step eval_loop__leave_jit_code(const struct eval_loop *loop,
					   const struct runtime_sample *sample,
					   struct unwind_cursor *cursor);

/* Takes the step to @address, with that stack pointer. */
enum unwind_step unwind_cursor__return(struct unwind_cursor *cursor, uint64_t address, uint64_t sp);
