#include "runtime/java/java_names.h"

#include <stdint.h>
#include <string.h>

#define LAMBDA_MARK "$$Lambda"
#define ADDRESS_MARK "+0x"
#define SURROGATES_SIZE 6

/* The JVM's own UTF-8 spells a character beyond 16 bits as two surrogates. 0 if it is none. */
static uint32_t joined_surrogates(const uint8_t *at, size_t size)
{
	if (size < SURROGATES_SIZE || at[0] != 0xed || at[1] >> 4 != 0xa || at[3] != 0xed ||
	    at[4] >> 4 != 0xb)
		return 0;
	return 0x10000 + ((at[1] & 0xfU) << 16 | (at[2] & 0x3fU) << 10 | (at[4] & 0xfU) << 6 |
			  (at[5] & 0x3fU));
}

static void put_text(struct buffer *out, const char *text, size_t size, char separator)
{
	for (size_t i = 0; i < size; i++) {
		uint32_t c = joined_surrogates((const uint8_t *)text + i, size - i);

		if (c) {
			uint8_t bytes[] = {0xf0 | c >> 18, 0x80 | (c >> 12 & 0x3f),
					   0x80 | (c >> 6 & 0x3f), 0x80 | (c & 0x3f)};

			buffer__append(out, bytes, sizeof(bytes));
			i += SURROGATES_SIZE - 1;
		} else {
			buffer__append(out, text[i] == '/' ? &separator : &text[i], 1);
		}
	}
}

/* Without a lambda's serial number, as in "Main$$Lambda$14", and a hidden class's address. */
static size_t lasting_length(const char *name)
{
	const char *address = strstr(name, ADDRESS_MARK);
	size_t length = address ? (size_t)(address - name) : strlen(name), end = length;
	size_t mark = strlen(LAMBDA_MARK "$");

	while (end && name[end - 1] >= '0' && name[end - 1] <= '9')
		end--;
	return end >= mark && !memcmp(name + end - mark, LAMBDA_MARK "$", mark) ? end - 1 : length;
}

void java_names__method(struct buffer *out, const char *class_name, const char *method)
{
	put_text(out, class_name, lasting_length(class_name), '.');
	buffer__puts(out, ".");
	put_text(out, method, strlen(method), '/');
}

/* Returns what follows the type at @at. */
static const char *put_type(struct buffer *out, const char *at)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const primitives[] = {"byte", "char", "double", "float",
						 "int",	 "long", "short",  "boolean"};
	size_t dimensions = strspn(at, "[");

	at += dimensions;
	if (*at == 'L') {
		size_t length = strcspn(++at, ";");

		put_text(out, at, length, '.');
		at += length;
	} else if (*at && strchr(letters, *at)) {
		buffer__puts(out, primitives[strchr(letters, *at) - letters]);
	}
	while (dimensions--)
		buffer__puts(out, "[]");
	return *at ? at + 1 : at;
}

void java_names__parameters(struct buffer *out, const char *descriptor)
{
	const char *first = descriptor + (*descriptor == '(');

	buffer__puts(out, "(");
	for (const char *at = first; *at && *at != ')'; at = put_type(out, at))
		buffer__puts(out, at == first ? "" : ", ");
	buffer__puts(out, ")");
}

void java_names__file(struct buffer *out, const char *class_name, const char *source_file)
{
	const char *slash = strrchr(class_name, '/');

	if (slash && *source_file && !strchr(source_file, '/'))
		put_text(out, class_name, (size_t)(slash - class_name) + 1, '/');
	put_text(out, source_file, strlen(source_file), '/');
}
