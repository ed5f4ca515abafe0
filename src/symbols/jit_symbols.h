/* Names in anonymous memory, from the perf-PID.map files of JIT compilers. Zero is empty. */
#pragma once

#include "base/table.h"
#include "symbols/symbolizer.h"

struct jit_symbols {
	struct table by_pid;
};

/* As their namesakes in symbolizer.h. */
int jit_symbols__observe(struct jit_symbols *jits, const struct event *event);
int jit_symbols__resolve(struct jit_symbols *jits, const char *dir, uint32_t pid, uint64_t time,
			 uint64_t address, struct place *place);

void jit_symbols__release(struct jit_symbols *jits);
