#include "profile/profile.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"

struct event_name {
	int index;
	char text[];
};

struct stack_key {
	uint32_t event, depth;
	const uint32_t *frames;
};

static bool is_event(const void *name, const void *text)
{
	return !strcmp(((const struct event_name *)name)->text, text);
}

int profile__event(struct profile *profile, const char *name, enum sample_kind_id kind)
{
	size_t size = strlen(name) + 1;
	uint64_t hash = hash__bytes(0, name, size);
	struct event_name *entry = table__match(&profile->event_index, hash, is_event, name);

	if (entry)
		return entry->index;
	entry = malloc(sizeof(*entry) + size);
	if (!entry || array__reserve(&profile->events, 1) ||
	    table__add(&profile->event_index, hash, entry)) {
		free(entry);
		return -ENOMEM;
	}
	entry->index = (int)profile->events.count++;
	profile->events.items[entry->index] = (struct profile_event){
		.name = memcpy(entry->text, name, size), .kind = kind, .shown = true};
	return entry->index;
}

static bool is_frame(const void *frame, const void *wanted)
{
	return !frame__compare(frame, wanted);
}

int profile__frame(struct profile *profile, const struct frame *wanted)
{
	uint64_t hash = frame__hash(wanted);
	struct frame *frame = table__match(&profile->frame_index, hash, is_frame, wanted);

	if (frame)
		return (int)frame->index;
	frame = profile->frames.count < FRAMES_MAX ? frame__copy(wanted) : NULL;
	if (!frame || array__push(&profile->frames, frame)) {
		free(frame);
		return -ENOMEM;
	}
	frame->index = (uint32_t)profile->frames.count - 1;
	return table__add(&profile->frame_index, hash, frame) ?: (int)frame->index;
}

static bool is_stack(const void *value, const void *wanted)
{
	const struct stack_key *key = wanted;
	const struct stack *stack = value;

	return stack->event == key->event && stack->depth == key->depth &&
	       !memcmp(stack->frames, key->frames, key->depth * sizeof(*key->frames));
}

static uint64_t hash_stack(uint32_t event, const uint32_t *frames, uint32_t depth)
{
	return hash__bytes((uint64_t)event << 32, frames, depth * sizeof(*frames));
}

struct stack *profile__stack(struct profile *profile, uint32_t event, const uint32_t *frames,
			     uint32_t depth)
{
	uint64_t hash = hash_stack(event, frames, depth);
	struct table *index = &profile->stack_index;
	struct stack *stack;

	/* profile__prepare() drops the index, which only a profile that goes on needs again. */
	while (index->count < profile->stacks.count) {
		stack = profile->stacks.items[index->count];
		if (table__add(index, hash_stack(stack->event, stack->frames, stack->depth), stack))
			return NULL;
	}
	stack = table__match(index, hash, is_stack, &(struct stack_key){event, depth, frames});
	if (stack)
		return stack;
	stack = profile->stacks.count < INT_MAX ? malloc(sizeof(*stack) + depth * sizeof(*frames))
						: NULL;
	if (!stack || array__push(&profile->stacks, stack)) {
		free(stack);
		return NULL;
	}
	*stack = (struct stack){
		.event = event, .depth = depth, .index = (uint32_t)profile->stacks.count - 1};
	memcpy(stack->frames, frames, depth * sizeof(*frames));
	return table__add(index, hash, stack) ? NULL : stack;
}

void stack__count_ends(const struct stack *stack, uint64_t chains[static CHAIN_ENDS])
{
	chains[stack->end] += stack->counts.samples;
	for (int end = 0; stack->other_ends && end < CHAIN_ENDS; end++) {
		chains[end] += stack->other_ends[end];
		chains[stack->end] -= stack->other_ends[end];
	}
}

/* Chains with the same frames nearly always end alike, so few stacks need a count for each end. */
int stack__add(struct stack *stack, const struct stack *from)
{
	if (!stack->counts.samples)
		stack->end = from->end;
	if (from->end != stack->end || from->other_ends) {
		stack->other_ends = stack->other_ends ?: calloc(CHAIN_ENDS, sizeof(uint64_t));
		if (!stack->other_ends)
			return -ENOMEM;
		stack__count_ends(from, stack->other_ends);
	}
	counts__add(&stack->counts, from->counts);
	return 0;
}

int profile__count(struct profile *profile, uint32_t event, const uint32_t *frames, uint32_t depth,
		   struct counts counts)
{
	struct stack *stack = profile__stack(profile, event, frames, depth);

	if (!stack || stack__add(stack, &(struct stack){counts, .end = CHAIN_UNSTATED}))
		return -ENOMEM;
	return (int)stack->index;
}

int profile__add(struct profile *profile, uint32_t event, const uint32_t *frames, uint32_t depth,
		 struct counts counts)
{
	const int index = profile__count(profile, event, frames, depth, counts);

	return MIN(index, 0);
}

void profile__invert(struct profile *profile)
{
	for (size_t i = 0; i < profile->stacks.count; i++) {
		struct stack *stack = profile->stacks.items[i];

		for (uint32_t outer = profile__root_count(profile, stack), inner = stack->depth - 1;
		     outer < inner; outer++, inner--) {
			const uint32_t frame = stack->frames[outer];

			stack->frames[outer] = stack->frames[inner];
			stack->frames[inner] = frame;
		}
	}
	table__release(&profile->stack_index);
	profile->inverted = !profile->inverted;
}

