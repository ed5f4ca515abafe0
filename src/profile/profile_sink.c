#include "profile/profile_sink.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "profile/held_stacks.h"
#include "profile/live_heap.h"
#include "profile/timeline.h"
#include "unwind/table_lookup.h"

#define RECENT_THREADS 256
#define HELD_FREELY 512 /* stacks; past these, only those whose names may still change */

struct profile_sink {
	struct sink sink;
	struct profile_feed feed;
	/* With ->names_last, the sink's own: what it fails to find must not stay missing at the
	 * end. */
	struct symbolizer *symbolizer;
	struct stack_resolver *resolver;
	struct held_stacks held;
	uint32_t recent_threads[RECENT_THREADS]; /* by tid: a guess at its root's number */
	struct unwinder *unwinder; /* made for the first sample that needs it */
	uint64_t unwound[UNWIND_DEPTH_DEFAULT];
	ARRAY(struct stack_frame) frames;
};

/* Gives @event the user frames that its copy of the stack holds. */
static int unwind(struct profile_sink *sink, struct event *event)
{
	struct sample_event *sample = &event->sample;
	struct unwind_request request = {
		.sample = sample->raw,
		.maps = event->sample.maps,
		.depth_limit = UNWIND_DEPTH_DEFAULT,
		.find_table = table_lookup__find,
		.context = &(struct table_lookup){symbolizer__store(sink->symbolizer), event->pid,
						  .time = event->time},
	};
	enum chain_end end;
	int count;

	if (!sink->unwinder && !(sink->unwinder = unwinder__new(sink->feed.arch)))
		return -ENOMEM;
	count = unwinder__walk(sink->unwinder, &request, sink->unwound, &end);
	if (count <= 0)
		return count;
	if (array__reserve(&sink->frames, sample->kernel_depth + (size_t)count))
		return -ENOMEM;
	for (uint32_t i = 0; i < sample->kernel_depth; i++)
		sink->frames.items[i] = sample->frames[i];
	stack_frames__put(sink->frames.items + sample->kernel_depth, STACK_USER, sink->unwound,
			  (size_t)count);
	sample->frames = sink->frames.items;
	sample->depth = sample->kernel_depth + (uint32_t)count;
	sample->chain_end = end;
	return 0;
}

static int number_root(struct profile *profile, enum profile_key key, const char *name, uint32_t id)
{
	return profile__frame(
		profile,
		&(struct frame){
			.name = name, .file = "", .kind = FRAME_ROOT, .key = key, .id = id});
}

/* Every sample needs this one, and checking a guess is quicker than looking it up. */
static int number_thread(struct profile_sink *sink, const struct event *event)
{
	const char *name = comm__or_default(event->sample.comm, event->tid);
	uint32_t *guess = &sink->recent_threads[event->tid % RECENT_THREADS];
	struct profile *profile = sink->feed.profile;
	const struct frame *frame =
		*guess < profile->frames.count ? profile->frames.items[*guess] : NULL;

	if (!frame || frame->key != KEY_THREAD || strcmp(frame->name, name) != 0)
		*guess = (uint32_t)number_root(profile, KEY_THREAD, name, 0);
	return (int)*guess;
}

static int root_of(struct profile_sink *sink, enum profile_key key, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	struct profile *profile = sink->feed.profile;
	char name[16];

	switch (key) {
	case KEY_TID:
		return number_root(profile, key, comm__or_default(sample->comm, event->tid),
				   event->tid);
	case KEY_CPU:
		snprintf(name, sizeof(name), "CPU %u", event->cpu);
		return number_root(profile, key, name, event->cpu);
	case KEY_PROCESS:
		return number_root(profile, key,
				   sample->process_args
					   ?: comm__or_default(sample->process_comm, event->pid),
				   event->pid);
	case KEY_CGROUP:
		return number_root(profile, key, sample->cgroup_path ?: FRAME_NAME_UNKNOWN, 0);
	default:
		return number_thread(sink, event);
	}
}

/* A wait is logged at its end. */
static uint64_t log_time_of(const struct event *event, int64_t offset)
{
	const uint64_t end = sample__stretch(event).to, time = MIN(end, event->time);

	return time < MADE_UP_TIME ? (time + (uint64_t)offset) / NS_PER_MS : SAMPLE_LOG_UNTIMED;
}

static int add_stack(struct profile_sink *sink, const struct event *event, uint32_t index)
{
	const struct profile_feed *feed = &sink->feed;
	const struct sample_event *sample = &event->sample;
	struct raw_stack stack = {
		.sample = event,
		.counts = {.samples = 1,
			   .period = sample->period,
			   .squares = (double)sample->period * (double)sample->period},
		.logs = feed->log_offset,
		.log_time = feed->log_offset ? log_time_of(event, *feed->log_offset) : 0,
		.timeline = feed->timeline,
		.event = index,
	};
	struct event unwound;
	int ret;

	/* JIT code is named as it was when the stack was taken. */
	if (sample__repeats(sample)) {
		unwound = *event;
		unwound.time = live_heap__allocated(event);
		stack.sample = &unwound;
	}
	if (sample->raw && sample->depth - sample->kernel_depth <= 1) {
		unwound = *event;
		stack.sample = &unwound;
		ret = unwind(sink, &unwound);
		if (ret)
			return ret;
	}
	feed->profile->events.items[stack.event].chains[stack.sample->sample.chain_end]++;
	for (unsigned int keys = feed->roots; keys; keys &= keys - 1) {
		ret = root_of(sink, __builtin_ctz(keys), event);
		if (ret < 0)
			return ret;
		stack.roots[stack.root_count++] = (uint32_t)ret;
	}
	if (feed->timeline && timeline__add_facts(feed->timeline, sample, &stack.facts))
		return -ENOMEM;
	if (feed->names_last && sink->held.stacks.count < HELD_FREELY)
		return held_stacks__add(&sink->held, &stack);
	ret = stack_resolver__add(sink->resolver, &stack);
	return ret == -EAGAIN ? held_stacks__add(&sink->held, &stack) : ret;
}

