/*
 * A JVM as tests/java/java_stepper.c stores it: a head, then records of the memory that was read of
 * it, and of one thread at single instructions.
 */
#pragma once

#include "runtime/java/java_walk.h"

#define STORED_LINE_SIZE 128
#define STORED_DEPTH_MAX 64

struct stored_jvm_head {
	struct libjvm libjvm;
	uint64_t bias;
};

enum stored_kind {
	STORED_MEMORY, /* an aligned line */
	STORED_THREAD, /* its registers by DWARF's numbers, its address, and its stack */
};

struct stored_record {
	uint32_t kind, size;
	uint64_t address; /* of the line, or of the stack */
};

struct stored_registers {
	uint64_t values[DWARF_REGISTERS], pc;
};

struct stored_jvm {
	struct jvm jvm;
	struct table lines;
	struct script_function_set functions;
	uint64_t clock;
	/* Is asked for each line that is not there yet, unless it is NULL. */
	bool (*fetch)(struct stored_jvm *stored, uint64_t address, void *line);

	/* The walks of tests/java/Steps.java. */
	unsigned long whole, cut, wrong;
	struct java_frame frames[STORED_DEPTH_MAX];
	uint32_t depth;
	int innermost; /* the step that it was in an instruction ago, or 0 */
};

/* Takes the memory from all @records, which may be malformed, and returns as jvm__open() does. */
int stored_jvm__open(struct stored_jvm *stored, const struct stored_jvm_head *head,
		     struct byte_reader records);
void stored_jvm__release(struct stored_jvm *stored);

/* Walks one thread, and counts the result. */
void stored_jvm__walk(struct stored_jvm *stored, const struct stored_registers *registers,
		      const struct stack_region *stack);

/* Of one of the frames of the last walk. */
const char *stored_jvm__name(const struct stored_jvm *stored, uint32_t frame);

/* Walks each thread of @records, with only the inner 1/@share of its stack. */
void stored_jvm__walk_all(struct stored_jvm *stored, struct byte_reader records, uint32_t share);
