#include "capture/waits/wait_stage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "bpf/waits/wait_messages.h"
#include "model/event_copy.h"

/* A sweep's report can be overtaken by the end of its wait, but not by this much. */
#define REMEMBER_NS NS_PER_SEC

/* What is known of a thread's latest wait. */
struct latest_wait {
	uint64_t start;
	uint64_t blocked, runnable; /* written so far */
	bool over; /* its last part has come */
	uint64_t ended; /* when it or its thread did; or 0 */
	struct event *user, *kernel; /* the parts that had those stacks; or NULL */
};

static void drop_stacks(struct latest_wait *wait)
{
	event__release(wait->user);
	event__release(wait->kernel);
	wait->user = wait->kernel = NULL;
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
		      const struct event *times, uint64_t user_ip, struct event *event)
{
	const struct sample_event *kernel = &(wait->kernel ?: times)->sample;
	const struct stack_frame entry = {.address = user_ip, .kind = STACK_USER}, *user = &entry;
	struct sample_event *sample = &event->sample;
	uint32_t depth = 0;

	*event = *times;
	if (wait->user) {
		*sample = wait->user->sample;
		event->generation = wait->user->generation;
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
	sample->detail = NULL;
	sample->detail_size = 0;
	return join_frames(stage, kernel, user, depth, sample);
}

/* A sample has the time at which its phase ended, if that lies in this batch. */
static int write_phase(struct wait_stage *stage, struct event event, struct wait_phase phase,
		       uint64_t *written, struct error *err)
{
	if (phase.weight <= *written)
		return 0;
	event.time = MIN(MAX(event.sample.peer + phase.length, stage->earliest), event.time);
	event.sample.size = phase.length;
	event.sample.period = phase.weight - *written;
	*written = phase.weight;
	return sink__write(stage->sink.next, &event, err);
}

static int write_times(struct wait_stage *stage, struct latest_wait *wait, const struct event *part,
		       const struct wait_times *times, struct error *err)
{
	const uint16_t flags = (uint16_t)times->flags;
	struct event event;
	int ret = join_parts(stage, wait, part, times->user_ip, &event);

	event.sample.peer = wait->start + stage->clock_offset;
	event.sample.flags = times->runnable.length ? flags & ~WAIT_UNFINISHED : flags;
	ret = ret ?: write_phase(stage, event, times->blocked, &wait->blocked, err);
	event.sample.peer += times->blocked.length;
	event.sample.flags = WAIT_RUNNABLE | (flags & WAIT_UNFINISHED) |
			     (times->blocked.length ? 0 : flags & WAIT_BEGAN_EARLIER);
	return ret ?: write_phase(stage, event, times->runnable, &wait->runnable, err);
}

static int take_times(struct wait_stage *stage, struct latest_wait *wait, const struct event *part,
		      struct error *err)
{
	struct wait_times times;
	int ret;

	memcpy(&times, part->sample.detail, sizeof(times));
	if (!(times.flags & WAIT_UNFINISHED)) {
		ret = write_times(stage, wait, part, &times, err);
		drop_stacks(wait);
		wait->over = true;
		wait->ended = part->time;
		return ret;
	}
	if (!wait->kernel && part->sample.in_kernel && hold(&wait->kernel, part))
		return -ENOMEM;
	return write_times(stage, wait, part, &times, err);
}

static int take_part(struct wait_stage *stage, const struct event *part, struct error *err)
{
	struct latest_wait *wait = table__get(&stage->threads, part->tid);
	const struct sample_event *sample = &part->sample;

	if (!wait) {
		wait = calloc(1, sizeof(*wait));
		if (!wait || table__put(&stage->threads, part->tid, wait)) {
			free(wait);
			return -ENOMEM;
		}
	}
	if (sample->peer > wait->start) {
		drop_stacks(wait);
		*wait = (struct latest_wait){.start = sample->peer};
	}
	if (sample->peer < wait->start || wait->over)
		return 0;
	return sample->detail_size == sizeof(struct wait_times) ? take_times(stage, wait, part, err)
								: hold(&wait->user, part);
}

/* No record describes a waker that is not traced, so it brings its own name. */
static int take_wakeup(struct wait_stage *stage, struct event event, struct error *err)
{
	char comm[COMM_SIZE] = "";

	if (event.sample.detail_size == sizeof(struct wakeup))
		memcpy(comm, (const char *)event.sample.detail + offsetof(struct wakeup, comm),
		       sizeof(comm) - 1);
	event.sample.comm = event.sample.comm ?: comm;
	event.sample.peer += stage->clock_offset;
	return sink__write(stage->sink.next, &event, err);
}

static int write_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct wait_stage *stage = CONTAINER_OF(sink, struct wait_stage, sink);
	struct latest_wait *wait;

	stage->latest = event->time;
	if (event->type == EVENT_SAMPLE && event->sample.kind == KIND_WAIT)
		return take_part(stage, event, err);
	if (event->type == EVENT_SAMPLE && event->sample.kind == KIND_WAKEUP)
		return take_wakeup(stage, *event, err);
	if (event->type == EVENT_EXIT && (wait = table__get(&stage->threads, event->tid)))
		wait->ended = event->time;
	return sink__write(sink->next, event, err);
}

static bool forget_if_over(void *value, void *context)
{
	const struct wait_stage *stage = context;
	struct latest_wait *wait = value;

	if (!wait->ended || wait->ended + REMEMBER_NS > stage->latest)
		return false;
	drop_stacks(wait);
	free(wait);
	return true;
}

static int end_batch(struct sink *sink, struct error *err)
{
	struct wait_stage *stage = CONTAINER_OF(sink, struct wait_stage, sink);

	stage->earliest = stage->latest;
	if (stage->latest - stage->cleared > REMEMBER_NS) {
		table__sweep(&stage->threads, forget_if_over, stage);
		stage->cleared = stage->latest;
	}
	return 0;
}

void wait_stage__init(struct wait_stage *stage, bool chains, int64_t clock_offset)
{
	static const struct sink_ops ops = {.write = write_event, .end_batch = end_batch};

	*stage = (struct wait_stage){
		.sink.ops = &ops, .chains = chains, .clock_offset = (uint64_t)clock_offset};
}

void wait_stage__release(struct wait_stage *stage)
{
	struct latest_wait *wait;

	table__for_each(&stage->threads, wait)
		drop_stacks(wait);
	table__free_all(&stage->threads);
	free(stage->frames.items);
}
