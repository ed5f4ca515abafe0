/* What the symbols of a binary say about the CPython in it. */
#pragma once

#include "bpf/runtime/python/python_messages.h"
#include "runtime/runtime.h"

struct loop_range {
	uint64_t start, end;
	bool is_handler;
};

struct python_binary {
	bool free_threaded;
	unsigned int minor; /* 0 for a version before 3.9 */
	uint64_t code_type, string_type, jit_entry;
	/*
	 * The evaluation loop, with its cold part and its tail-called handlers if they are named.
	 */
	ARRAY(struct loop_range) loop;
	ARRAY(uint64_t) jit_returns;
	struct python_entry entry;
};

/* A runtime_process's ->state. */
struct python_process {
	bool in_loop; /* the frame that a walk has just left */
};

/* A binary as one process has it. */
struct mapped_python {
	const struct python_binary *binary;
	uint64_t bias; /* turns an address of the process into the binary's own */
};

/* The runtime's operations. */
int python_binary__probe(const struct build_files *files, struct runtime_build *build);
void python_binary__free(void *binary);

/* The part of the loop that holds @address of the process, or NULL. */
const struct loop_range *mapped_python__loop_at(const struct mapped_python *python,
						uint64_t address);
