#include "runtime/python/python_frames.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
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

/* Appends a string of Latin-1, UCS-2 or UCS-4 to @text, which has room, as UTF-8. */
static const char *add_string(struct buffer *text, struct byte_reader in, uint32_t width)
{
	char *start = text->data + text->size, *out = start;
	bool cut = in.end - in.at == PYTHON_NAME_MAX;

	if (in.at == in.end || in.end - in.at > PYTHON_NAME_MAX ||
	    (width != 1 && width != 2 && width != 4))
		return SCRIPT_NAME_UNKNOWN;
	while (width == 1 && in.at < in.end && (int8_t)*in.at > 0)
		*out++ = (char)*in.at++;
	while (in.at < in.end)
		out = put_character(out, (uint32_t)byte_reader__unsigned(&in, width));
	out = stpcpy(out, cut ? SCRIPT_TEXT_CUT : "");
	text->size += (size_t)(out - start) + 1;
	return start;
}

static int read_code(struct python_frames *frames, struct runtime_sample *sample,
		     struct byte_reader *copy)
{
	struct decoded_code decoded = {.offset = INT32_MIN};
	const struct python_code *code = &decoded.code;
	struct script_function_info function = {.language = LANGUAGE_PYTHON};
	struct byte_reader parts[PYTHON_PARTS];

	if (!byte_reader__copy(copy, &decoded.code, sizeof(decoded.code)))
		return -EBADMSG;
	for (int i = 0; i < PYTHON_PARTS; i++) {
		parts[i] = byte_reader__take(copy, code->parts[i].size);
		byte_reader__take(copy, -code->parts[i].size % 8);
	}
	if (copy->failed)
		return -EBADMSG;
	frames->text.size = 0;
	function.first_line = (uint32_t)MAX(code->first_line, 0);
	function.name =
		add_string(&frames->text, parts[PYTHON_NAME], code->parts[PYTHON_NAME].width);
	function.file =
		add_string(&frames->text, parts[PYTHON_FILE], code->parts[PYTHON_FILE].width);
	decoded.function = runtime_sample__function(sample, &function);
	decoded.table = parts[PYTHON_LINE_TABLE];
	return decoded.function ? array__push(&frames->codes, decoded) : -ENOMEM;
}

static int add_frame(struct python_frames *frames, unsigned int minor,
		     const struct python_frame *frame)
{
	struct decoded_code *code = &frames->codes.items[frame->code];

	/* Python does not show such a frame either. */
	if (frame->offset < code->code.first_offset)
		return 0;
	if (code->offset != frame->offset && code->code.parts[PYTHON_LINE_TABLE].width)
		code->line = python_lines__find(minor, code->table, code->code.first_line,
						frame->offset);
	code->offset = frame->offset;
	return array__push(&frames->frames,
			   ((struct placed_frame){code->function, .line = code->line}));
}

static int end_call(struct python_frames *frames, uint64_t anchor)
{
	return array__push(&frames->calls,
			   ((struct python_call){anchor, (uint32_t)frames->frames.count}));
}

int python_frames__read(struct python_frames *frames, struct runtime_sample *sample,
			const struct python_head *head, struct byte_reader copy)
{
	struct python_frame frame = {.is_entry = true};
	int ret = 0;

	/* For a name and a file. A byte becomes at most three. */
	if (!buffer__reserve(&frames->text, (size_t)2 * (3 * PYTHON_NAME_MAX + 8)))
		return -ENOMEM;
	for (int count = 0; !ret && copy.at < copy.end; count++) {
		if (count == PYTHON_FRAMES_MAX || !byte_reader__copy(&copy, &frame, sizeof(frame)))
			return -EBADMSG;
		if (frame.code == frames->codes.count)
			ret = read_code(frames, sample, &copy);
		if (!ret && frame.code != PYTHON_NO_CODE)
			ret = frame.code < frames->codes.count
				      ? add_frame(frames, head->minor, &frame)
				      : -EBADMSG;
		if (!ret && frame.is_entry)
			ret = end_call(frames, frame.anchor);
	}
	return ret || frame.is_entry ? ret : end_call(frames, 0);
}

void python_frames__release(struct python_frames *frames)
{
	free(frames->frames.items);
	free(frames->calls.items);
	free(frames->codes.items);
	buffer__release(&frames->text);
}
