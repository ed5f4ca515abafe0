#include "base/json.h"

#include <math.h>

#include "base/escape.h"

static void put_line_break(struct json *json)
{
	if (json->line_start)
		buffer__printf(json->out, "%-*s", (int)json->line_start, "\n");
	json->line_start = 0;
}

struct buffer *json__raw(struct json *json, const char *key)
{
	const bool spaced = json->layout != JSON_COMPACT;

	if (json->follows_value)
		buffer__append(json->out, ", ", 1 + (spaced && !json->line_start));
	put_line_break(json);
	if (key) {
		buffer__puts(json->out, "\"");
		buffer__puts(json->out, key);
		buffer__append(json->out, "\": ", 2 + spaced);
	}
	json->follows_value = true;
	return json->out;
}

static void begin(struct json *json, const char *key, const char *bracket)
{
	buffer__puts(json__raw(json, key), bracket);
	json->follows_value = false;
}

static void end(struct json *json, const char *bracket)
{
	put_line_break(json);
	buffer__puts(json->out, bracket);
	json->follows_value = true;
}

void json__begin_object(struct json *json, const char *key)
{
	begin(json, key, "{");
}

void json__end_object(struct json *json)
{
	end(json, "}");
}

void json__begin_array(struct json *json, const char *key)
{
	begin(json, key, "[");
}

void json__end_array(struct json *json)
{
	end(json, "]");
}

void json__string(struct json *json, const char *key, const char *bytes)
{
	if (bytes)
		escape__json(json__raw(json, key), bytes);
	else
		json__null(json, key);
}

/* Not printf: a profile has millions, and most of them only follow a comma. */
static void put_integer(struct json *json, const char *key, uint64_t value, bool negative)
{
	char text[sizeof(",-18446744073709551615")];
	char *end = text + sizeof(text), *at = end;

	do {
		*--at = (char)('0' + value % 10);
	} while (value /= 10);
	if (negative)
		*--at = '-';
	if (json->follows_value && !key && !json->line_start && json->layout == JSON_COMPACT)
		*--at = ',';
	else
		json__raw(json, key);
	buffer__append(json->out, at, (size_t)(end - at));
}

void json__uint(struct json *json, const char *key, uint64_t value)
{
	put_integer(json, key, value, false);
}

void json__int(struct json *json, const char *key, int64_t value)
{
	put_integer(json, key, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0);
}

void json__double(struct json *json, const char *key, double value, int digits)
{
	if (isfinite(value))
		buffer__printf(json__raw(json, key), "%.*g", digits, value);
	else
		json__null(json, key);
}

void json__bool(struct json *json, const char *key, bool value)
{
	buffer__puts(json__raw(json, key), value ? "true" : "false");
}

void json__null(struct json *json, const char *key)
{
	buffer__puts(json__raw(json, key), "null");
}

void json__break_line(struct json *json, unsigned int indent)
{
	if (json->layout != JSON_SPACED_LINE)
		json->line_start = 1 + indent;
}
