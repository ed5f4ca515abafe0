#include "capture/drain.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "capture/losses.h"

/* Soon enough to copy a binary that runs for a tenth of a second. */
#define VISIT_MS 20
/* After a quiet time, a new interpreter should not have to wait that long for its frames. */
#define FIRST_VISIT_MS 5
#define IDLE_VISIT_MS 100
#define UNHURRIED_VISIT_MS 200
#define BUSY_NS (300 * NS_PER_MS)
/* How long a program may take from reading the clock to reaching the ring. */
#define IN_FLIGHT_NS (3 * NS_PER_MS)
#define QUEUE_RINGS 4
/* In bytes: minutes of batches that only say how many samples were lost. */
#define EMPTY_BATCHES_MAX (4U << 20)
#define SHED_STACK_SIZE 1024
#define THREAD_NICENESS (-10)

/* In bytes. Each kind has its own limit, so that samples never hold up a change. */
struct backlog {
	size_t changes, samples;
};

struct drain {
	struct programs *programs;
	struct sample_source *sources;
	struct ring *hook_ring; /* NULL unless there are sources */
	struct losses losses;
	struct buffer unshed; /* samples on their way to being shortened or dropped */
	int epoll_fd, stop_fd, ready_fd;
	pthread_t thread;
	bool running, unhurried;
	bool hurried; /* the taker runs at THREAD_NICENESS */
	int taker_niceness; /* otherwise */

	pthread_mutex_t lock; /* over all that follows */
	pthread_cond_t room;
	struct batch *first, *last, *spare;
	struct backlog queued, limit;
	bool stopping;
	int status;
};

static struct backlog batch_bytes(const struct batch *batch)
{
	struct backlog bytes = {0};

	for (int i = 0; i < STREAMS; i++)
		*(i == STREAM_CHANGES ? &bytes.changes : &bytes.samples) += batch->streams[i].size;
	return bytes;
}

static void free_batches(struct batch *batch)
{
	while (batch) {
		struct batch *next = batch->next;

		for (int i = 0; i < STREAMS; i++)
			buffer__release(&batch->streams[i]);
		free(batch);
		batch = next;
	}
}

/*
 * Past half of their limit, samples lose most of their stacks. Past all of it they are lost. A
 * source slows down by itself when the taker is behind, so its samples get one step of grace.
 */
static void take_samples(struct drain *drain, struct ring *ring, size_t queued,
			 struct buffer *stream, uint64_t *horizon)
{
	const bool of_hooks = ring == drain->hook_ring;
	struct buffer *unshed = &drain->unshed;
	struct ring_record *record;

	unshed->size = 0;
	ring__take(ring, queued <= drain->limit.samples / (of_hooks ? 1 : 2) ? stream : unshed,
		   horizon);
	stream->failed |= unshed->failed;
	for (size_t at = 0; at < unshed->size; at += frame__span(record->size)) {
		struct sample_message *sample;
		uint32_t surplus = 0;

		record = (void *)(unshed->data + at);
		sample = (void *)(record + 1);
		if ((sample->head.flags & SAMPLE_IN_PIECES) &&
		    sample->stack_size > SHED_STACK_SIZE) {
			surplus = sample->stack_size - SHED_STACK_SIZE;
			sample->stack_size = SHED_STACK_SIZE;
			sample->head.flags |= SAMPLE_BEHIND;
		}
		if (queued <= drain->limit.samples * (of_hooks ? 2 : 1))
			stream__append_message(stream, sample, record->size - surplus);
		else
			__atomic_add_fetch(&programs__shared(drain->programs)->lost_samples, 1,
					   __ATOMIC_RELAXED);
	}
}

/* NULL without memory, which is then the drain's status. */
static struct batch *collect(struct drain *drain, uint64_t horizon)
{
	struct batch *batch;
	struct ring *ring;
	size_t queued;

