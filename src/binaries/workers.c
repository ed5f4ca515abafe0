#include "binaries/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/macros.h"

#define THREADS_MAX 24
#define LANE_WIDTH 2
#define STACK_SIZE (1 << 20)
#define GRACE_NS (50 * NS_PER_MS)

struct worker {
	struct workers *workers;
	pthread_t thread;
	uint64_t lane; /* of the job that it runs, or 0 */
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t work, finished;
	struct job *first, **last;
	struct worker threads[THREADS_MAX];
	size_t started, busy, users;
	bool closing;
	int niceness; /* the owner's usual one: a thread would inherit that of the moment */
	void (*release)(void *shared);
	void *shared;
};

struct workers *workers__new(void (*release)(void *shared), void *shared)
{
	struct workers *workers = malloc(sizeof(*workers));
	pthread_condattr_t monotonic;

	if (!workers)
		return NULL;
	*workers = (struct workers){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.work = PTHREAD_COND_INITIALIZER,
		.last = &workers->first,
		.users = 1,
		.niceness = getpriority(PRIO_PROCESS, 0),
		.release = release,
		.shared = shared,
	};
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&workers->finished, &monotonic);
	pthread_condattr_destroy(&monotonic);
	return workers;
}

static bool lane_is_full(const struct workers *workers, uint64_t lane)
{
	size_t running = 0;

	for (size_t i = 0; i < workers->started; i++)
		running += workers->threads[i].lane == lane;
	return running >= LANE_WIDTH;
}

static void enqueue(struct workers *workers, struct job *job)
{
	job->next = NULL;
	*workers->last = job;
	workers->last = &job->next;
}

static struct job **next_runnable(struct workers *workers)
{
	uint64_t full = 0;

	for (struct job **link = &workers->first; *link; link = &(*link)->next) {
		if ((*link)->dropped ||
		    ((*link)->lane != full && !lane_is_full(workers, (*link)->lane)))
			return link;
		full = (*link)->lane;
	}
	return NULL;
}

static struct job *dequeue(struct workers *workers, struct job **link)
{
	struct job *job = *link;

	*link = job->next;
	if (!*link)
		workers->last = link;
	return job;
}

/* Called with the lock held, which it gives up. */
static void leave(struct workers *workers)
{
	bool last = !--workers->users;

	pthread_mutex_unlock(&workers->lock);
	if (!last)
		return;
	workers->release(workers->shared);
	pthread_cond_destroy(&workers->work);
	pthread_cond_destroy(&workers->finished);
	pthread_mutex_destroy(&workers->lock);
	free(workers);
}

static void staff(struct workers *workers);

static void run_job(struct worker *self, struct job *job)
{
	struct workers *workers = self->workers;
	bool again;

	self->lane = job->lane;
	workers->busy++;
	/* This job may never return, so the next must not depend on this thread. */
	if (next_runnable(workers))
		staff(workers);
	pthread_mutex_unlock(&workers->lock);
	again = job->run(job);
	pthread_mutex_lock(&workers->lock);
	self->lane = 0;
	workers->busy--;
	if (job->dropped)
		job->free(job);
	else if (again)
		enqueue(workers, job);
	else
		atomic_store_explicit(&job->done, true, memory_order_release);
	pthread_cond_signal(&workers->finished);
}

static void *work(void *argument)
{
	struct worker *self = argument;
	struct workers *workers = self->workers;

	setpriority(PRIO_PROCESS, (id_t)gettid(), workers->niceness);
	pthread_mutex_lock(&workers->lock);
	while (!workers->closing) {
		struct job **link = next_runnable(workers);
		struct job *job = link ? dequeue(workers, link) : NULL;

		if (!job)
			pthread_cond_wait(&workers->work, &workers->lock);
		else if (job->dropped)
			job->free(job);
		else
			run_job(self, job);
	}
	leave(workers);
	return NULL;
}

/* Sees to it that a thread looks at the queue. */
static void staff(struct workers *workers)
{
	struct worker *worker = &workers->threads[workers->started];

	if (workers->busy < workers->started) {
		pthread_cond_signal(&workers->work);
		return;
	}
	if (workers->started == THREADS_MAX || workers->closing)
		return;
	worker->workers = workers;
	if (!background__start(&worker->thread, STACK_SIZE, work, worker)) {
		workers->started++;
		workers->users++;
	}
}

void workers__submit(struct workers *workers, struct job *job)
{
	pthread_mutex_lock(&workers->lock);
	if (!lane_is_full(workers, job->lane))
		staff(workers);
	atomic_store(&job->done, !workers->started);
	if (workers->started)
		enqueue(workers, job);
	pthread_mutex_unlock(&workers->lock);
}

/* Sleeps until some job ends. False once @deadline has passed. */
static bool await_any(struct workers *workers, uint64_t deadline)
{
	const struct timespec until = {(time_t)(deadline / NS_PER_SEC),
				       (long)(deadline % NS_PER_SEC)};

	return !pthread_cond_timedwait(&workers->finished, &workers->lock, &until);
}

bool workers__wait(struct workers *workers, struct job *job, uint64_t ns)
{
	uint64_t deadline;

	if (job__done(job))
		return true;
	deadline = clock__now() + ns;
	pthread_mutex_lock(&workers->lock);
	while (!job__done(job) && await_any(workers, deadline))
		;
	pthread_mutex_unlock(&workers->lock);
	return job__done(job);
}

uint64_t patience__left(struct patience *patience)
{
	uint64_t now = clock__now();

	patience->spent -= MIN(patience->spent, (now - patience->since) / 100 * patience->percent);
	patience->since = now;
	return patience->most - patience->spent;
}

bool workers__wait_patiently(struct workers *workers, struct job *job, struct patience *patience)
{
	const uint64_t slice = 50 * NS_PER_MS;
	uint64_t allowed = slice;

	/* In slices, so that time in which the whole tracer was stopped is not held against it. */
	while (!job__done(job) && allowed == slice) {
		uint64_t left = patience__left(patience), began = patience->since;

		allowed = MIN(slice, left);
		workers__wait(workers, job, allowed);
		patience->since = clock__now();
		patience->spent += MIN(allowed, patience->since - began);
	}
	return job__done(job);
}

void workers__drop(struct workers *workers, struct job *job)
{
	bool done;

	if (!job)
		return;
	pthread_mutex_lock(&workers->lock);
	done = job__done(job);
	job->dropped = true;
	pthread_mutex_unlock(&workers->lock);
	if (done)
		job->free(job);
}

void workers__free(struct workers *workers)
{
	uint64_t deadline = clock__now() + GRACE_NS;
	bool hung[THREADS_MAX] = {0};
	size_t count;

	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->closing = true;
	pthread_cond_broadcast(&workers->work);
	while (workers->first) {
		struct job *job = dequeue(workers, &workers->first);

		job->free(job);
	}
	while (workers->busy && await_any(workers, deadline))
		;
	count = workers->started;
	for (size_t i = 0; i < count; i++)
		hung[i] = workers->threads[i].lane;
	pthread_mutex_unlock(&workers->lock);

	for (size_t i = 0; i < count; i++)
		if (hung[i])
			pthread_detach(workers->threads[i].thread);
		else
			pthread_join(workers->threads[i].thread, NULL);
	pthread_mutex_lock(&workers->lock);
	leave(workers);
}
