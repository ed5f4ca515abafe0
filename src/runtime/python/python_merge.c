#include "runtime/python/python_merge.h"

#include "base/macros.h"

struct stack_merge {
	const struct mapped_python *python;
	const struct runtime_sample *sample;
	uint64_t loop_size; /* if not 0, a frame of this size near the loop is the loop's too */
};

static const struct loop_range *loop_at(const struct stack_merge *merge, uint32_t i)
{
	return mapped_python__loop_at(merge->python, merge->sample->addresses[i] - (i > 0));
}

static uint64_t frame_size(const struct runtime_sample *sample, uint32_t i)
{
	return i + 1 < sample->depth ? sample->stack_pointers[i + 1] - sample->stack_pointers[i]
				     : 0;
}

/* In a stripped binary, the loop's cold part has no name. It has the loop's frame, though. */
static bool is_loop(const struct stack_merge *merge, uint32_t i)
{
	const struct python_binary *binary = merge->python->binary;
	const struct loop_range *range = loop_at(merge, i);

	if (range)
		return !range->is_handler;
	return merge->loop_size && frame_size(merge->sample, i) == merge->loop_size &&
	       merge->sample->addresses[i] + merge->python->bias < binary->loop.items[0].start;
}

static uint32_t next_loop(const struct stack_merge *merge, uint32_t from)
{
	while (from < merge->sample->depth && !is_loop(merge, from))
		from++;
	return from;
}

static size_t count_loops(const struct stack_merge *merge)
{
	size_t count = 0;

	for (uint32_t i = 0; i < merge->sample->depth; i++)
		count += is_loop(merge, i);
	return count;
}

/*
 * Before 3.11 each frame has a call of the loop to itself, and nothing leads from one to the other,
 * so they are paired in order. Returns the native frame to start from.
 */
static uint32_t begin_pairing(struct stack_merge *merge, size_t calls, bool whole)
{
	const struct runtime_sample *sample = merge->sample;
	size_t loops = count_loops(merge);
	uint32_t from = 0;

	for (uint32_t i = 0; loops < calls && i < sample->depth; i++)
		if (loop_at(merge, i))
			merge->loop_size = MAX(merge->loop_size, frame_size(sample, i));
	/* The innermost loop may not have linked its frame yet, or no longer. */
	for (; whole && loops > calls; loops--)
		from = next_loop(merge, from) + 1;
	return from;
}

/* The native frame, from @from on, whose part of the stack holds @anchor; else the depth. */
static uint32_t frame_holding(const struct stack_merge *merge, uint32_t from, uint64_t anchor)
{
	const struct runtime_sample *sample = merge->sample;

	for (uint32_t i = from; i < sample->depth; i++) {
		uint64_t size = frame_size(sample, i);

		/* The step from an alternate signal stack is no frame. */
		if (anchor - sample->stack_pointers[i] < size && size < 1U << 20)
			return i;
	}
	/* The last frame of a truncated chain has no known size. */
	if (from < sample->depth && is_loop(merge, sample->depth - 1))
		return sample->depth - 1;
	return sample->depth;
}

bool python_merge__place(struct python_frames *frames, bool cut, const struct mapped_python *python,
			 const struct runtime_sample *sample)
{
	struct stack_merge merge = {python, sample, 0};
	bool whole = sample->end == CHAIN_WHOLE && !cut;
	uint32_t from = 0, first = 0;

	if (python->binary->minor < 11)
		from = begin_pairing(&merge, frames->calls.count, whole);
	for (size_t i = 0; i < frames->calls.count; i++) {
		const struct python_call *call = &frames->calls.items[i];
		uint32_t at = call->anchor ? frame_holding(&merge, from, call->anchor)
					   : next_loop(&merge, from);

		if (at == sample->depth && sample->end == CHAIN_WHOLE)
			return false;
		for (; first < call->end; first++) {
			frames->frames.items[first].position = at;
			frames->frames.items[first].replaces = at < sample->depth;
		}
		from = MIN(at + 1, sample->depth);
	}
	return true;
}