	pthread_mutex_lock(&drain->lock);
	queued = drain->queued.samples;
	batch = drain->spare ?: calloc(1, sizeof(*batch));
	drain->spare = NULL;
	if (!batch)
		drain->status = -ENOMEM;
	pthread_mutex_unlock(&drain->lock);
	if (!batch)
		return NULL;
	batch->horizon = horizon;
	batch->is_cut = false;
	ring__take(programs__ring(drain->programs, STREAM_CHANGES), &batch->streams[STREAM_CHANGES],
		   &batch->horizon);
	for (int i = STREAM_SAMPLES; (ring = programs__ring(drain->programs, i)); i++)
		take_samples(drain, ring, queued, &batch->streams[i], &batch->horizon);
	sample_sources__call(drain->sources, take, batch);
	/* After the horizon was set, so that every loss before it is known. */
	losses__collect(&drain->losses, drain->programs, &batch->streams[STREAM_LOSSES]);
	programs__shared(drain->programs)->unsettled = false;
	return batch;
}

static void enqueue(struct drain *drain, struct batch *batch)
{
	pthread_mutex_lock(&drain->lock);
	*(drain->last ? &drain->last->next : &drain->first) = batch;
	drain->last = batch;
	drain->queued.changes += batch_bytes(batch).changes;
	drain->queued.samples += sizeof(*batch) + batch_bytes(batch).samples;
	pthread_mutex_unlock(&drain->lock);
	drain__notify(drain);
}

/* False when it is time to stop. */
static bool wait_for_turn(struct drain *drain, int visit_ms)
{
	struct epoll_event events[STREAMS];
	bool stopping;

	epoll_wait(drain->epoll_fd, events, ARRAY_SIZE(events),
		   drain->unhurried ? UNHURRIED_VISIT_MS : visit_ms);
	pthread_mutex_lock(&drain->lock);
	while ((drain->queued.changes > drain->limit.changes ||
		drain->queued.samples > 2 * drain->limit.samples + EMPTY_BATCHES_MAX) &&
	       !drain->stopping)
		pthread_cond_wait(&drain->room, &drain->lock);
	stopping = drain->stopping;
	pthread_mutex_unlock(&drain->lock);
	return !stopping;
}

static void *run(void *argument)
{
	struct drain *drain = argument;
	uint64_t busy_until = 0;
	int visit_ms = 0, busy_visit_ms = FIRST_VISIT_MS;
	bool idle, empty = true;

	/* Only this thread, and only where that is allowed. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), THREAD_NICENESS);
	while (wait_for_turn(drain, visit_ms)) {
		uint64_t now = programs__now(drain->programs);
		struct batch *batch = collect(drain, now - IN_FLIGHT_NS);

		if (!batch)
			break;
		/* A steady stream of samples in the same code needs no haste. */
		if (empty || batch_bytes(batch).changes)
			busy_until = now + BUSY_NS;
		empty = !batch_bytes(batch).changes && !batch_bytes(batch).samples &&
			(visit_ms >= VISIT_MS || !visit_ms);
		idle = !drain->unhurried && (empty || now > busy_until);
		visit_ms = idle ? IDLE_VISIT_MS : busy_visit_ms;
		busy_visit_ms = idle ? FIRST_VISIT_MS : MIN(2 * busy_visit_ms, VISIT_MS);
		/* Any other type of message wakes this thread. */
		programs__shared(drain->programs)->asleep =
			!idle ? 0 : (empty ? UINT32_MAX : MESSAGE_SAMPLE);
		enqueue(drain, batch);
	}
	drain__notify(drain);
	return NULL;
}

/* Edge-triggered: a ring that holds anything at all would otherwise keep the thread spinning. */
static int watch(struct drain *drain, int fd)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	return epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static int start(struct drain *drain)
{
	struct ring *ring;
	int ret;

	drain->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	drain->stop_fd = eventfd(0, EFD_CLOEXEC);
	drain->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (drain->epoll_fd < 0 || drain->stop_fd < 0 || drain->ready_fd < 0)
		return -errno;
	ret = watch(drain, drain->stop_fd);
	for (int i = STREAM_CHANGES; !ret && (ring = programs__ring(drain->programs, i)); i++) {
		*(i < STREAM_SAMPLES ? &drain->limit.changes : &drain->limit.samples) +=
			QUEUE_RINGS * ring->size;
		ret = watch(drain, ring->fd);
		drain->hook_ring = drain->sources ? ring : NULL;
	}
	if (ret)
		return ret;
	drain->losses.checked = programs__now(drain->programs);
	ret = background__start(&drain->thread, 0, run, drain);
	drain->running = !ret;
	return ret;
}

