#include "profile/frame.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/hash.h"
#include "base/macros.h"
#include "symbols/symbolizer.h"

const char *profile_key__name(enum profile_key key)
{
	static const char *const names[] = {
		[KEY_SYMBOL] = "symbol",   [KEY_BINARY] = "binary",	[KEY_THREAD] = "thread",
		[KEY_PROCESS] = "process", [KEY_CGROUP] = "cgroup",	[KEY_TID] = "tid",
		[KEY_CPU] = "cpu",	   [KEY_FUNCTION] = "function", [KEY_LINE] = "line",
	};

	return names[key];
}

struct frame *frame__copy(const struct frame *frame)
{
	struct frame copy = *frame, *result;
	const char **strings[] = {&copy.name, &copy.raw_name,  &copy.source,
				  &copy.file, &copy.line_file, &copy.signature};
	size_t size = sizeof(copy);
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		size += *strings[i] ? strlen(*strings[i]) + 1 : 0;
	result = malloc(size);
	if (!result)
		return NULL;
	end = (char *)(result + 1);
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		const char *text = *strings[i];

		if (text) {
			*strings[i] = end;
			end = stpcpy(end, text) + 1;
		}
	}
	copy.label = NULL;
	*result = copy;
	return result;
}

/* Names and paths are long, so they count only where there is no address or build ID. */
uint64_t frame__hash(const struct frame *frame)
{
	uint64_t hash =
		frame->start
			?: hash__bytes((uint64_t)frame->id << 32, frame->name, strlen(frame->name));

	hash += (frame->address << 24) + ((uint64_t)frame->line << 44);
	if (frame->build_id.size)
		return hash__bytes(hash__mix(0, hash), frame->build_id.bytes, sizeof(uint64_t));
	return *frame->file ? hash__bytes(hash, frame->file, strlen(frame->file)) : hash;
}

int frame__compare_binaries(const struct frame *a, const struct frame *b)
{
	return strcmp(a->file, b->file) ?: memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));
}

/* A JIT may compile one function to many addresses, so only its name says which it is. */
static int compare_symbols(const struct frame *a, const struct frame *b)
{
	if (a->kind == FRAME_SCRIPT)
		return COMPARE(a->language, b->language) ?: strcmp(a->signature, b->signature) ?: COMPARE(a->first_line, b->first_line);
	if (a->inlined)
		return strcmp(a->source, b->source) ?: COMPARE(a->first_line, b->first_line);
	if (a->start || b->start)
		return COMPARE(a->start, b->start);
	if (!a->raw_name || !b->raw_name)
		return COMPARE(!a->raw_name, !b->raw_name);
	return strcmp(a->raw_name, b->raw_name);
}

int frame__compare_functions(const struct frame *a, const struct frame *b)
{
	int order = strcmp(a->name, b->name) ?: frame__compare_binaries(a, b);

	if (!order)
		order = COMPARE(a->id, b->id) ?: COMPARE(a->kind, b->kind) ?: COMPARE(b->key, a->key);
	return order ?: COMPARE(a->inlined, b->inlined) ?: compare_symbols(a, b);
}

int frame__compare_lines(const struct frame *a, const struct frame *b)
{
	return strcmp(a->line_file ?: "", b->line_file ?: "") ?: COMPARE(a->line, b->line);
}

int frame__compare(const struct frame *a, const struct frame *b)
{
	int order = frame__compare_functions(a, b) ?: COMPARE(a->unknown, b->unknown);

	/* Rust gives all the instances of a generic function one name. */
	if (!order && a->inlined)
		order = strcmp(a->raw_name, b->raw_name);
	if (!order)
		order = frame__compare_lines(a, b) ?: COMPARE(a->address, b->address);
	return order ?: COMPARE(a->first_line, b->first_line);
}

bool frame__is_called(const struct frame *frame, const char *name)
{
	return frame->kind != FRAME_ROOT &&
	       (!strcmp(frame->name, name) || !strcmp(frame__distinct_name(frame), name) ||
		(frame->kind != FRAME_SCRIPT && frame->raw_name &&
		 symbol__is_shared_by(frame->raw_name, name)));
}

void frame__label(const struct frame *frame, struct buffer *out)
{
	if (frame->unknown && *frame->file && !frame->label) {
		buffer__puts(out, "[unknown in ");
		escape__text(out, basename(frame->file));
		buffer__puts(out, "]");
		return;
	}
	escape__text(out, frame__distinct_name(frame));
	if (frame->id && frame->key != KEY_CPU)
		buffer__printf(out, " (%d)", (int)frame->id);
}

void frame__describe_file(const struct frame *frame, struct buffer *out)
{
	char id[2 * BUILD_ID_MAX + 1];

	escape__text(out, frame->file);
	if (frame->shares_path && frame->build_id.size)
		buffer__printf(out, " (build %.8s)", build_id__format(&frame->build_id, id));
}
