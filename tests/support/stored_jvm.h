/*
 * A JVM as tests/java/java_stepper.c stores it: a head, then records of the memory that was read of
 * it, and of one thread at single instructions.
 */
#pragma once

#include "elf/byte_reader.h"
#include "runtime/java/java_walk.h"

#define STORED_JVMS "tests/fixtures/java/*.gz"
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
	struct table lines; /* each is followed by a copy that has only the bytes that were read */
	struct script_function_set functions;
	uint64_t clock;
	ARRAY(char *) used; /* each line, whenever it is read */
	/* Is asked for each line that is not there yet, unless it is NULL. */
	bool (*fetch)(struct stored_jvm *stored, uint64_t address, void *line);

	/* The walks of tests/java/Steps.java. */
	unsigned long whole, cut, wrong;
	struct java_frame frames[STORED_DEPTH_MAX];
	uint32_t depth;
	uint64_t native_sp; /* where the last walk left Java, or 0 */
	int innermost; /* the step that it was in an instruction ago, or 0 */
};

/* The contents of a compressed file. */
struct buffer stored_jvm__load(const char *path);

/* Takes the memory that a file's records have. */
void stored_jvm__take(struct stored_jvm *stored, const struct buffer *file);

/* Forgets all that was read before, and returns as jvm__open() does. */
int stored_jvm__open(struct stored_jvm *stored, const struct stored_jvm_head *head);
void stored_jvm__release(struct stored_jvm *stored);

/* Walks one thread, and counts the result. */
void stored_jvm__walk(struct stored_jvm *stored, const struct stored_registers *registers,
		      const struct stack_region *stack);

/* Of one of the frames of the last walk. */
const char *stored_jvm__name(const struct stored_jvm *stored, uint32_t frame);

/* Walks every @stride-th thread of a file, with only the inner 1/@share of its stack. */
void stored_jvm__walk_all(struct stored_jvm *stored, const struct buffer *file, uint32_t stride,
			  uint32_t share);
