#include "capture/waits/wait_sweep.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "capture/waits/wait_stack.h"
#include "synthtrace.skel.h"

#define PAUSE_NS (200 * NS_PER_MS)
/*
 * Longer pauses keep many waits to half the run's rate and to about 600 KB a second, and the
 * listing to 0.5% of a CPU.
 */
#define STACKS_PER_WAIT 2
#define PAUSE_PER_WAIT_NS 300000
#define PAUSE_FACTOR 200
#define LONG_WAIT_NS (20 * NS_PER_MS)
/* After this, the last sweep goes on without the stacks that are still unread. */
#define LAST_READS_NS (500 * NS_PER_MS)
/* After this, a cut is made without its sweep. */
#define CUT_PATIENCE_NS NS_PER_SEC
#define NO_CUT UINT64_MAX
#define READ_SIZE (32U << 10)
#define BACKLOG_MAX (1U << 20)

struct wait_sweep {
	struct programs *programs;
	struct synthtrace_bpf *skel;
	volatile struct wait_control *control;
	struct recording_info info;
	int64_t clock_offset;
	pthread_t thread;
	bool running;
	struct buffer requests, stack; /* the thread's own */

	/* Held by whoever uses ->programs, and never while a stack is read. */
	pthread_mutex_t turn;
	bool abandoned;

	pthread_mutex_t lock; /* over all that follows */
	pthread_cond_t wake;
	bool stopping;
	uint64_t planned_cut; /* or NO_CUT */
	uint64_t cut; /* when the sweep for it ended, until a batch has ended there; or NO_CUT */
	struct buffer messages;
	uint64_t in_flight; /* no message that is being made is older; or 0 */
	bool denied;
	int users;
};

static uint64_t time_now(const struct wait_sweep *sweep)
{
	return clock__now() - (uint64_t)sweep->clock_offset;
}

static uint64_t begin_messages(struct wait_sweep *sweep)
{
	uint64_t now;

	pthread_mutex_lock(&sweep->lock);
	sweep->in_flight = now = time_now(sweep);
	pthread_mutex_unlock(&sweep->lock);
	return now;
}

/* Returns the bytes that are waiting to be taken. */
static size_t end_messages(struct wait_sweep *sweep, const void *message, size_t size)
{
	pthread_mutex_lock(&sweep->lock);
	if (size)
		stream__append_message(&sweep->messages, message, (uint32_t)size);
	sweep->in_flight = 0;
	size = sweep->messages.size;
	pthread_mutex_unlock(&sweep->lock);
	return size;
}

static int open_listing(struct wait_sweep *sweep, enum sweep what, uint64_t age)
{
	sweep->control->sweep = what;
	sweep->control->sweep_age = age;
	return programs__iterate(sweep->programs, sweep->skel->progs.waits_sweep);
}

static int list_requests(struct wait_sweep *sweep, uint64_t age, struct buffer *requests)
{
	int fd = open_listing(sweep, SWEEP_STACKS, age);
	ssize_t count = fd;

	requests->size = 0;
	while (fd >= 0 && (count = io__receive(fd, requests, READ_SIZE)) > 0)
		;
	io__close(&fd);
	return (int)count;
}

/* Queues the whole messages in @listed, and leaves the rest. Returns how many. */
static size_t queue_times(struct wait_sweep *sweep, struct buffer *listed)
{
	size_t at = 0, count = 0;

	pthread_mutex_lock(&sweep->lock);
	for (; listed->size - at >= sizeof(struct wait_message); count++) {
		const struct wait_message *message = (const void *)(listed->data + at);
		size_t size = sizeof(*message) + message->sample.kernel_depth * sizeof(uint64_t);

		if (size > listed->size - at)
			break;
		stream__append_message(&sweep->messages, message, (uint32_t)size);
		sweep->in_flight = message->sample.head.time;
		at += size;
	}
	pthread_mutex_unlock(&sweep->lock);
	memmove(listed->data, listed->data + at, listed->size - at);
	listed->size -= at;
	return count;
}

