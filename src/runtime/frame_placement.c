#include "runtime/frame_placement.h"

#include "base/macros.h"

struct stack_merge {
	const struct eval_loop *loop;
	uint64_t bias;
	const struct runtime_sample *sample;
	uint64_t loop_size; /* if not 0, a frame of this size near the loop is the loop's too */
};

static const struct loop_range *loop_at(const struct stack_merge *merge, uint32_t i)
{
	return eval_loop__find(merge->loop, merge->sample->addresses[i] - (i > 0) + merge->bias);
}

static uint64_t frame_size(const struct runtime_sample *sample, uint32_t i)
{
	return i + 1 < sample->depth ? sample->stack_pointers[i + 1] - sample->stack_pointers[i]
				     : 0;
}

/* In a stripped binary, the loop's cold part has no name. It has the loop's frame, though. */
static bool is_loop(const struct stack_merge *merge, uint32_t i)
{
	const struct loop_range *range = loop_at(merge, i);

	if (range)
		return !range->is_handler;
	return merge->loop_size && frame_size(merge->sample, i) == merge->loop_size &&
	       merge->sample->addresses[i] + merge->bias < merge->loop->ranges.items[0].start;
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
 * Where nothing leads from a call to its native frame, they are paired in order. Returns the native
 * frame to start from.
 */
static uint32_t begin_pairing(struct stack_merge *merge, size_t calls, bool whole)
{
	const struct runtime_sample *sample = merge->sample;
	size_t loops = count_loops(merge);
	uint32_t from = 0;

	for (uint32_t i = 0; merge->loop->has_cold_part && loops < calls && i < sample->depth; i++)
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

bool copied_stack__place(struct copied_stack *stack, const struct eval_loop *loop, uint64_t bias,
			 const struct runtime_sample *sample)
{
	struct stack_merge merge = {loop, bias, sample, 0};
	const bool whole = sample->end == CHAIN_WHOLE && !stack->head.cut;
	const struct loop_call *calls = stack->calls.items;
	struct placed_frame *frames = stack->frames.items;
	size_t first = 0, i = 0;
	uint32_t from = 0;

	if (stack->calls.count && !calls->anchor)
		from = begin_pairing(&merge, stack->calls.count, whole);
	/* A frame whose loop has not started goes with its caller. */
	if (whole && loop->starts_late)
		i = stack->calls.count - MIN(count_loops(&merge), stack->calls.count);
	for (; i < stack->calls.count; i++) {
		uint32_t at = calls[i].anchor ? frame_holding(&merge, from, calls[i].anchor)
					      : next_loop(&merge, from);

		if (at == sample->depth && sample->end == CHAIN_WHOLE && !loop->starts_late)
			return false;
		for (; first < calls[i].end; first++) {
			frames[first].position = at;
			frames[first].replaces = at < sample->depth;
		}
		from = MIN(at + 1, sample->depth);
	}
	for (; first < stack->frames.count; first++)
		frames[first].position = sample->depth;
	return true;
}

void copied_stack__add(const struct copied_stack *stack, struct runtime_sample *sample,
		       runs_frames_fn runs_frames)
{
	uint32_t loop = UINT32_MAX, first = 0;

	for (size_t i = 0; i < stack->frames.count; i++) {
		struct placed_frame frame = stack->frames.items[i];

		if (frame.position != loop) {
			const uint32_t lowest = loop + 1;

			for (first = loop = frame.position;
			     frame.replaces && first > lowest && runs_frames(sample, first - 1);
			     first--)
				runtime_sample__hide(sample, first);
		}
		frame.position = first;
		runtime_sample__add(sample, frame);
	}
	/* What lies outside the last frame that was read would seem to have called it. */
	if (stack->head.cut && stack->frames.count) {
		sample->depth = MIN(loop + 1, sample->depth);
		sample->end = CHAIN_DEPTH_LIMIT;
	}
}

void copied_stack__decode(struct runtime_sample *sample, const struct copy_format *format,
			  const struct eval_loop *loop, runs_frames_fn runs_frames)
{
	struct copied_stack stack = {0};

	if (copied_stack__read(&stack, format, sample) &&
	    copied_stack__place(&stack, loop, sample->process->mapped.bias, sample))
		copied_stack__add(&stack, sample, runs_frames);
	copied_stack__release(&stack);
}

const struct mapping *runtime_sample__generated_code(const struct runtime_sample *sample,
						     uint32_t position)
{
	const struct mapping *mapping =
		position < sample->depth
			? maps__find(sample->event->sample.maps, sample->addresses[position])
			: NULL;

	return mapping && mapping->image->info.kind == IMAGE_ANON ? mapping : NULL;
}
