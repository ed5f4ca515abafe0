/*
 * Facts that perf.data has no record for. Readers refuse a private type of record, and bytes that a
 * record's type does not define, so a note is the name of an MMAP2 that maps nothing:
 *
 *	[KIND: FIELD FIELD ...]
 *
 * A field has %XX in place of a space, a percent sign or a control character. Later versions may
 * add kinds, and fields at the end.
 */
#pragma once

#include "base/buffer.h"
#include "event/event.h"
#include "event/script_function.h"

/* These make @note a whole name. One that would be too long for a map is left empty. */
void note__of_digest(struct buffer *note, const struct image_info *image, const char *name);
/* Strings are cut to fit, and then end in "...". */
void note__of_function(struct buffer *note, const struct script_function_info *function);
void note__of_origin(struct buffer *note, uint32_t pid, struct program_origin origin);
void note__of_span(struct buffer *note, struct stretch span, uint32_t run);

/* Room for the strings of a note that is read. */
struct note_text {
	char bytes[IMAGE_NAME_MAX + 1];
};

/* False if @name is no such note. All but the image's kind is filled in. */
bool note__read_digest(const char *name, struct note_text *text, struct image_info *image);
bool note__read_function(const char *name, struct note_text *text,
			 struct script_function_info *function);
bool note__read_origin(const char *name, uint32_t *pid, struct program_origin *origin);
bool note__read_span(const char *name, struct stretch *span, uint32_t *run);

/* The same for the span among the last @size bytes of a file's records, which end in a NUL. */
bool note__find_span(const char *bytes, size_t size, struct stretch *span);
