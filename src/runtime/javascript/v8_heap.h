/*
 * Reads V8's objects from outside the process. Nothing there is trusted, and the collector may move
 * or free it between any two reads.
 */
#pragma once

#include "base/array.h"
#include "runtime/javascript/v8_build.h"

#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16

#define V8_LINE_SIZE 256
#define V8_LINES 32

/* A system call for each word would cost most of the recorder's time. Zero is empty. */
struct v8_cache {
	uint64_t addresses[V8_LINES];
	char lines[V8_LINES][V8_LINE_SIZE];
};

struct v8_heap {
	const struct v8_build *build;
	/* All @size bytes, or false. */
	bool (*read)(void *context, uint64_t address, void *into, size_t size);
	uint64_t (*now)(void *context); /* on the samples' clock */
	void *context;
	struct v8_cache *cache; /* or NULL */
};

/* What is read from now on is no older than this call. */
void v8_heap__refresh(const struct v8_heap *heap);
bool v8_heap__read(const struct v8_heap *heap, uint64_t address, void *into, size_t size);

/* The word at @offset in @object, or 0. */
uint64_t v8_heap__field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
/* -1 if it is no object. */
int v8_heap__type(const struct v8_heap *heap, uint64_t object);

/* Replaces @out with the contents of a ByteArray or a BytecodeArray. False if @array is none. */
bool v8_heap__bytes(const struct v8_heap *heap, uint64_t array, struct buffer *out);

/* The BytecodeArray that @data is or leads to, as the data of a function or its code. Or 0. */
uint64_t v8_heap__bytecode(const struct v8_heap *heap, uint64_t data);

/* False unless @shared is a SharedFunctionInfo. */
bool v8_heap__identify(const struct v8_heap *heap, uint64_t shared, struct v8_identity *identity);
/* Replaces @out with what the hook would send of a function, if that is still in its place. */
bool v8_heap__describe(const struct v8_heap *heap, const struct v8_identity *identity,
		       struct buffer *out);

struct v8_lines {
	int32_t first; /* the number of the first line */
	ARRAY(uint32_t) ends; /* the position of each line's last character */
};

/* Reads a script's source, if it has that ID. 0, -ENOMEM, or -ENOENT. */
int v8_heap__lines(const struct v8_heap *heap, uint64_t script, int32_t id, struct v8_lines *lines);

/* Appends the blob for a stack, as the hook would make it, and returns its size. */
uint32_t v8_heap__scan_stack(const struct v8_heap *heap, uint64_t low, uint64_t high,
			     struct buffer *out);
