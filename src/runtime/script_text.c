#include "runtime/script_text.h"

#define REPLACEMENT_CHARACTER 0xfffd
#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATES 0x400 /* of each kind */

char *script_text__put(char *out, uint32_t c)
{
	unsigned int more;

	if (c && c < 0x80) {
		*out++ = (char)c;
		return out;
	}
	if (!c || c > 0x10ffff || c - HIGH_SURROGATES < 2 * SURROGATES)
		c = REPLACEMENT_CHARACTER;
	more = 1 + (c >= 0x800) + (c >= 0x10000);
	*out++ = (char)(0xff80U >> more | c >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (c >> 6 * more & 0x3f));
	return out;
}

static uint32_t next_utf16(struct byte_reader *in)
{
	uint32_t first = (uint32_t)byte_reader__unsigned(in, 2);
	struct byte_reader after = *in;
	uint32_t low = (uint32_t)byte_reader__unsigned(&after, 2) - LOW_SURROGATES;

	if (first - HIGH_SURROGATES >= SURROGATES || low >= SURROGATES)
		return first;
	*in = after;
	return 0x10000 + (first - HIGH_SURROGATES) * SURROGATES + low;
}

void script_text__append(struct buffer *out, struct byte_reader in, enum text_encoding encoding)
{
	char *end = buffer__reserve(out, 3 * (size_t)(in.end - in.at) + 1);

	if (!end)
		return;
	while (in.at < in.end)
		end = script_text__put(end, encoding == TEXT_UTF16 ? next_utf16(&in) : *in.at++);
	out->size = (size_t)(end - out->data);
}
