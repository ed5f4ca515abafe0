/* Puts a profile in the state in which it is read. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"
#include "symbols/unnamed_function.h"

struct namesake {
	struct frame *frame; /* the first of its function */
	char *signature;
};

static int compare_namesakes(const void *left, const void *right)
{
	const struct namesake *a = left, *b = right;

	return strcmp(a->signature, b->signature) ?: strcmp(a->frame->source, b->frame->source);
}

/* Releases @label. */
static int set_label(struct frame *frame, struct buffer *label)
{
	buffer__string(label);
	free(frame->label);
	frame->label = label->failed ? NULL : strdup(label->data);
	buffer__release(label);
	return frame->label ? 0 : -ENOMEM;
}

static int label_by_start(struct frame *frame)
{
	struct buffer label = {0};

	unnamed_function__label(&label, frame->file, frame->start);
	return set_label(frame, &label);
}

/* Namesakes in one file are told apart by their signatures, or else by their first lines. */
static int label_script(struct frame *frame, bool has_namesakes)
{
	const bool by_line = has_namesakes && !*frame->signature && frame->first_line;
	struct buffer label = {0};

	buffer__printf(&label, "%s%s", frame->name, has_namesakes ? frame->signature : "");
	if (by_line)
		buffer__printf(&label, " (%s:%" PRIu32 ")", basename(frame->file),
			       frame->first_line);
	else if (languages[frame->language].label_has_file && *frame->file)
		buffer__printf(&label, " (%s)", basename(frame->file));
	return set_label(frame, &label);
}

/* The signature, then the source file, then the address: as much as it takes. */
static int label_one(const struct namesake *all, size_t count, size_t index)
{
	const struct namesake *one = &all[index];
	const char *source = one->frame->source;
	bool needs_source = count == 1, needs_address = false;
	struct buffer label = {0};

	for (size_t i = index ? index - 1 : 1; i <= index + 1 && i < count; i += 2) {
		needs_source |= !strcmp(one->signature, all[i].signature);
		needs_address |= !compare_namesakes(one, &all[i]);
	}
	buffer__puts(&label, one->signature);
	if (needs_address && one->frame->inlined && *source)
		buffer__printf(&label, " (%s:%" PRIu32 ")", source, one->frame->first_line);
	else if (needs_address && !one->frame->inlined)
		buffer__printf(&label, " (%s%s0x%" PRIx64 ")", source, *source ? ", " : "",
			       one->frame->start);
	else if (needs_source && *source)
		buffer__printf(&label, " (%s)", source);
	return set_label(one->frame, &label);
}

static bool begins_function(struct frame *const *frames, size_t index)
{
	return !index || frame__compare_functions(frames[index - 1], frames[index]);
}

/* @symbol, unless NULL, has their name and no label. Its own inlined copies then get none. */
static int label_namesakes(struct frame **frames, size_t frame_count, const struct frame *symbol)
{
	struct namesake *all = calloc(frame_count, sizeof(*all));
	int ret = all ? 0 : -ENOMEM;
	size_t count = 0;

	for (size_t i = 0; !ret && i < frame_count; i++) {
		if (!begins_function(frames, i))
			continue;
		all[count] = (struct namesake){frames[i], symbol__signature(frames[i]->raw_name)};
		ret = all[count++].signature ? 0 : -ENOMEM;
	}
	if (!ret)
		qsort(all, count, sizeof(*all), compare_namesakes);
	for (size_t i = 0; !ret && i < count; i++)
		if (!symbol || *all[i].frame->source ||
		    strcmp(symbol->raw_name, all[i].frame->raw_name) != 0)
			ret = label_one(all, count, i);
	for (size_t i = 0; all && i < count; i++)
		free(all[i].signature);
	free(all);
	return ret;
}

static int label_scripts(struct frame **frames, size_t count)
{
	const bool has_namesakes = frame__compare_functions(frames[0], frames[count - 1]);
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		if (begins_function(frames, i))
			ret = label_script(frames[i], has_namesakes);
	return ret;
}

static bool are_namesakes(const struct frame *a, const struct frame *b)
{
	return (a->kind == FRAME_SCRIPT || (a->raw_name && b->raw_name)) && a->kind == b->kind &&
	       !strcmp(a->name, b->name) && !frame__compare_binaries(a, b);
}

