/*
 * Where coroutines begin. A chain is whole there: what lies above belongs to another coroutine, or
 * to nobody.
 */
#pragma once

#include "elf/elf_file.h"
#include "unwind/frame_ranges.h"
#include "unwind/infer.h"
#include "unwind/machine.h"
#include "unwind/thread_state.h"

/* Adds the functions of @file that start coroutines, or swap their stacks. 0 or -ENOMEM. */
int coroutines__find_functions(const struct elf_file *file, struct frame_ranges *ranges);

/* Whether a return address, at @offset, is one that a library puts on a new stack. */
bool coroutines__is_exit(const struct machine_code *code, size_t offset);

/* Whether a step from @address by @rules has found, as the caller's @ip, a mark of a new stack. */
bool coroutines__is_first_frame(const struct machine *machine, const struct unwind_rules *rules,
				uint64_t address, const struct thread_state *caller, uint64_t ip);
