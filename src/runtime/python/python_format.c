#include "runtime/python/python_format.h"

#include "runtime/python/python_lines.h"
#include "runtime/script_text.h"

static char *put_character(char *out, uint32_t c)
{
	if (c < 0xdc80 || c > 0xdcff)
		return script_text__put(out, c);
	/* Python keeps the bytes of a path that are not UTF-8 as these. */
	*out = (char)c;
	return out + 1;
}

/* A string is Latin-1, UCS-2 or UCS-4. */
static void spell(struct buffer *text, const struct decoded_function *function,
		  enum function_part part)
{
	const unsigned int width = function->copied.parts[part].width;
	const unsigned int size = function->copied.parts[part].size;
	struct byte_reader in = function->parts[part];
	char *out;

	if (!size || size > COPY_NAME_MAX || (width != 1 && width != 2 && width != 4)) {
		buffer__puts(text, SCRIPT_NAME_UNKNOWN);
		return;
	}
	/* A byte becomes at most three. */
	out = buffer__reserve(text, 3 * size + 4);
	if (!out)
		return;
	while (width == 1 && in.at < in.end && (int8_t)*in.at > 0)
		*out++ = (char)*in.at++;
	while (in.at < in.end)
		out = put_character(out, (uint32_t)byte_reader__unsigned(&in, width));
	text->size = (size_t)(out - text->data);
	if (size == COPY_NAME_MAX)
		buffer__puts(text, SCRIPT_TEXT_CUT);
}

const struct copy_format python_format = {LANGUAGE_PYTHON, spell, .find_line = python_lines__find};
