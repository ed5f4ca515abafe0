/*
 * One of the "threads" in the Firefox Profiler's processed format. Each has its own tables, and a
 * table is an object of columns. Rows are added here and then written out as JSON.
 */
#pragma once

#include "formats/firefox/stack_table.h"
#include "profile/timeline.h"

enum track_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
	CATEGORY_WAITING,
	CATEGORY_PROCESS,
	CATEGORY_LOSS,
};

#define TRACK_COLUMNS_MAX 6
#define TRACK_INSTANT UINT64_MAX /* as a marker's end */

struct track_sample {
	const struct stack *stack;
	uint64_t time;
	double weight;
	uint64_t cpu_ns;
	bool waiting;
};

/* Its row in the stack table is known only once the track has all its samples. */
struct sample_row {
	const struct sampled_stack *stack;
	uint64_t time;
	double weight;
	uint64_t cpu_ns;
};

/* Each column is the text of a JSON array, without its brackets. */
struct track_table {
	struct buffer texts[TRACK_COLUMNS_MAX];
	struct json columns[TRACK_COLUMNS_MAX];
	size_t rows;
};

/* Set the first five, and leave the rest zero. */
struct track {
	const struct profile *profile;
	const struct ranking *functions, *binaries; /* a binary's rank is its index in "libs" */
	uint64_t start; /* the time that is shown as 0 */
	bool has_cpu_time;

	ARRAY(struct sample_row) samples;
	struct stack_table stacks;
	struct track_table markers, frames, funcs, resources, strings;
	struct table rows; /* what the tables hold already */
	struct buffer text;
	bool failed;
};

/* Samples come in order of time. */
void track__add_sample(struct track *track, const struct track_sample *sample);
/* @name and @detail are any bytes. */
void track__add_marker(struct track *track, const char *name, enum track_category category,
		       uint64_t from, uint64_t to, const char *detail);

/* In milliseconds since ->start. */
void track__put_time(const struct track *track, struct json *json, const char *key, uint64_t time);

/* Writes the tables as members of a JSON object, and frees them for the next thread. */
int track__write(struct track *track, const char *weight_type, struct json *json,
		 struct printer *printer);