/* Ends the sweep that @started. Returns how long to pause for what that has cost. */
static uint64_t report_times(struct wait_sweep *sweep, uint64_t age, uint64_t started)
{
	uint64_t began = clock__read(CLOCK_THREAD_CPUTIME_ID), count = 0;
	int fd = open_listing(sweep, SWEEP_TIMES, age);
	struct buffer listed = {0};

	begin_messages(sweep);
	while (fd >= 0 && io__receive(fd, &listed, READ_SIZE) > 0)
		count += queue_times(sweep, &listed);
	pthread_mutex_lock(&sweep->lock);
	if (sweep->planned_cut <= started) {
		sweep->planned_cut = NO_CUT;
		sweep->cut = time_now(sweep);
	}
	sweep->in_flight = 0;
	pthread_mutex_unlock(&sweep->lock);
	io__close(&fd);
	buffer__release(&listed);
	return MAX(count * MAX(STACKS_PER_WAIT * sweep->control->cost, PAUSE_PER_WAIT_NS),
		   (clock__read(CLOCK_THREAD_CPUTIME_ID) - began) * PAUSE_FACTOR);
}

/* The bytes are that wait's only if the thread has not run since its registers were read. */
static size_t queue_stack(struct wait_sweep *sweep, const struct stack_request *request)
{
	struct sample_message *sample = (void *)sweep->stack.data;
	struct thread_waits waits;
	bool same;

	sample->head.time = begin_messages(sweep);
	same = !bpf_map_lookup_elem(bpf_map__fd(sweep->skel->maps.waits_threads), &request->key,
				    &waits) &&
	       waits.since == request->since;
	return end_messages(sweep, sample, same ? sweep->stack.size : 0);
}

/* Before the read, since the programs are freed if that hangs. */
static void find_entries(const struct wait_sweep *sweep, uint32_t pid,
			 struct runtime_entry entries[static LANGUAGES])
{
	for (uint32_t language = 0; language < LANGUAGES; language++)
		if (!language || !programs__find_runtime_entry(sweep->programs,
							       (struct runtime_key){pid, language},
							       &entries[language]))
			entries[language].serial = 0;
}

/* This and its callers hold ->turn. False if the sweep was abandoned meanwhile. */
static bool read_stacks(struct wait_sweep *sweep, uint64_t age)
{
	const struct stack_request *requests;
	size_t backlog = 0;

	list_requests(sweep, age, &sweep->requests);
	if (sweep->info.call_graph == CALL_GRAPH_NONE)
		return true;
	requests = (const void *)sweep->requests.data;
	for (size_t i = 0; i < sweep->requests.size / sizeof(*requests); i++) {
		struct runtime_entry entries[LANGUAGES];
		int ret;

		find_entries(sweep, requests[i].sample.head.pid, entries);
		pthread_mutex_unlock(&sweep->turn);
		if (backlog > BACKLOG_MAX)
			nanosleep(&(struct timespec){0, 10 * NS_PER_MS}, NULL);
		ret = wait_stack__read(entries, &requests[i], &sweep->info, &sweep->stack);
		pthread_mutex_lock(&sweep->turn);
		if (sweep->abandoned)
			return false;
		backlog = ret ? 0 : queue_stack(sweep, &requests[i]);
		if (ret == -EPERM)
			__atomic_store_n(&sweep->denied, true, __ATOMIC_RELAXED);
	}
	return true;
}

static struct timespec timespec_of(uint64_t time)
{
	return (struct timespec){(time_t)(time / NS_PER_SEC), (long)(time % NS_PER_SEC)};
}

/* Sleeps until @due or the planned cut. False if it is time to stop. */
static bool wait_for_turn(struct wait_sweep *sweep, uint64_t due)
{
	uint64_t until;
	bool stopping;

	pthread_mutex_lock(&sweep->lock);
	while (!(stopping = sweep->stopping) &&
	       (until = MIN(due, sweep->planned_cut)) > time_now(sweep)) {
		struct timespec time = timespec_of(until + (uint64_t)sweep->clock_offset);

		pthread_cond_clockwait(&sweep->wake, &sweep->lock, CLOCK_MONOTONIC, &time);
	}
	pthread_mutex_unlock(&sweep->lock);
	return !stopping;
}

static void release(struct wait_sweep *sweep)
{
	if (__atomic_sub_fetch(&sweep->users, 1, __ATOMIC_ACQ_REL))
		return;
	buffer__release(&sweep->requests);
	buffer__release(&sweep->stack);
	buffer__release(&sweep->messages);
	pthread_cond_destroy(&sweep->wake);
	pthread_mutex_destroy(&sweep->turn);
	pthread_mutex_destroy(&sweep->lock);
	free(sweep);
}