int drain__start(struct programs *programs, struct sample_source *sources, bool unhurried,
		 struct drain **started)
{
	struct drain *drain = calloc(1, sizeof(*drain));
	int ret;

	if (!drain)
		return -ENOMEM;
	drain->programs = programs;
	drain->sources = sources;
	drain->unhurried = unhurried;
	pthread_mutex_init(&drain->lock, NULL);
	pthread_cond_init(&drain->room, NULL);
	ret = start(drain);
	if (ret)
		drain__free(drain);
	else
		*started = drain;
	return ret;
}

int drain__fd(const struct drain *drain)
{
	return drain->ready_fd;
}

void drain__notify(struct drain *drain)
{
	eventfd_write(drain->ready_fd, 1);
}

/* Among many busy processes, a fair share of the CPU is too little to keep up with all of them. */
static void hurry_taker(struct drain *drain, bool hurry)
{
	if (hurry == drain->hurried)
		return;
	drain->hurried = hurry;
	if (hurry)
		drain->taker_niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
	setpriority(PRIO_PROCESS, (id_t)gettid(),
		    hurry ? MIN(THREAD_NICENESS, drain->taker_niceness) : drain->taker_niceness);
}

struct batch *drain__next(struct drain *drain)
{
	struct batch *batch;
	eventfd_t count;
	bool behind;

	pthread_mutex_lock(&drain->lock);
	batch = drain->first;
	if (batch) {
		drain->first = batch->next;
		batch->next = NULL;
	}
	if (!drain->first) {
		drain->last = NULL;
		eventfd_read(drain->ready_fd, &count);
	}
	behind = drain->first &&
		 (drain->hurried || drain->queued.changes > drain->limit.changes / QUEUE_RINGS ||
		  drain->queued.samples > drain->limit.samples / QUEUE_RINGS);
	pthread_mutex_unlock(&drain->lock);
	hurry_taker(drain, behind);
	return batch;
}

void drain__done(struct drain *drain, struct batch *batch)
{
	struct batch *surplus;

	pthread_mutex_lock(&drain->lock);
	drain->queued.changes -= batch_bytes(batch).changes;
	drain->queued.samples -= sizeof(*batch) + batch_bytes(batch).samples;
	for (int i = 0; i < STREAMS; i++)
		batch->streams[i].size = 0;
	surplus = drain->spare;
	drain->spare = batch;
	pthread_cond_signal(&drain->room);
	pthread_mutex_unlock(&drain->lock);
	free_batches(surplus);
}

/* From half on, samples are shortened, so the rest of their queue lasts far longer. */
bool drain__risks_loss(struct drain *drain)
{
	bool at_risk;

	pthread_mutex_lock(&drain->lock);
	at_risk = !drain->stopping && (drain->queued.changes > drain->limit.changes / 2 ||
				       drain->queued.samples > drain->limit.samples / 4 * 3);
	pthread_mutex_unlock(&drain->lock);
	return at_risk;
}

int drain__status(struct drain *drain)
{
	int status;

	pthread_mutex_lock(&drain->lock);
	status = drain->status;
	pthread_mutex_unlock(&drain->lock);
	return status;
}

static void join(struct drain *drain)
{
	if (!drain->running)
		return;
	pthread_mutex_lock(&drain->lock);
	drain->stopping = true;
	pthread_cond_signal(&drain->room);
	pthread_mutex_unlock(&drain->lock);
	eventfd_write(drain->stop_fd, 1);
	pthread_join(drain->thread, NULL);
	drain->running = false;
}

int drain__stop(struct drain *drain)
{
	struct batch *batch;

	join(drain);
	batch = collect(drain, UINT64_MAX);
	if (batch) {
		batch->horizon = programs__now(drain->programs);
		enqueue(drain, batch);
	}
	return drain->status;
}

void drain__free(struct drain *drain)
{
	if (!drain)
		return;
	join(drain);
	io__close(&drain->epoll_fd);
	io__close(&drain->stop_fd);
	io__close(&drain->ready_fd);
	free_batches(drain->first);
	free_batches(drain->spare);
	buffer__release(&drain->unshed);
	pthread_cond_destroy(&drain->room);
	pthread_mutex_destroy(&drain->lock);
	free(drain);
}
