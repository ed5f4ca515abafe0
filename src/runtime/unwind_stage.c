#include "runtime/unwind_stage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/pool.h"
#include "model/event_copy.h"
#include "runtime/sample_stack.h"
#include "unwind/table_lookup.h"

/* With fewer samples in a batch, waking other threads costs more than it saves. */
#define PARALLEL_FROM 256
#define EVENTS_PER_ITEM 16
#define EVENTS_PER_OFFER 128
#define HELD_MAX 4096
#define HELD_BYTES (2U << 20) /* for the events, without their stacks */
#define PREFETCH_STEP 64
#define PREFETCH_EVENT_SIZE 512 /* with its registers and regions */
#define PREFETCH_STACK_MAX 4096
#define CACHE_LINE 128

struct held_event {
	struct event *event; /* NULL after the last */
	struct process_runtimes *runtimes; /* may be NULL */
	bool again; /* it needs a new table or a runtime, which only the first thread may use */
	enum step_need steps;
	unsigned int worker;
	uint32_t depth;
	size_t chain_at; /* in that worker's addresses; the stack pointers may follow */
	enum chain_end end;
};

/* Other threads unwind them while more are added, so nothing here ever moves. */
struct held_events {
	size_t count, bytes;
	_Alignas(CACHE_LINE) struct held_event items[HELD_MAX + 1];
	_Alignas(struct event) char room[HELD_BYTES + sizeof(struct event)];
};

struct unwind_worker {
	_Alignas(CACHE_LINE) struct unwinder *unwinder; /* made on first use */
	ARRAY(uint64_t) addresses;
};

struct unwind_stage {
	struct sink sink;
	struct unwind_stage_config config;
	char arch[32];
	struct pool *pool;
	struct unwind_worker *workers;
	size_t samples; /* in this batch */
	bool holding;
	struct sample_stack stack;
	struct held_events *held; /* made on first use */
};

static bool has_stack(const struct event *event)
{
	return event->type == EVENT_SAMPLE && event->sample.raw && event->sample.raw->stack_copy;
}

/* Ends a walk that the first thread must take again. */
static enum unwind_step defer_step(void *deferred, struct unwind_cursor *cursor)
{
	*(bool *)deferred = cursor->mapping->image->info.kind == IMAGE_ANON;
	return *(bool *)deferred ? STEP_FAILED : STEP_DECLINED;
}

static int walk(struct unwind_stage *stage, unsigned int index, const struct event *event,
		struct held_event *result, bool with_runtimes)
{
	struct unwind_worker *worker = &stage->workers[index];
	struct table_lookup lookup = {stage->config.store, event->pid, event->time,
				      .only_loaded = index != 0};
	struct unwind_request request = {
		.sample = event->sample.raw,
		.stack = event->sample.raw->stack_copy,
		.maps = event->sample.maps,
		.depth_limit = stage->config.depth_limit,
		.find_table = table_lookup__find,
		.context = &lookup,
		.step = with_runtimes && stage->stack.steppers ? sample_stack__step : NULL,
		.step_context = &stage->stack,
	};
	bool deferred = false;
	int depth;

	if (!with_runtimes && result->steps) {
		request.step = defer_step;
		request.step_context = &deferred;
	}
	worker->unwinder = worker->unwinder ?: unwinder__new(stage->arch);
	if (!worker->unwinder ||
	    array__reserve(&worker->addresses, 2 * (size_t)request.depth_limit))
		return -ENOMEM;
	if (request.sample->blob.size)
		request.stack_pointers =
			worker->addresses.items + worker->addresses.count + request.depth_limit;
	result->worker = index;
	result->chain_at = worker->addresses.count;
	depth = unwinder__walk(worker->unwinder, &request,
			       worker->addresses.items + result->chain_at, &result->end);
	result->again = deferred || (lookup.only_loaded && lookup.missed);
	result->depth = (uint32_t)MAX(depth, 0);
	worker->addresses.count += result->depth;
	if (request.stack_pointers) {
		memmove(worker->addresses.items + worker->addresses.count, request.stack_pointers,
			result->depth * sizeof(uint64_t));
		worker->addresses.count += result->depth;
	}
	return MIN(depth, 0);
}

static int write_unwound(struct unwind_stage *stage, const struct event *event,
			 struct held_event *result, struct error *err)
{
	struct event unwound = *event;
	const uint64_t *addresses;
	int ret;

	sample_stack__begin(&stage->stack, event, result->runtimes);
	ret = result->again ? walk(stage, 0, event, result, true) : 0;
	if (ret)
		return ret;
	addresses = stage->workers[result->worker].addresses.items + result->chain_at;
	ret = sample_stack__finish(&stage->stack,
				   &(struct native_chain){addresses, addresses + result->depth,
							  result->depth, result->end},
				   &unwound.sample);
	stage->config.ends[unwound.sample.chain_end]++;
	return ret ?: sink__write(stage->sink.next, &unwound, err);
}

/* Another CPU wrote these bytes. Without this, the walk would wait for one line after another. */
static void prefetch(const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += PREFETCH_STEP)
		__builtin_prefetch((const char *)bytes + at);
}

static void prefetch_stack(const struct event *event)
{
	const struct stack_copy *stack =
		event && has_stack(event) ? event->sample.raw->stack_copy : NULL;

	if (stack && stack->count)
		prefetch(stack->regions->bytes, MIN(stack->regions->size, PREFETCH_STACK_MAX));
}