/* A block that was freed later is live at an earlier moment. */
static int add_live_block(struct profile_sink *sink, struct event event, uint32_t index)
{
	const struct profile_filter *filter = sink->feed.filter;
	const bool was_freed = event.sample.kind == KIND_HEAP_FREED;
	int live = (int)index;

	if (filter ? !live_heap__has(filter, &event) || !profile_filter__has_task(filter, &event)
		   : was_freed)
		return 0;
	if (was_freed && (live = profile__find_event(sink->feed.profile, KIND_HEAP_LIVE)) < 0)
		return 0;
	if (filter)
		event.time = MIN(event.time, filter->to);
	return add_stack(sink, &event, (uint32_t)live);
}

static int add_sample(struct profile_sink *sink, const struct event *event)
{
	const struct profile_feed *feed = &sink->feed;
	const uint32_t attr = event->sample.attr;
	const uint32_t index = feed->event_of_attr ? feed->event_of_attr[attr] : attr;
	struct event clipped, repeated;

	feed->profile->samples++;
	if (event->time < MADE_UP_TIME) {
		bounds__add(&feed->profile->times, sample__first_time(event));
		bounds__add(&feed->profile->times, event->time);
	}
	bounds__add(&feed->profile->events.items[index].periods, event->sample.period);
	if (sample__repeats(&event->sample)) {
		int ret;

		repeated = *event;
		live_heap__restore_thread(&repeated);
		event = &repeated;
		ret = add_live_block(sink, repeated, index);
		if (ret || event->sample.kind != KIND_HEAP_FREED)
			return ret;
	}
	if (!feed->filter)
		return add_stack(sink, event, index);
	if (!profile_filter__passes(feed->filter, event))
		return 0;
	clipped = *event;
	profile_filter__clip(feed->filter, &clipped);
	return add_stack(sink, &clipped, index);
}

static int observe(struct profile_sink *sink, const struct event *event)
{
	const struct lookup_config *origin = symbolizer__config(sink->feed.symbolizer);
	struct profile *profile = sink->feed.profile;

	if (event->type == EVENT_LOST)
		*(event->lost.samples ? &profile->lost_samples : &profile->lost_records) +=
			event->lost.count;
	if (event->type == EVENT_KSYMBOL || event->pid == KERNEL_PID)
		stack_resolver__invalidate(sink->resolver);
	if (sink->feed.names_last) {
		held_stacks__observe(&sink->held, event);
		symbolizer__set_origin(sink->symbolizer, origin->hostname, origin->kernel_release,
				       origin->recorded_at);
		if (symbolizer__observe(sink->symbolizer, event))
			return -ENOMEM;
	}
	return symbolizer__observe(sink->feed.symbolizer, event);
}

static int sink_write(struct sink *base, const struct event *event, struct error *err)
{
	struct profile_sink *sink = CONTAINER_OF(base, struct profile_sink, sink);
	int ret = event->type == EVENT_SAMPLE ? add_sample(sink, event) : observe(sink, event);

	return ret ? error__system(err, ret, "cannot add up the samples") : 0;
}

static void stop_naming(struct profile_sink *sink)
{
	stack_resolver__free(sink->resolver);
	if (sink->feed.names_last)
		symbolizer__free(sink->symbolizer);
	sink->symbolizer = NULL;
}

static int sink_finish(struct sink *base, struct error *err)
{
	struct profile_sink *sink = CONTAINER_OF(base, struct profile_sink, sink);
	int ret;

	if (!sink->feed.names_last)
		return 0;
	stop_naming(sink);
	sink->resolver = stack_resolver__new(sink->feed.profile, sink->feed.symbolizer,
					     sink->feed.jits, sink->feed.detail, false);
	ret = sink->resolver ? held_stacks__resolve(&sink->held, sink->resolver) : -ENOMEM;
	return ret ? error__system(err, ret, "cannot name the samples") : 0;
}

static void sink_free(struct sink *base)
{
	struct profile_sink *sink = CONTAINER_OF(base, struct profile_sink, sink);

	held_stacks__release(&sink->held);
	stop_naming(sink);
	unwinder__free(sink->unwinder);
	free(sink->frames.items);
	free(sink);
}

struct sink *profile_sink__new(const struct profile_feed *feed)
{
	static const struct sink_ops ops = {
		.write = sink_write, .finish = sink_finish, .free = sink_free};
	struct profile_sink *sink = calloc(1, sizeof(*sink));

	if (!sink)
		return NULL;
	sink->sink.ops = &ops;
	sink->feed = *feed;
	sink->feed.roots = (feed->roots | 1U << KEY_THREAD) & ~((1U << KEY_THREAD) - 1);
	sink->symbolizer = feed->names_last ? symbolizer__new(symbolizer__config(feed->symbolizer))
					    : feed->symbolizer;
	if (sink->symbolizer)
		sink->resolver = stack_resolver__new(feed->profile, sink->symbolizer,
						     feed->names_last ? NULL : feed->jits,
						     feed->detail, feed->names_last);
	if (sink->resolver)
		return &sink->sink;
	sink_free(&sink->sink);
	return NULL;
}

int profile_sink__add_events(struct profile *profile, const struct recording_info *info)
{
	for (uint32_t i = 0; i < info->event_count; i++)
		if (profile__event(profile, info->events[i].name, info->events[i].kind) < 0)
			return -ENOMEM;
	return 0;
}
