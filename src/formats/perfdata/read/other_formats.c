#include "formats/perfdata/read/other_formats.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#define TAR_MAGIC_AT 257
#define PPROF_FIELDS 15
#define PPROF_FIELDS_SEEN 4 /* even an empty profile has this many */

static bool is_text(const struct buffer *start)
{
	for (size_t i = 0; i < start->size; i++)
		if ((unsigned char)start->data[i] < ' ' && !isspace((unsigned char)start->data[i]))
			return false;
	return true;
}

/* Each whole line ends with a blank and a count, and some line has several frames. */
static bool is_folded(const struct buffer *start)
{
	const char *line = start->data, *end;

	while ((end = memchr(line, '\n', (size_t)(start->data + start->size - line)))) {
		const char *count = end - (end > line && end[-1] == '\r');

		while (count > line && isdigit((unsigned char)count[-1]))
			count--;
		if (end > line &&
		    (count == line || count[-1] != ' ' || !isdigit((unsigned char)*count)))
			return false;
		line = end + 1;
	}
	return memchr(start->data, ';', (size_t)(line - start->data));
}

/* Past the end, it stops early. */
static uint64_t take_varint(const struct buffer *bytes, size_t *at)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; *at < bytes->size && shift < 64; shift += 7) {
		const uint8_t byte = (uint8_t)bytes->data[(*at)++];

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* The format has no magic, but all of its fields are numbers or have a length. */
static bool is_pprof(const struct buffer *start)
{
	size_t fields = 0;

	for (size_t at = 0; at < start->size; fields++) {
		const uint64_t tag = take_varint(start, &at), value = take_varint(start, &at);

		if (tag < 8 || tag >> 3 > PPROF_FIELDS || (tag & 5))
			return false;
		if (tag & 2)
			at += value < start->size ? value : start->size;
	}
	return fields >= PPROF_FIELDS_SEEN;
}

const char *other_format__describe(const struct buffer *start)
{
	if (start->size >= TAR_MAGIC_AT + 5 && !memcmp(start->data + TAR_MAGIC_AT, "ustar", 5))
		return "is a tar archive, but not the .tar.zst of `synthtrace archive`; unpack it";
	if (is_text(start))
		return is_folded(start)
			       ? "holds folded stacks, not a perf.data recording; flamegraph.pl and speedscope read those"
			       : NULL;
	return is_pprof(start)
		       ? "is a pprof profile, not a perf.data recording; `go tool pprof` reads and compares those"
		       : NULL;
}
