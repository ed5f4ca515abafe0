#include "session/wait_stage.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"
#include "bpf/messages.h"
#include "model/event_copy.h"

/* What is known of a thread's latest wait. */
struct latest_wait {
	uint64_t since;
	uint64_t blocked, runnable; /* written so far */
	struct event *user, *kernel; /* the parts that had those stacks; or NULL */
};

static void forget(struct latest_wait *wait)
{
	event__release(wait->user);
	event__release(wait->kernel);
	*wait = (struct latest_wait){0};
}

static int hold(struct event **held, const struct event *event)
{
	event__release(*held);
	*held = event__copy(event);
	return *held ? 0 : -ENOMEM;
}

/* Puts the frames of @kernel before the @depth at @user. 0 or -ENOMEM. */
static int join_frames(struct wait_stage *stage, const struct sample_event *kernel,
		       const struct stack_frame *user, uint32_t depth, struct sample_event *sample)
{
	if (array__reserve(&stage->frames, kernel->kernel_depth + depth + 1))
		return -ENOMEM;
	for (uint32_t i = 0; i < kernel->kernel_depth + depth; i++)
		stage->frames.items[i] = i < kernel->kernel_depth ? kernel->frames[i]
								  : user[i - kernel->kernel_depth];
	sample->frames = stage->frames.items;
	sample->depth = kernel->kernel_depth + depth;
	sample->kernel_depth = kernel->kernel_depth;
	return 0;
}

static int join_parts(struct wait_stage *stage, const struct latest_wait *wait,
		      const struct event *times, struct event *event)
{
	const struct sample_event *kernel = &(wait->kernel ?: times)->sample;
	const struct stack_frame entry = {.address = times->sample.wait_times->user_ip,
					  .kind = STACK_USER},
				 *user = &entry;
	struct sample_event *sample = &event->sample;
	uint32_t depth = 0;

	*event = *times;
	if (wait->user) {
		*sample = wait->user->sample;
		sample->comm = times->sample.comm;
		sample->process_comm = times->sample.process_comm;
		sample->cgroup = times->sample.cgroup;
		sample->cgroup_path = times->sample.cgroup_path;
		user = sample->frames + sample->kernel_depth;
		depth = sample->depth - sample->kernel_depth;
	} else if (stage->chains && entry.address) {
		depth = 1;
		sample->chain_end = CHAIN_COPY_TOO_SHORT;
	}
	sample->ip = kernel->ip;
	sample->in_kernel = kernel->in_kernel;
	sample->kernel_maps = kernel->kernel_maps;
	sample->wait_times = NULL;
	return join_frames(stage, kernel, user, depth, sample);
}

static int write_new_time(struct wait_stage *stage, struct event *event, uint64_t total,
			  uint64_t *written, struct error *err)
{
	if (total <= *written)
		return 0;
	event->sample.period = total - *written;
	*written = total;
	stage->samples++;
	return sink__write(stage->sink.next, event, err);
}

/* Each sample has the time at which its part of the wait ended, if that lies in this batch. */
static int write_times(struct wait_stage *stage, struct latest_wait *wait, const struct event *part,
		       struct error *err)
{
	const struct wait_times *times = part->sample.wait_times;
	struct event event;
	int ret = join_parts(stage, wait, part, &event);

	if (ret)
		return ret;
	event.time = MAX(part->time - MIN(times->woken_ago, part->time), stage->earliest);
	ret = write_new_time(stage, &event, times->blocked, &wait->blocked, err);
	event.time = part->time;
	event.sample.runnable = true;
	return ret ?: write_new_time(stage, &event, times->runnable, &wait->runnable, err);
}

static int take_part(struct wait_stage *stage, const struct event *part, struct error *err)
{
	struct latest_wait *wait = table__get(&stage->threads, part->tid);
	const struct sample_event *sample = &part->sample;

	stage->parts++;
	if (!wait) {
		wait = calloc(1, sizeof(*wait));
		if (!wait || table__put(&stage->threads, part->tid, wait)) {
			free(wait);
			return -ENOMEM;
		}
	}
	/* A sweep's report can be overtaken by the next wait. */
	if (sample->period < wait->since)
		return 0;
	if (sample->period > wait->since)
		forget(wait);
	wait->since = sample->period;
	if (!sample->wait_times)
		return hold(&wait->user, part);
	if (!wait->kernel && sample->in_kernel && hold(&wait->kernel, part))
		return -ENOMEM;
	return write_times(stage, wait, part, err);
}

static int write_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct wait_stage *stage = CONTAINER_OF(sink, struct wait_stage, sink);
	struct latest_wait *wait;

	stage->latest = event->time;
	if (event->type == EVENT_SAMPLE && event->sample.attr == stage->attr)
		return take_part(stage, event, err);
	if (event->type == EVENT_EXIT && (wait = table__remove(&stage->threads, event->tid))) {
		forget(wait);
		free(wait);
	}
	return sink__write(sink->next, event, err);
}

static int end_batch(struct sink *sink, struct error *err)
{
	struct wait_stage *stage = CONTAINER_OF(sink, struct wait_stage, sink);

	stage->earliest = stage->latest;
	return 0;
}

struct sink *wait_stage__init(struct wait_stage *stage, const struct recording_info *info,
			      struct sink *next)
{
	static const struct sink_ops ops = {.write = write_event, .end_batch = end_batch};

	*stage = (struct wait_stage){
		.sink = {.ops = &ops, .next = next},
		.attr = info->event_count - 1,
		.chains = info->call_graph != CALL_GRAPH_NONE,
	};
	return info->off_cpu ? &stage->sink : next;
}

void wait_stage__release(struct wait_stage *stage)
{
	struct latest_wait *wait;

	table__for_each(&stage->threads, wait)
		forget(wait);
	table__free_all(&stage->threads);
	free(stage->frames.items);
}
