/*
 * Writes JSON into a buffer, and puts the commas in. The buffer may be emptied between any two
 * calls. A @key is plain ASCII, or NULL for an item of an array and for the outermost value.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

enum json_layout {
	JSON_COMPACT,
	JSON_SPACED, /* a blank follows each comma and colon */
	JSON_SPACED_LINE, /* the same, and no line is broken */
};

struct json {
	/* The caller's to set; the rest is zero. */
	struct buffer *out;
	enum json_layout layout;

	bool follows_value;
	unsigned int line_start; /* a line break and the blanks after it, if those are due */
};

void json__begin_object(struct json *json, const char *key);
void json__end_object(struct json *json);
void json__begin_array(struct json *json, const char *key);
void json__end_array(struct json *json);

/* @bytes are any bytes, as in escape__json(), or NULL for null. */
void json__string(struct json *json, const char *key, const char *bytes);
void json__uint(struct json *json, const char *key, uint64_t value);
void json__int(struct json *json, const char *key, int64_t value);
/* With so many significant digits. What is not finite becomes null. */
void json__double(struct json *json, const char *key, double value, int digits);
void json__bool(struct json *json, const char *key, bool value);
void json__null(struct json *json, const char *key);
/* Starts a value that the caller appends to the returned buffer itself. */
struct buffer *json__raw(struct json *json, const char *key);

/* Starts a new line before the next value or closing bracket. */
void json__break_line(struct json *json, unsigned int indent);
