/*
 * Follows machine code from one instruction to a return, without running it. What each register
 * holds on the way is kept in terms of what the registers and the memory held at the start.
 */
#pragma once

#include "unwind/infer.h"

#define PATH_REGISTERS 32
#define PATH_STORES 12
#define PATH_LOADS 2
#define PATHS_WAITING 48
#define PATH_TARGETS 256
#define PATH_UNKNOWN 0xff

/*
 * Take the first value of register ->base. For each of ->loads, add a slot and read the word there.
 * Then add ->offset. A base past the registers stands for one value that only running would tell.
 */
struct path_value {
	uint8_t base, loads;
	int32_t slots[PATH_LOADS];
	int32_t offset;
};

/* Registers have DWARF's numbers. */
struct code_path {
	size_t at;
	uint8_t stack_pointer, next_base, stored;
	int32_t highest_call; /* the highest stack pointer at which it made one */
	struct path_value registers[PATH_REGISTERS];
	struct {
		struct path_value address, value;
	} stores[PATH_STORES];
};

void code_path__begin(struct code_path *path, size_t at, uint8_t stack_pointer);

/* What instructions do. An address is a register plus an offset. */
void code_path__move(struct code_path *path, int to, int from, int64_t plus);
void code_path__load(struct code_path *path, int to, int base, int64_t offset);
void code_path__store(struct code_path *path, int from, int base, int64_t offset);
/* A register of -1, here and in a load or a store, is one that is not followed. */
void code_path__forget(struct code_path *path, int reg);

/* Whether @value is the first value of register @base, plus its offset. */
static inline bool path_value__is_from(struct path_value value, int base)
{
	return value.base == base && !value.loads;
}

/*
 * Describes the frame of a path that has come to a return, and says where the registers in the mask
 * @preserved were kept. False, with @rules unchanged, if the stack pointer is not known.
 */
bool code_path__describe(const struct code_path *path, uint8_t return_register, uint64_t preserved,
			 struct unwind_rules *rules);

/* Adds the rule by which the caller's register @target gets @value. False if there is none. */
bool code_path__restore(const struct code_path *path, uint8_t target, struct path_value value,
			struct unwind_rules *rules);

/* The ways that have not been tried yet. */
struct path_search {
	const struct machine_code *code;
	size_t steps, target_count, waiting_count;
	size_t targets[PATH_TARGETS];
	struct code_path waiting[PATHS_WAITING];
};

void path_search__begin(struct path_search *search, const struct machine_code *code);

/* Whether there is time for one more instruction. */
bool path_search__step(struct path_search *search);

/* Has @path, which is past a branch to @target, go one way. False if it has nowhere new to go. */
bool path_search__branch(struct path_search *search, struct code_path *path, size_t target,
			 bool conditional);

/* Puts the next way in @path, if there is one. */
bool path_search__next(struct path_search *search, struct code_path *path);
