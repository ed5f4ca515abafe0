/* What a profile's stacks are made of: functions, and at their roots who ran them. */
#pragma once

#include "base/buffer.h"
#include "binary/unknown_reason.h"
#include "event/image.h"
#include "event/language.h"
#include "symbols/source_frames.h"

#define FRAME_NAME_UNKNOWN "[unknown]"
#define FRAME_NAME_NO_CALLER "[no caller]"
#define FRAME_NAME_TRUNCATED "[truncated]"

/*
 * What samples can be told apart by. From KEY_THREAD on, each is a root, further out than the last.
 */
enum profile_key {
	KEY_NONE,
	KEY_SYMBOL,
	KEY_FUNCTION, /* the innermost, inlined or not */
	KEY_LINE,
	KEY_BINARY,
	KEY_THREAD, /* its name */
	KEY_TID,
	KEY_PROCESS,
	KEY_CGROUP,
	KEY_CPU,
	PROFILE_KEYS,
};

/* What frames hold beyond their symbols. Each costs time, and tells more stacks apart. */
enum frame_detail {
	DETAIL_INLINED = 1 << 0, /* inlined functions have frames of their own */
	DETAIL_LINES = 1 << 1,
	DETAIL_ADDRESSES = 1 << 2,
};

enum frame_kind {
	FRAME_ROOT,
	FRAME_USER,
	FRAME_JIT,
	FRAME_SCRIPT, /* of a language's runtime; its ->file is its source */
	FRAME_KERNEL,
	FRAME_TRUNCATED, /* stands for the callers that a chain lacks */
	FRAME_STATE, /* ends a stack to show its sample's state: see struct sample_kind */
};

/* Its strings are any bytes. A profile's frames own them, and so outlive binaries and processes. */
struct frame {
	const char *name;
	const char *raw_name, *source; /* as the symbol table has them; NULL without a symbol */
	const char *file; /* "" if there is none */
	struct build_id build_id;
	uint64_t start; /* as in struct place */
	enum frame_kind kind;
	enum language language; /* of FRAME_SCRIPT, as is the next */
	const char *signature;
	enum unknown_reason unknown;
	enum profile_key key; /* of a root */
	uint32_t id; /* the number of a KEY_TID, KEY_PROCESS or KEY_CPU */

	/* As far as enum frame_detail asks for them, and they are known. Else 0 or NULL. */
	bool inlined; /* into the frame before it; its ->source is where it is defined */
	uint32_t first_line; /* of the function; a script's has it always */
	uint32_t line; /* of the sampled code, or of the call to the next frame */
	const char *line_file;
	uint8_t line_file_md5[SOURCE_MD5_SIZE];
	uint64_t address, offset; /* the binary's own, and in its file; not in an inlined frame */

	/* The profile sets these. */
	uint32_t index;
	bool shares_path; /* it holds another build with this path */
	/* Of one of several namesakes, or of an unknown function with a start; or NULL. */
	char *label;
};

/* "symbol", "binary" and so on. */
const char *profile_key__name(enum profile_key key);

/* One allocation that holds the strings too, but no label. NULL without memory. */
struct frame *frame__copy(const struct frame *frame);
uint64_t frame__hash(const struct frame *frame);

/* By name first. 0 only for one place in one function or root, and one reason to be unknown. */
int frame__compare(const struct frame *a, const struct frame *b);
/*
 * The same order, in which a function's frames follow each other. Its inlined copies are another.
 */
int frame__compare_functions(const struct frame *a, const struct frame *b);
int frame__compare_lines(const struct frame *a, const struct frame *b);
int frame__compare_binaries(const struct frame *a, const struct frame *b);

/* Whether it is code with this name or label, or code that such a function shares. */
bool frame__is_called(const struct frame *frame, const char *name);

static inline const char *frame__distinct_name(const struct frame *frame)
{
	return frame->label ?: frame->name;
}

/* These append text that is safe to show. An unknown frame's label says which file it is in. */
void frame__label(const struct frame *frame, struct buffer *out);
void frame__describe_file(const struct frame *frame, struct buffer *out);
