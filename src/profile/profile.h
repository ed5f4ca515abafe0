/*
 * Stacks of frames, with how often each was sampled. A profile borrows nothing, and can be read,
 * reset or merged between any two samples. It is for one thread at a time. Zero is empty.
 */
#pragma once

#include "base/array.h"
#include "event/chain.h"
#include "event/sample_kind.h"
#include "profile/frame.h"
#include "profile/sample_log.h"

/* The numbers of frames are below this, which leaves a caller two bits. */
#define FRAMES_MAX (1U << 30)

/* In place of the index of one event: all that are shown, together. */
#define SHOWN_EVENTS UINT32_MAX

struct counts {
	uint64_t samples, period;
	uint64_t weight; /* one of those two, as the event's ->by_period says */
	double squares; /* the sum of each period's square, which says how precise ->period is */
};

/* The least and the most of some numbers. Zero is empty. */
struct bounds {
	bool any;
	uint64_t least, most;
};

struct stack {
	struct counts counts;
	uint64_t *other_ends; /* NULL, or by enum chain_end the samples that do not have ->end */
	enum chain_end end;
	uint32_t event;
	uint32_t depth; /* the thread and the sampled function at least */
	uint32_t index; /* in the profile's ->stacks */
	uint32_t frames[]; /* the roots, ending with the thread, then the code, outermost first */
};

struct profile_event {
	const char *name;
	enum sample_kind_id kind;
	bool by_period; /* weigh by the events that samples stand for, not by their number */
	bool shown;
	struct bounds periods; /* before any filter */
	struct counts counts;
	uint64_t chains[CHAIN_ENDS]; /* samples, by how their user chains end */
};

enum profile_weight {
	WEIGHT_AUTO, /* as each event's kind says */
	WEIGHT_SAMPLES,
	WEIGHT_PERIOD,
	WEIGHT_WALL, /* by microseconds, so that time on and off the CPU can be added */
};

struct profile {
	uint64_t samples, lost_records, lost_samples; /* before any filter, as are the times */
	struct bounds times;
	ARRAY(struct profile_event) events;
	ARRAY(struct frame *) frames;
	ARRAY(struct stack *) stacks; /* in no order */
	bool inverted; /* by profile__invert() */
	struct sample_log log; /* empty unless its feed asks for one */
	bool in_microseconds; /* prepared with WEIGHT_WALL */
	uint64_t numbering; /* changes when the numbers of frames do */
	struct table event_index, frame_index, stack_index;

	/* Where it comes from, for its owner to fill in. */
	struct buffer names, hosts; /* of the recordings, with commas between them */
	size_t recordings; /* how many were added up */
	size_t runs; /* of those, the ones that follow a command from its exec to its exit */
	double sample_squares; /* the sum of the squares of their numbers of samples */
	bool lacks_chains; /* some recording has no call chains */
	struct buffer caches, debug_dir; /* where binaries and debug files were looked for */
	int64_t date; /* of the start, within the filter's span, in ns since 1970; or 0 */
	uint64_t duration; /* from there to the end, added up over the recordings */
	bool cut;
};

/* Each adds what the profile does not have yet, and returns its number or -ENOMEM. */
int profile__event(struct profile *profile, const char *name, enum sample_kind_id kind);
int profile__frame(struct profile *profile, const struct frame *wanted);

/* Finds the stack, or adds it without samples. NULL without memory. */
struct stack *profile__stack(struct profile *profile, uint32_t event, const uint32_t *frames,
			     uint32_t depth);

/* Like profile__add(), but returns the stack's index in place of 0. */
int profile__count(struct profile *profile, uint32_t event, const uint32_t *frames, uint32_t depth,
		   struct counts counts);

/* Adds the stack's samples to @chains, by how their chains end. */
void stack__count_ends(const struct stack *stack, uint64_t chains[static CHAIN_ENDS]);
/* Adds the samples of @from. 0 or -ENOMEM. */
int stack__add(struct stack *stack, const struct stack *from);

/*
 * The next three return 0 or -ENOMEM. After a failure, the profile can only be reset or released.
 */
int profile__add(struct profile *profile, uint32_t event, const uint32_t *frames, uint32_t depth,
		 struct counts counts);

/*
 * Adds all of @from but where it comes from. Events of one name are one. @moved, unless it is NULL,
 * gets each new stack by the address of the old one.
 */
int profile__merge(struct profile *profile, const struct profile *from, struct table *moved);

/*
 * Call it before reading. It sets the weights, the events' counts and the labels, and numbers the
 * frames in the order of frame__compare(), whatever order the samples came in.
 */
int profile__prepare(struct profile *profile, enum profile_weight weight);

/* Turns the code of each stack around, for folded stacks and flame graphs. Roots stay first. */
void profile__invert(struct profile *profile);

/* Frees all that it holds, apart from its events, ->names and ->hosts. */
void profile__reset(struct profile *profile);
void profile__release(struct profile *profile);

/* What the weights of @event, which may be SHOWN_EVENTS, count, such as "samples" or "ns". */
const char *profile__unit(const struct profile *profile, uint32_t event);
/* The nanoseconds in that unit, or 0 if it is no time. */
uint64_t profile__unit_ns(const struct profile *profile, uint32_t event);

/* The index of the first event of @kind, or -1. */
int profile__find_event(const struct profile *profile, enum sample_kind_id kind);

static inline const struct sample_kind *profile_event__kind(const struct profile_event *event)
{
	return &sample_kinds[event->kind];
}

static inline bool profile_event__is_time(const struct profile_event *event)
{
	return sample_kinds[event->kind].unit == UNIT_NANOSECONDS;
}

/* Appends a sum of the event's periods with its unit, such as "1.500 s". */
void profile_event__put_amount(const struct profile_event *event, uint64_t amount,
			       struct buffer *out);

/* Whether the event at @index is among those that @event, which may be SHOWN_EVENTS, stands for. */
static inline bool profile__selects(const struct profile *profile, uint32_t event, size_t index)
{
	return event == SHOWN_EVENTS ? profile->events.items[index].shown : index == event;
}

static inline const struct frame *profile__frame_at(const struct profile *profile,
						    const struct stack *stack, size_t level)
{
	return profile->frames.items[stack->frames[level]];
}

static inline uint32_t profile__root_count(const struct profile *profile, const struct stack *stack)
{
	uint32_t count = 0;

	while (count < stack->depth && profile__frame_at(profile, stack, count)->kind == FRAME_ROOT)
		count++;
	return count;
}

/* The level of the innermost frame that is not inlined. */
static inline size_t profile__sampled_level(const struct profile *profile,
					    const struct stack *stack)
{
	size_t level = profile->inverted ? profile__root_count(profile, stack) : stack->depth - 1;

	while (profile__frame_at(profile, stack, level)->inlined)
		level = profile->inverted ? level + 1 : level - 1;
	return level;
}

static inline void bounds__add(struct bounds *bounds, uint64_t value)
{
	if (!bounds->any || value < bounds->least)
		bounds->least = value;
	if (value > bounds->most)
		bounds->most = value;
	bounds->any = true;
}

static inline void counts__add(struct counts *sum, struct counts more)
{
	sum->samples += more.samples;
	sum->squares += more.squares;
	/* Periods come from the file, and could be anything. */
	if (__builtin_add_overflow(sum->period, more.period, &sum->period))
		sum->period = UINT64_MAX;
	if (__builtin_add_overflow(sum->weight, more.weight, &sum->weight))
		sum->weight = UINT64_MAX;
}
