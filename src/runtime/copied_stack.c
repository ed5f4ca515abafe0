#include "runtime/copied_stack.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/script_text.h"

void copied_part__spell(struct buffer *out, struct byte_reader part)
{
	const size_t size = (size_t)(part.end - part.at);
	const size_t length = size ? strnlen((const char *)part.at, size) : 0;

	if (!length || size > COPY_NAME_MAX) {
		buffer__puts(out, SCRIPT_NAME_UNKNOWN);
		return;
	}
	buffer__append(out, part.at, length);
	if (length == COPY_NAME_MAX)
		buffer__puts(out, SCRIPT_TEXT_CUT);
}

static void read_part(struct decoded_function *into, int i, const struct copy_format *format,
		      struct runtime_sample *sample, struct byte_reader *copy)
{
	const unsigned int size = into->copied.parts[i].size;
	struct byte_reader *part = &into->parts[i];
	uint64_t absent;

	*part = byte_reader__take(copy, size);
	byte_reader__take(copy, -size % 8);
	if (into->copied.parts[i].width != WIDTH_ABSENT)
		return;
	absent = byte_reader__unsigned(part, sizeof(absent));
	*part = format->find_absent ? format->find_absent(sample, absent >> 16, (uint16_t)absent)
				    : (struct byte_reader){0};
	into->copied.parts[i].size = (uint16_t)(part->end - part->at);
	into->copied.parts[i].width = 1;
}

static bool read_parts(struct decoded_function *function, struct decoded_function *last,
		       const struct copy_format *format, struct runtime_sample *sample,
		       struct byte_reader *copy)
{
	if (!byte_reader__copy(copy, &function->copied, sizeof(function->copied)))
		return false;
	for (int i = 0; i < FUNCTION_PARTS; i++) {
		if (!function->copied.parts[i].width)
			continue;
		if (function->copied.parts[i].width != WIDTH_AS_BEFORE) {
			last->copied.parts[i] = function->copied.parts[i];
			read_part(last, i, format, sample, copy);
		}
		function->copied.parts[i] = last->copied.parts[i];
		function->parts[i] = last->parts[i];
	}
	return !copy->failed;
}

static int read_function(struct copied_stack *stack, const struct copy_format *format,
			 struct runtime_sample *sample, struct byte_reader *copy)
{
	struct decoded_function decoded = {.place = INT32_MIN};
	struct script_function_info info = {.language = format->language};
	struct buffer *text = &stack->text;
	size_t file_at;

	if (!read_parts(&decoded, &stack->last, format, sample, copy))
		return -EBADMSG;
	text->size = 0;
	format->spell(text, &decoded, PART_NAME);
	buffer__zeros(text, 1);
	file_at = text->size;
	if (decoded.copied.parts[PART_FILE].width)
		format->spell(text, &decoded, PART_FILE);
	info.name = buffer__string(text);
	if (buffer__status(text))
		return -ENOMEM;
	info.file = info.name + file_at;
	info.first_line = (uint32_t)MAX(decoded.copied.first_line, 0);
	decoded.function = runtime_sample__function(sample, &info);
	return decoded.function ? array__push(&stack->functions, decoded) : -ENOMEM;
}

static int add_frame(struct copied_stack *stack, const struct copy_format *format,
		     struct copied_frame *frame)
{
	struct decoded_function *function = &stack->functions.items[frame->function];
	const struct copied_function *copied = &function->copied;

	if (copied->flags & FUNCTION_NATIVE)
		frame->flags &= ~FRAME_ENTRY;
	if (!format->find_line)
		function->line = (uint32_t)MAX(frame->place, 0);
	else if (frame->place < copied->first_place)
		return 0; /* The language's own backtrace does not show such a frame either. */
	else if (function->place != frame->place && copied->parts[PART_LINE_TABLE].width)
		function->line =
			format->find_line(stack->head.version, function->parts[PART_LINE_TABLE],
					  copied->first_line, frame->place);
	function->place = frame->place;
	return array__push(&stack->frames,
			   ((struct placed_frame){function->function, .line = function->line}));
}

static int end_call(struct copied_stack *stack, uint64_t anchor)
{
	return array__push(&stack->calls,
			   ((struct loop_call){anchor, (uint32_t)stack->frames.count}));
}

static void reverse_from(struct copied_stack *stack, size_t first)
{
	struct placed_frame *frames = stack->frames.items;

	for (size_t end = stack->frames.count; first + 1 < end; first++, end--) {
		struct placed_frame outer = frames[first];

		frames[first] = frames[end - 1];
		frames[end - 1] = outer;
	}
}

static int read_frames(struct copied_stack *stack, const struct copy_format *format,
		       struct runtime_sample *sample, struct byte_reader copy)
{
	size_t in_order = 0;
	int ret = 0;

	for (int count = 0; !ret && copy.at < copy.end; count++) {
		struct copied_frame frame;

		if (count == COPY_FRAMES_MAX || !byte_reader__copy(&copy, &frame, sizeof(frame)) ||
		    (frame.flags & FRAME_REVERSED && frame.flags & FRAME_ENTRY))
			return -EBADMSG;
		if (!(frame.flags & FRAME_REVERSED))
			reverse_from(stack, in_order);
		if (frame.function == stack->functions.count)
			ret = read_function(stack, format, sample, &copy);
		if (!ret && frame.function != NO_FUNCTION)
			ret = frame.function < stack->functions.count
				      ? add_frame(stack, format, &frame)
				      : -EBADMSG;
		if (!ret && frame.flags & FRAME_ENTRY)
			ret = end_call(stack, frame.anchor);
		if (!(frame.flags & FRAME_REVERSED))
			in_order = stack->frames.count;
	}
	/* A reversed run that was cut lacks its innermost frames. */
	stack->frames.count = in_order;
	if (!ret && stack->head.cut &&
	    in_order > (stack->calls.count ? stack->calls.items[stack->calls.count - 1].end : 0))
		ret = end_call(stack, 0);
	return ret;
}

bool copied_stack__read(struct copied_stack *stack, const struct copy_format *format,
			struct runtime_sample *sample)
{
	struct byte_reader copy = sample->blob;
	int ret = byte_reader__copy(&copy, &stack->head, sizeof(stack->head))
			  ? read_frames(stack, format, sample, copy)
			  : -EBADMSG;

	if (ret == -ENOMEM)
		sample->error = ret;
	return !ret;
}

void copied_stack__release(struct copied_stack *stack)
{
	free(stack->frames.items);
	free(stack->calls.items);
	free(stack->functions.items);
	buffer__release(&stack->text);
}
