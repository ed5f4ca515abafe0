/* The functions of one process that its samples have met, by identity. */
#pragma once

#include "base/table.h"
#include "runtime/javascript/v8_positions.h"

struct v8_function {
	struct v8_identity identity;
	uint32_t tid; /* each worker numbers its scripts from the start */
	const struct script_function *named;
	const struct v8_lines *lines; /* of its script, or NULL */
	uint64_t bytecode; /* its address when it was last looked for */
	struct v8_positions positions; /* in that. V8 makes them only when it needs them. */
	uint64_t look_again, patience; /* when to look for those next, and how long to wait then */
};

struct v8_functions {
	struct v8_heap heap;
	struct table functions, scripts;
	size_t bytes; /* about what all of this takes, with the code that refers to it */
	struct buffer description, texts[V8_TEXTS];
};

/*
 * The function with that identity in the sample's thread, or NULL. If it is new and @description
 * is empty or has gaps, it is read from the process.
 */
struct v8_function *v8_functions__find(struct v8_functions *all, struct runtime_sample *sample,
				       const struct v8_identity *identity,
				       struct byte_reader description);

/* The line at @offset in @bytecode, if that is the function's. Otherwise 0. */
uint32_t v8_functions__bytecode_line(struct v8_functions *all, struct runtime_sample *sample,
				     struct v8_function *function, uint64_t bytecode,
				     int64_t offset);

/* It is empty and usable afterwards. */
void v8_functions__release(struct v8_functions *all);
