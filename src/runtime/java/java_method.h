/* Reads HotSpot's Method: its names, and the lines of its bytecodes. */
#pragma once

#include "runtime/java/jvm.h"

struct bytecode_line {
	uint16_t index, line;
};

struct java_method {
	struct validity validity;
	uint64_t identity;
	const struct script_function *function;
	uint64_t bytecodes; /* their address */
	uint32_t bytecode_count;
	uint32_t line_count;
	struct bytecode_line lines[];
};

/*
 * The method that a sample at @time found at @address, or NULL if that cannot be shown. It lasts
 * until the next call.
 */
const struct java_method *java_method__find(struct jvm *jvm, uint64_t address, uint64_t time);

/* 0 if the class has no lines, or the method no such bytecode. */
uint32_t java_method__line(const struct java_method *method, uint64_t index);
