/* What the symbols of a binary say about the CPython in it. */
#pragma once

#include "bpf/runtime/python/python_messages.h"
#include "runtime/eval_loop.h"

struct python_binary {
	bool free_threaded;
	unsigned int minor; /* 0 for a version before 3.9 */
	uint64_t code_type, string_type, jit_entry;
	/* With its cold part and its tail-called handlers, if they are named. */
	struct eval_loop loop;
	struct python_entry entry;
};

/* A runtime_process's ->state. */
struct python_process {
	bool in_loop; /* the frame that a walk has just left */
};

/* The runtime's operations. */
int python_binary__probe(const struct build_files *files, struct runtime_build *build);
void python_binary__free(void *binary);