static int walk_some(void *context, size_t item, unsigned int worker)
{
	struct unwind_stage *stage = context;
	struct held_event *held = &stage->held->items[item * EVENTS_PER_ITEM];
	int ret = 0;

	for (size_t i = 0; i < EVENTS_PER_ITEM && held[i].event && !ret; i++) {
		const struct event *next = i + 1 < EVENTS_PER_ITEM ? held[i + 1].event : NULL;

		if (next && i + 2 < EVENTS_PER_ITEM && held[i + 2].event)
			prefetch(held[i + 2].event, PREFETCH_EVENT_SIZE);
		prefetch_stack(next);
		if (has_stack(held[i].event) && !held[i].again)
			ret = walk(stage, worker, held[i].event, &held[i], false);
	}
	return ret;
}

static int write_held(struct unwind_stage *stage, struct held_event *held, struct error *err)
{
	if (!has_stack(held->event))
		return sink__write(stage->sink.next, held->event, err);
	return write_unwound(stage, held->event, held, err);
}

static bool holds_any(const struct unwind_stage *stage)
{
	return stage->held && stage->held->count;
}

static void release_held(struct unwind_stage *stage)
{
	struct held_events *held = stage->held;

	while (held->count) {
		event__put(held->items[--held->count].event);
		process_runtimes__put(held->items[held->count].runtimes);
	}
	held->bytes = 0;
	for (unsigned int i = 0; i < stage->config.threads; i++)
		stage->workers[i].addresses.count = 0;
}

static int unwind_held(struct unwind_stage *stage, struct error *err)
{
	struct held_events *held = stage->held;
	int ret;

	if (!holds_any(stage))
		return 0;
	held->items[held->count].event = NULL;
	pool__offer(stage->pool, ROUND_UP(held->count, EVENTS_PER_ITEM) / EVENTS_PER_ITEM,
		    walk_some, stage);
	ret = pool__join(stage->pool);
	for (size_t i = 0; i < held->count && !ret; i++)
		ret = write_held(stage, &held->items[i], err);
	release_held(stage);
	return ret;
}

/* 1 if it is held, 0 if there is no room, or -ENOMEM. */
static int hold(struct unwind_stage *stage, const struct event *event,
		struct process_runtimes *found)
{
	struct held_events *held = stage->held;
	const enum step_need steps = process_runtimes__step_need(found);
	struct event *copy;
	size_t size;

	if (!held) {
		held = stage->held = aligned_alloc(CACHE_LINE, sizeof(*held));
		if (!held)
			return -ENOMEM;
		held->count = held->bytes = 0;
	}
	if (held->count == HELD_MAX)
		return 0;
	copy = (struct event *)(held->room + held->bytes);
	size = event__copy_into(event, copy, HELD_BYTES - held->bytes);
	if (size > HELD_BYTES - held->bytes)
		return 0;
	held->bytes += size;
	held->items[held->count++] =
		(struct held_event){copy, found, steps == STEPS_ANYWHERE, .steps = steps};
	if (found)
		found->refs++;
	if (held->count % EVENTS_PER_OFFER == 0)
		pool__offer(stage->pool, held->count / EVENTS_PER_ITEM, walk_some, stage);
	return 1;
}

static int write_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct unwind_stage *stage = CONTAINER_OF(sink, struct unwind_stage, sink);
	struct held_event result = {.again = true};
	int ret = stage->config.runtimes
			  ? runtime_set__observe(stage->config.runtimes, event, &result.runtimes)
			  : 0;

	if (ret)
		return ret;
	stage->samples += has_stack(event);
	if (stage->holding && (holds_any(stage) || has_stack(event))) {
		ret = hold(stage, event, result.runtimes) ?: unwind_held(stage, err);
		if (ret)
			return MIN(ret, 0);
	}
	if (!has_stack(event))
		return sink__write(sink->next, event, err);
	prefetch_stack(event);
	stage->workers->addresses.count = 0;
	return write_unwound(stage, event, &result, err);
}

static int end_batch(struct sink *sink, struct error *err)
{
	struct unwind_stage *stage = CONTAINER_OF(sink, struct unwind_stage, sink);
	int ret = unwind_held(stage, err);

	if (stage->config.runtimes)
		runtime_set__end_batch(stage->config.runtimes);
	stage->holding = stage->config.threads > 1 && stage->samples >= PARALLEL_FROM;
	stage->samples = 0;
	return ret;
}

static void free_stage(struct sink *sink)
{
	struct unwind_stage *stage = CONTAINER_OF(sink, struct unwind_stage, sink);

	pool__free(stage->pool);
	if (stage->workers && stage->held)
		release_held(stage);
	for (unsigned int i = 0; stage->workers && i < stage->config.threads; i++) {
		unwinder__free(stage->workers[i].unwinder);
		free(stage->workers[i].addresses.items);
	}
	sample_stack__release(&stage->stack);
	free(stage->workers);
	free(stage->held);
	free(stage);
}

struct sink *unwind_stage__new(const struct unwind_stage_config *config, struct sink *next)
{
	static const struct sink_ops ops = {
		.write = write_event, .end_batch = end_batch, .free = free_stage};
	struct unwind_stage *stage = calloc(1, sizeof(*stage));

	if (!stage)
		return NULL;
	stage->sink = (struct sink){.ops = &ops, .next = next};
	stage->config = *config;
	stage->stack.sample.set = config->runtimes;
	snprintf(stage->arch, sizeof(stage->arch), "%s", config->arch);
	stage->pool = pool__new(config->threads, 0);
	stage->workers = aligned_alloc(CACHE_LINE, config->threads * sizeof(*stage->workers));
	for (unsigned int i = 0; stage->workers && i < config->threads; i++)
		stage->workers[i] = (struct unwind_worker){0};
	if (stage->pool && stage->workers)
		return &stage->sink;
	free_stage(&stage->sink);
	return NULL;
}
