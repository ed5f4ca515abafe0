#include "formats/perfdata/note.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hex.h"
#include "base/macros.h"
#include "base/strings.h"
#include "formats/perfdata/format.h"

#define DIGEST "[digest:"
#define FUNCTION "[function:"
#define ORIGIN "[origin:"
#define SPAN "[span:"
#define CUT_MARK "..."
/* A function's name and signature may each take this much, and its file has the rest. */
#define NAME_ROOM 1300
#define SIGNATURE_ROOM 700

/* Returns false if it had to stop where @note would grow past @limit bytes. */
static bool put_field(struct buffer *note, const char *text, size_t limit)
{
	buffer__puts(note, " ");
	for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
		if (note->size + 2 * strlen(CUT_MARK) > limit) {
			buffer__puts(note, CUT_MARK);
			return false;
		}
		if (*at <= ' ' || *at == '%' || *at == 0x7f)
			buffer__printf(note, "%%%02x", *at);
		else
			buffer__append(note, at, 1);
	}
	return true;
}

void note__of_digest(struct buffer *note, const struct image_info *image, const char *name)
{
	const struct image_code *code = &image->code;
	char id[2 * BUILD_ID_MAX + 1];

	note->size = 0;
	buffer__printf(note, DIGEST " %" PRIx64 " %x %x %" PRIx64 " %" PRIx64 " %s", code->digest,
		       code->version, code->layout, code->embedded_at, code->embedded_start,
		       build_id__format(&image->build_id, id));
	if (put_field(note, name, IMAGE_NAME_MAX - 1))
		buffer__puts(note, "]");
	else
		note->size = 0;
}

void note__of_function(struct buffer *note, const struct script_function_info *function)
{
	note->size = 0;
	buffer__printf(note, FUNCTION " %s %u", languages[function->language].key,
		       function->first_line);
	put_field(note, function->name, note->size + NAME_ROOM);
	put_field(note, function->signature, note->size + SIGNATURE_ROOM);
	put_field(note, function->file, IMAGE_NAME_MAX - 1);
	buffer__puts(note, "]");
}

void note__of_origin(struct buffer *note, uint32_t pid, struct program_origin origin)
{
	note->size = 0;
	buffer__printf(note, ORIGIN " %u %u %" PRId64 "]", pid, origin.user, origin.started);
}

void note__of_span(struct buffer *note, struct stretch span, uint32_t run)
{
	note->size = 0;
	buffer__printf(note, SPAN " %" PRIu64 " %" PRIu64 " %u]", span.from, span.to, run);
}

/* The value of the two hex digits at @text, or -1. */
static int hex_byte(const char *text)
{
	uint64_t value;

	return *text && hex__read((char[]){text[0], text[1], 0}, &value) == 2 ? (int)value : -1;
}

static char *decode_field(char *field)
{
	char *out = field;

	for (const char *at = field; *at; at++) {
		int byte = *at == '%' ? hex_byte(at + 1) : -1;

		*out++ = (char)(byte > 0 ? byte : *at);
		at += byte > 0 ? 2 : 0;
	}
	*out = '\0';
	return field;
}

/* Gives the first @count fields of a note of this @kind. */
static bool split(const char *name, const char *kind, struct note_text *text, char **fields,
		  size_t count)
{
	size_t length = strnlen(name, sizeof(text->bytes));
	char *rest = text->bytes + strlen(kind);

	if (length == sizeof(text->bytes) || !starts_with(name, kind) || name[length - 1] != ']')
		return false;
	*(char *)mempcpy(text->bytes, name, length - 1) = '\0';
	strsep(&rest, " ");
	for (size_t i = 0; i < count; i++) {
		if (!rest)
			return false;
		fields[i] = decode_field(strsep(&rest, " "));
	}
	return true;
}

bool note__read_digest(const char *name, struct note_text *text, struct image_info *image)
{
	struct build_id *id = &image->build_id;
	uint64_t numbers[5];
	char *fields[7];

	if (!split(name, DIGEST, text, fields, ARRAY_SIZE(fields)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		hex__read(fields[i], &numbers[i]);
	*image = (struct image_info){
		.name = fields[6],
		.code = {(uint32_t)numbers[1], (uint32_t)numbers[2], .embedded_at = numbers[3],
			 .embedded_start = numbers[4], .digest = numbers[0]},
	};
	for (const char *at = fields[5]; id->size < BUILD_ID_MAX && hex_byte(at) >= 0; at += 2)
		id->bytes[id->size++] = (uint8_t)hex_byte(at);
	return true;
}

bool note__read_origin(const char *name, uint32_t *pid, struct program_origin *origin)
{
	struct note_text text;
	char *fields[3];

	if (!split(name, ORIGIN, &text, fields, ARRAY_SIZE(fields)))
		return false;
	*pid = (uint32_t)strtoul(fields[0], NULL, 10);
	*origin = (struct program_origin){strtoll(fields[2], NULL, 10),
					  (uint32_t)strtoul(fields[1], NULL, 10)};
	return true;
}

bool note__read_span(const char *name, struct stretch *span, uint32_t *run)
{
	struct note_text text;
	struct stretch found;
	char *fields[3];

	if (!split(name, SPAN, &text, fields, ARRAY_SIZE(fields)))
		return false;
	found = (struct stretch){strtoull(fields[0], NULL, 10), strtoull(fields[1], NULL, 10)};
	if (found.from > found.to || found.to >= MADE_UP_TIME)
		return false;
	*span = found;
	*run = (uint32_t)strtoul(fields[2], NULL, 10);
	return true;
}

bool note__find_span(const char *bytes, size_t size, struct stretch *span)
{
	const char *name = memmem(bytes, size, SPAN, strlen(SPAN));
	struct perfdata_mmap2 record;

	if (!name || (size_t)(name - bytes) < sizeof(record))
		return false;
	memcpy(&record, name - sizeof(record), sizeof(record));
	return record.header.type == PERF_RECORD_MMAP2 && record.start == PERFDATA_NOTE_ADDRESS &&
	       note__read_span(name, span, &(uint32_t){0});
}

bool note__read_function(const char *name, struct note_text *text,
			 struct script_function_info *function)
{
	char *fields[5];

	if (!split(name, FUNCTION, text, fields, ARRAY_SIZE(fields)))
		return false;
	*function = (struct script_function_info){
		.language = language__find(fields[0]),
		.first_line = (uint32_t)strtoul(fields[1], NULL, 10),
		.name = fields[2],
		.signature = fields[3],
		.file = fields[4],
	};
	return true;
}