static void merge_bounds(struct bounds *into, struct bounds from)
{
	if (!from.any)
		return;
	bounds__add(into, from.least);
	bounds__add(into, from.most);
}

/* @events, @frames and @stacks have room for what the numbers in @from become. */
static int merge(struct profile *profile, const struct profile *from, int *events, int *frames,
		 int *stacks, struct table *moved)
{
	ARRAY(uint32_t) renumbered = {0};
	int ret = 0;

	for (size_t i = 0; i < from->events.count; i++) {
		const struct profile_event *event = &from->events.items[i];

		events[i] = profile__event(profile, event->name, event->kind);
		if (events[i] < 0)
			return events[i];
		merge_bounds(&profile->events.items[events[i]].periods, event->periods);
		for (int end = 0; end < CHAIN_ENDS; end++)
			profile->events.items[events[i]].chains[end] += event->chains[end];
	}
	for (size_t i = 0; i < from->frames.count; i++) {
		frames[i] = profile__frame(profile, from->frames.items[i]);
		if (frames[i] < 0)
			return frames[i];
	}
	for (size_t i = 0; !ret && i < from->stacks.count; i++) {
		const struct stack *stack = from->stacks.items[i];
		struct stack *copy;

		ret = array__reserve(&renumbered, stack->depth + 1UL);
		for (size_t level = 0; !ret && level < stack->depth; level++)
			renumbered.items[level] = (uint32_t)frames[stack->frames[level]];
		copy = ret ? NULL
			   : profile__stack(profile, (uint32_t)events[stack->event],
					    renumbered.items, stack->depth);
		if (copy)
			stacks[i] = (int)copy->index;
		ret = !copy || stack__add(copy, stack) ? -ENOMEM
		      : moved			       ? table__put(moved, (uintptr_t)stack, copy)
						       : 0;
	}
	free(renumbered.items);
	return ret ?: sample_log__merge(&profile->log, &from->log, stacks);
}

int profile__merge(struct profile *profile, const struct profile *from, struct table *moved)
{
	const size_t frames = from->events.count, stacks = frames + from->frames.count;
	int *numbers = calloc(stacks + from->stacks.count + 1, sizeof(*numbers));
	int ret = numbers ? merge(profile, from, numbers, numbers + frames, numbers + stacks, moved)
			  : -ENOMEM;

	profile->samples += from->samples;
	profile->lost_records += from->lost_records;
	profile->lost_samples += from->lost_samples;
	merge_bounds(&profile->times, from->times);
	free(numbers);
	return ret;
}

void profile__reset(struct profile *profile)
{
	for (size_t i = 0; i < profile->stacks.count; i++) {
		free(profile->stacks.items[i]->other_ends);
		free(profile->stacks.items[i]);
	}
	for (size_t i = 0; i < profile->frames.count; i++) {
		free(profile->frames.items[i]->label);
		free(profile->frames.items[i]);
	}
	for (size_t i = 0; i < profile->events.count; i++) {
		profile->events.items[i].periods = (struct bounds){0};
		profile->events.items[i].counts = (struct counts){0};
		memset(profile->events.items[i].chains, 0, sizeof(profile->events.items[i].chains));
	}
	free(profile->log.entries.items);
	free(profile->stacks.items);
	free(profile->frames.items);
	table__release(&profile->frame_index);
	table__release(&profile->stack_index);
	*profile = (struct profile){.events = profile->events,
				    .event_index = profile->event_index,
				    .numbering = profile->numbering + 1,
				    .names = profile->names,
				    .caches = profile->caches,
				    .debug_dir = profile->debug_dir,
				    .hosts = profile->hosts};
}

void profile__release(struct profile *profile)
{
	profile__reset(profile);
	table__free_all(&profile->event_index);
	free(profile->events.items);
	buffer__release(&profile->names);
	buffer__release(&profile->hosts);
	buffer__release(&profile->caches);
	buffer__release(&profile->debug_dir);
	*profile = (struct profile){0};
}

int profile__find_event(const struct profile *profile, enum sample_kind_id kind)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].kind == kind)
			return (int)i;
	return -1;
}

static const char *unit_of_periods(const struct profile_event *event)
{
	return profile_event__kind(event)->unit == UNIT_BYTES ? "bytes" : "events";
}

void profile_event__put_amount(const struct profile_event *event, uint64_t amount,
			       struct buffer *out)
{
	if (profile_event__is_time(event))
		buffer__printf(out, "%.3f s", (double)amount / 1e9);
	else if (profile_event__kind(event)->unit == UNIT_BYTES && amount >= 1 << 20)
		buffer__printf(out, "%.1f MiB", (double)amount / (1 << 20));
	else
		buffer__printf(out, "%" PRIu64 " %s", amount, unit_of_periods(event));
}

uint64_t profile__unit_ns(const struct profile *profile, uint32_t event)
{
	if (profile->in_microseconds)
		return NS_PER_US;
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *one = &profile->events.items[i];

		if (profile_event__is_time(one) && one->by_period && one->counts.samples &&
		    profile__selects(profile, event, i))
			return 1;
	}
	return 0;
}

const char *profile__unit(const struct profile *profile, uint32_t event)
{
	if (profile__unit_ns(profile, event))
		return profile->in_microseconds ? "µs" : "ns";
	for (size_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].by_period &&
		    !profile_event__kind(&profile->events.items[i])->lasts &&
		    profile__selects(profile, event, i))
			return unit_of_periods(&profile->events.items[i]);
	return "samples";
}
