#include "model/event_copy.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "model/generation.h"
#include "model/maps_edit.h"

/* What follows the event in its room. Once that is full, the size is only added up. */
struct event_tail {
	char *bytes;
	size_t size, room;
};

/* Not inlined: for sizes in words, gcc would then use a string instruction, which starts slowly. */
__attribute__((noinline)) static const void *keep(struct event_tail *tail, const void *bytes,
						  size_t size)
{
	size_t at = tail->size;

	if (!bytes || !size)
		return bytes;
	tail->size += (size + 7) & ~(size_t)7;
	return tail->size <= tail->room ? memcpy(tail->bytes + at, bytes, size) : bytes;
}

static const char *keep_string(struct event_tail *tail, const char *text)
{
	return text ? keep(tail, text, strlen(text) + 1) : NULL;
}

/* The bytes of a stack copy and of a blob last until the end of the batch. */
static const struct raw_sample *keep_raw(struct event_tail *tail, const struct raw_sample *raw)
{
	struct raw_sample copy = *raw;
	struct stack_copy stack;
	const struct raw_sample *kept;

	copy.regs = keep(tail, copy.regs, __builtin_popcountll(copy.regs_mask) * sizeof(uint64_t));
	copy.stack = keep(tail, copy.stack, copy.stack_size);
	if (copy.stack_copy) {
		stack = *copy.stack_copy;
		stack.regions = keep(tail, stack.regions, stack.count * sizeof(*stack.regions));
		copy.stack_copy = keep(tail, &stack, sizeof(stack));
	}
	kept = keep(tail, &copy, sizeof(copy));
	return kept == &copy ? raw : kept;
}

static void keep_sample(struct event_tail *tail, struct sample_event *sample)
{
	sample->frames = keep(tail, sample->frames, sample->depth * sizeof(*sample->frames));
	sample->detail = keep(tail, sample->detail, sample->detail_size);
	if (sample->raw)
		sample->raw = keep_raw(tail, sample->raw);
	sample->comm = keep_string(tail, sample->comm);
	sample->process_comm = keep_string(tail, sample->process_comm);
	sample->process_args = keep_string(tail, sample->process_args);
	sample->cgroup_path = keep_string(tail, sample->cgroup_path);
}

static void keep_all(struct event_tail *tail, struct event *event)
{
	if (event->type == EVENT_SAMPLE)
		keep_sample(tail, &event->sample);
	else if (event->type == EVENT_COMM)
		event->comm.name = keep_string(tail, event->comm.name);
	else if (event->type == EVENT_KSYMBOL)
		event->ksymbol.name = keep_string(tail, event->ksymbol.name);
	else if (event->type == EVENT_ARGS)
		event->args = keep_string(tail, event->args);
	else if (event->type == EVENT_CGROUP)
		event->cgroup.path = keep_string(tail, event->cgroup.path);
}

static struct image *image_of(const struct event *event)
{
	if (event->type == EVENT_MAP)
		return event->map.image;
	if (event->type == EVENT_UNMAP)
		return event->unmap.now.image;
	return event->type == EVENT_BINARY ? event->binary : NULL;
}

size_t event__copy_into(const struct event *event, struct event *copy, size_t room)
{
	struct event_tail tail = {(char *)copy, sizeof(*copy), room};

	*copy = *event;
	keep_all(&tail, copy);
	if (tail.size > room)
		return tail.size;
	image__get(image_of(copy));
	generation__get(copy->generation);
	if (copy->type == EVENT_FORK)
		generation__get(copy->task.parent);
	if (copy->type == EVENT_SAMPLE) {
		maps__get((struct maps *)copy->sample.maps);
		maps__get((struct maps *)copy->sample.kernel_maps);
		for (uint32_t i = 0; i < copy->sample.depth; i++)
			if (copy->sample.frames[i].kind == STACK_SCRIPT)
				script_function__get(copy->sample.frames[i].function);
	}
	return tail.size;
}

void event__put(struct event *copy)
{
	image__put(image_of(copy));
	generation__put(copy->generation);
	if (copy->type == EVENT_FORK)
		generation__put(copy->task.parent);
	if (copy->type == EVENT_SAMPLE) {
		maps__put(NULL, (struct maps *)copy->sample.maps);
		maps__put(NULL, (struct maps *)copy->sample.kernel_maps);
		for (uint32_t i = 0; i < copy->sample.depth; i++)
			if (copy->sample.frames[i].kind == STACK_SCRIPT)
				script_function__put(copy->sample.frames[i].function);
	}
}

struct event *event__copy(const struct event *event)
{
	size_t size = event__copy_into(event, &(struct event){0}, 0);
	struct event *copy = malloc(MAX(size, sizeof(*copy)));

	if (copy)
		event__copy_into(event, copy, size);
	return copy;
}

void event__release(struct event *copy)
{
	if (copy)
		event__put(copy);
	free(copy);
}
