#include "base/crew.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/background.h"

#define STACK_SIZE ((size_t)256 << 10)

struct loop {
	struct loop *next;
	crew_fn fn;
	void *context;
	size_t count;
	unsigned int depth; /* 1 for the outermost */
	unsigned int helpers; /* how many are inside, besides the owner */
	atomic_size_t taken;
	atomic_int error;
};

struct member {
	struct crew *crew;
	pthread_t thread;
	unsigned int depth; /* of the loop whose item it is running */
};

struct crew {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct loop *loops;
	unsigned int size, started, idle;
	bool dismissed;
	struct member members[];
};

static void take_items(struct loop *loop, struct member *member)
{
	unsigned int worker = (unsigned int)(member - member->crew->members);
	unsigned int outer = member->depth;
	size_t item;

	member->depth = loop->depth;
	while ((item = atomic_fetch_add(&loop->taken, 1)) < loop->count) {
		int ret = loop->fn(loop->context, item, worker);

		if (ret) {
			atomic_compare_exchange_strong(&loop->error, &(int){0}, ret);
			atomic_store(&loop->taken, loop->count);
		}
	}
	member->depth = outer;
}

/* With the lock held. Taking only loops deeper than @depth bounds the recursion. */
static void help_or_wait(struct member *member, unsigned int depth)
{
	struct crew *crew = member->crew;
	struct loop *loop = crew->loops;

	while (loop && (loop->depth <= depth || atomic_load(&loop->taken) >= loop->count))
		loop = loop->next;
	if (!loop) {
		crew->idle++;
		pthread_cond_wait(&crew->changed, &crew->lock);
		crew->idle--;
		return;
	}
	loop->helpers++;
	pthread_mutex_unlock(&crew->lock);
	take_items(loop, member);
	pthread_mutex_lock(&crew->lock);
	if (!--loop->helpers)
		pthread_cond_broadcast(&crew->changed);
}

static void *serve(void *context)
{
	struct member *member = context;
	struct crew *crew = member->crew;

	pthread_mutex_lock(&crew->lock);
	while (!crew->dismissed)
		help_or_wait(member, 0);
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

/* With the lock held. If the system refuses a thread, the work goes on with those there are. */
static void hire(struct crew *crew, size_t wanted)
{
	for (; wanted > crew->idle && crew->started < crew->size; wanted--) {
		struct member *member = &crew->members[crew->started];

		if (background__start(&member->thread, STACK_SIZE, serve, member))
			crew->size = crew->started;
		else
			crew->started++;
	}
}

int crew__run(struct crew *crew, unsigned int worker, size_t count, crew_fn fn, void *context)
{
	struct member *member = &crew->members[worker];
	struct loop loop = {.fn = fn, .context = context, .count = count};
	struct loop **link = &crew->loops;

	loop.depth = member->depth + 1;
	if (count < 2) {
		take_items(&loop, member);
		return atomic_load(&loop.error);
	}

	pthread_mutex_lock(&crew->lock);
	loop.next = crew->loops;
	crew->loops = &loop;
	hire(crew, count - 1);
	pthread_cond_broadcast(&crew->changed);
	pthread_mutex_unlock(&crew->lock);

	take_items(&loop, member);

	pthread_mutex_lock(&crew->lock);
	while (loop.helpers)
		help_or_wait(member, loop.depth);
	while (*link != &loop)
		link = &(*link)->next;
	*link = loop.next;
	pthread_mutex_unlock(&crew->lock);
	return atomic_load(&loop.error);
}

struct crew *crew__new(unsigned int workers)
{
	struct crew *crew = calloc(1, sizeof(*crew) + workers * sizeof(crew->members[0]));

	if (!crew)
		return NULL;
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->changed, NULL);
	crew->size = workers;
	crew->started = 1;
	for (unsigned int i = 0; i < workers; i++)
		crew->members[i].crew = crew;
	return crew;
}

void crew__free(struct crew *crew)
{
	if (!crew)
		return;
	pthread_mutex_lock(&crew->lock);
	crew->dismissed = true;
	pthread_cond_broadcast(&crew->changed);
	pthread_mutex_unlock(&crew->lock);
	for (unsigned int i = 1; i < crew->started; i++)
		pthread_join(crew->members[i].thread, NULL);
	pthread_cond_destroy(&crew->changed);
	pthread_mutex_destroy(&crew->lock);
	free(crew);
}