static void *run(void *argument)
{
	struct wait_sweep *sweep = argument;
	uint64_t pause = 2 * LONG_WAIT_NS;

	for (bool goes_on = true; goes_on;) {
		uint64_t started;

		goes_on = wait_for_turn(sweep, time_now(sweep) + pause);
		started = time_now(sweep);
		pthread_mutex_lock(&sweep->turn);
		goes_on &= !sweep->abandoned && read_stacks(sweep, goes_on ? LONG_WAIT_NS : 1);
		if (goes_on)
			pause = report_times(sweep, LONG_WAIT_NS, started);
		pause = MAX(pause, PAUSE_NS);
		pthread_mutex_unlock(&sweep->turn);
	}
	release(sweep);
	return NULL;
}

int wait_sweep__new(struct programs *programs, const struct recording_info *info,
		    struct wait_sweep **made)
{
	struct wait_sweep *sweep = calloc(1, sizeof(*sweep));

	if (!sweep)
		return -ENOMEM;
	sweep->programs = programs;
	sweep->skel = programs__skeleton(programs);
	sweep->control = &sweep->skel->bss->wait_control;
	sweep->planned_cut = sweep->cut = NO_CUT;
	sweep->info = *info;
	sweep->clock_offset = programs__shared(programs)->monotonic_offset;
	sweep->users = 1;
	pthread_mutex_init(&sweep->turn, NULL);
	pthread_mutex_init(&sweep->lock, NULL);
	pthread_cond_init(&sweep->wake, NULL);
	*made = sweep;
	return 0;
}

int wait_sweep__start(struct wait_sweep *sweep)
{
	int ret;

	sweep->control->delivered = time_now(sweep);
	sweep->control->following = true;
	/* No wait is that old. This only makes the programs note the threads that wait already. */
	ret = list_requests(sweep, UINT64_MAX, &sweep->requests);
	if (ret)
		return ret;
	sweep->users++;
	ret = background__start(&sweep->thread, 0, run, sweep);
	sweep->running = !ret;
	if (ret)
		sweep->users--;
	return ret;
}

void wait_sweep__plan_cut(struct wait_sweep *sweep, uint64_t time)
{
	pthread_mutex_lock(&sweep->lock);
	sweep->planned_cut = MAX(time, time_now(sweep));
	pthread_cond_signal(&sweep->wake);
	pthread_mutex_unlock(&sweep->lock);
}

void wait_sweep__take(struct wait_sweep *sweep, struct batch *batch)
{
	struct buffer *stream = &batch->streams[STREAM_SOURCES];

	pthread_mutex_lock(&sweep->lock);
	if (sweep->messages.size)
		buffer__append(stream, sweep->messages.data, sweep->messages.size);
	stream->failed |= sweep->messages.failed;
	sweep->messages.size = 0;
	if (sweep->in_flight)
		batch->horizon = MIN(batch->horizon, sweep->in_flight);
	if (sweep->cut <= batch->horizon && !sweep->stopping) {
		batch->horizon = sweep->cut;
		batch->is_cut = true;
		sweep->cut = NO_CUT;
	} else if (sweep->planned_cut < batch->horizon &&
		   batch->horizon - sweep->planned_cut > CUT_PATIENCE_NS) {
		batch->is_cut = true;
		sweep->planned_cut = NO_CUT;
	}
	pthread_mutex_unlock(&sweep->lock);
}

bool wait_sweep__was_denied(struct wait_sweep *sweep)
{
	return __atomic_load_n(&sweep->denied, __ATOMIC_RELAXED);
}

void wait_sweep__stop(struct wait_sweep *sweep)
{
	struct timespec until = timespec_of(clock__read(CLOCK_REALTIME) + LAST_READS_NS);
	struct buffer unread = {0};

	if (!sweep || !sweep->running)
		return;
	sweep->running = false;
	pthread_mutex_lock(&sweep->lock);
	sweep->stopping = true;
	pthread_cond_signal(&sweep->wake);
	pthread_mutex_unlock(&sweep->lock);
	/* A read can hang on a process whose memory is locked, or comes from a dead server. */
	if (pthread_timedjoin_np(sweep->thread, NULL, &until))
		pthread_detach(sweep->thread);
	pthread_mutex_lock(&sweep->turn);
	sweep->abandoned = true;
	list_requests(sweep, 1, &unread);
	report_times(sweep, 1, 0);
	sweep->control->following = false;
	pthread_mutex_unlock(&sweep->turn);
	buffer__release(&unread);
}

void wait_sweep__free(struct wait_sweep *sweep)
{
	wait_sweep__stop(sweep);
	if (sweep)
		release(sweep);
}
