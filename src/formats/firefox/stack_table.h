/*
 * A track's "stackTable", in which each row is a frame under the row of its caller. Stacks that
 * begin alike share their first rows. With the stacks in order, those are the rows of the stack
 * before, so no row is ever kept in memory.
 */
#pragma once

#include "base/json.h"
#include "formats/report.h"

#define NO_ROW SIZE_MAX

struct sampled_stack {
	const uint32_t *frames; /* the profile's numbers, without the roots */
	uint32_t depth;
	uint32_t shared; /* how many of them the stack before has too */
	size_t row; /* of the innermost */
	bool waiting;
};

/* Zero is empty. */
struct stack_table {
	ARRAY(struct sampled_stack *) stacks;
	struct table by_address; /* of the profile's stack */
	ARRAY(size_t) path; /* the rows of one stack */
	size_t rows;
};

/* Its ->row is set by stack_table__number(). NULL without memory. */
const struct sampled_stack *stack_table__add(struct stack_table *table,
					     const struct profile *profile,
					     const struct stack *stack, bool waiting);
/* 0 or -ENOMEM. */
int stack_table__number(struct stack_table *table);

/* The row of the track's "frameTable" for a frame of the profile. */
typedef size_t frame_row_fn(void *context, uint32_t frame, bool waiting);

/* Writes the columns as members of an object. */
void stack_table__write(struct stack_table *table, frame_row_fn *frame_row, void *context,
			struct json *json, struct printer *printer);
void stack_table__release(struct stack_table *table);