/* Tells apart the functions of one binary that have the same name, or none. */
static int assign_labels(struct profile *profile)
{
	struct frame **frames = profile->frames.items;
	int ret = 0;

	for (size_t first = 0, end; !ret && first < profile->frames.count; first = end) {
		/* Inlined copies come after the symbols that have their name. */
		const struct frame *symbol =
			first && are_namesakes(frames[first - 1], frames[first]) ? frames[first - 1]
										 : NULL;

		for (end = first + 1; end < profile->frames.count &&
				      frames[end]->inlined == frames[first]->inlined &&
				      are_namesakes(frames[first], frames[end]);)
			end++;
		if (frames[first]->kind == FRAME_SCRIPT)
			ret = label_scripts(frames + first, end - first);
		else if (symbol && symbol->label)
			ret = label_namesakes(frames + first, end - first, NULL);
		else if (frame__compare_functions(frames[first], frames[end - 1]))
			ret = label_namesakes(frames + first, end - first, symbol);
		else if (frames[first]->unknown && frames[first]->start && !frames[first]->label)
			ret = label_by_start(frames[first]);
	}
	for (size_t i = 1; !ret && i < profile->frames.count; i++) {
		struct buffer label = {0};

		if (!frames[i - 1]->label || begins_function(frames, i))
			continue;
		buffer__puts(&label, frames[i - 1]->label);
		ret = set_label(frames[i], &label);
	}
	return ret;
}

static int compare_frames(const void *a, const void *b)
{
	return frame__compare(*(const struct frame *const *)a, *(const struct frame *const *)b);
}

static bool has_path(const void *frame, const void *path)
{
	return !strcmp(((const struct frame *)frame)->file, path);
}

/* The first frame with each path stands for it, and gathers the answer for the others. */
static int mark_shared_paths(struct profile *profile)
{
	struct table paths = {0};
	int ret = 0;

	for (size_t i = 0; !ret && i < 2 * profile->frames.count; i++) {
		struct frame *frame = profile->frames.items[i % profile->frames.count];
		uint64_t hash = hash__bytes(0, frame->file, strlen(frame->file));
		struct frame *first = table__match(&paths, hash, has_path, frame->file);

		if (!first)
			ret = table__add(&paths, hash, frame);
		else if (first->shares_path || !build_id__equal(&first->build_id, &frame->build_id))
			first->shares_path = frame->shares_path = true;
	}
	table__release(&paths);
	return ret;
}

static int sort_frames(struct profile *profile)
{
	uint32_t *numbers = calloc(profile->frames.count + 1, sizeof(*numbers));

	if (!numbers)
		return -ENOMEM;
	if (profile->frames.count)
		qsort(profile->frames.items, profile->frames.count, sizeof(struct frame *),
		      compare_frames);
	for (uint32_t i = 0; i < profile->frames.count; i++) {
		numbers[profile->frames.items[i]->index] = i;
		profile->frames.items[i]->index = i;
	}
	for (size_t i = 0; i < profile->stacks.count; i++) {
		struct stack *stack = profile->stacks.items[i];

		for (size_t level = 0; level < stack->depth; level++)
			stack->frames[level] = numbers[stack->frames[level]];
	}
	profile->numbering++;
	table__release(&profile->stack_index);
	free(numbers);
	return 0;
}

/* Within one recording, a clock's periods differ only by jitter. */
static bool has_uneven_periods(const struct profile *profile, const struct profile_event *event)
{
	const enum weighing weighing = profile_event__kind(event)->weighing;
	const uint64_t spread = event->periods.most - event->periods.least;

	if (weighing == WEIGH_SAMPLES)
		return profile->recordings > 1 && spread > event->periods.least / 100;
	return weighing == WEIGH_PERIODS || spread;
}

int profile__prepare(struct profile *profile, enum profile_weight weight)
{
	for (size_t i = 0; i < profile->events.count; i++) {
		struct profile_event *event = &profile->events.items[i];

		event->by_period = weight == WEIGHT_AUTO ? has_uneven_periods(profile, event)
							 : weight != WEIGHT_SAMPLES;
		event->counts = (struct counts){0};
	}
	for (size_t i = 0; i < profile->stacks.count; i++) {
		struct stack *stack = profile->stacks.items[i];
		struct profile_event *event = &profile->events.items[stack->event];

		stack->counts.weight =
			event->by_period ? stack->counts.period : stack->counts.samples;
		if (weight == WEIGHT_WALL)
			stack->counts.weight = (stack->counts.period / (NS_PER_US / 2) + 1) / 2;
		counts__add(&event->counts, stack->counts);
	}
	profile->in_microseconds = weight == WEIGHT_WALL;
	return sort_frames(profile) ?: mark_shared_paths(profile) ?: assign_labels(profile);
}
