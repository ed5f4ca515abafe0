/* A source file's lines, unless the file is not the one that a frame's code came from. */
#pragma once

#include "base/array.h"
#include "event/event.h"
#include "profile/frame.h"

struct source_request {
	const struct frame *frame; /* with a line: the highest that is needed */
	const char *directory; /* where the user says that the source is, or NULL */
	int64_t recorded_at; /* in nanoseconds since 1970, or 0 */
	struct program_origin origin; /* for a script: see program_starts__origin() */
};

struct source_file {
	const char *problem; /* why it has no lines, as a phrase; or NULL */
	struct buffer text;
	ARRAY(const char *) lines; /* the first is line 1 */
};

/* 0 or -ENOMEM. Release the file either way. */
int source_file__read(struct source_file *file, const struct source_request *request);
void source_file__release(struct source_file *file);
