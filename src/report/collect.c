/* Shares a recording's chunks out among threads, each of which counts stacks on its own. */
#include <stdlib.h>
#include <string.h>

#include "base/background.h"
#include "base/hash.h"
#include "base/macros.h"
#include "report/namer.h"

/* Workers write to their own structure all the time, so no two share a cache line. */
#define CACHE_LINE 128

struct collection {
	struct reader *reader;
	struct symbolizer *symbolizer;
	const struct profile_request *request;
	struct dictionary dictionary;
	uint32_t *event_of_attr;
	size_t preloads, jobs; /* the jobs are the binaries to read, then the chunks */
	atomic_size_t next_job;
};

struct worker {
	_Alignas(CACHE_LINE) struct collection *collection;
	pthread_t thread;
	bool reports_progress;
	struct namer *namer;
	struct table stacks;
	size_t failed_job;
	struct error err;
};

struct stack_key {
	uint32_t event, depth;
	const uint32_t *frames;
};

static bool has_key(const void *value, const void *wanted)
{
	const struct stack_key *key = wanted;
	const struct stack *stack = value;

	return stack->event == key->event && stack->depth == key->depth &&
	       !memcmp(stack->frames, key->frames, key->depth * sizeof(*key->frames));
}

static int count_sample(void *context, const struct event *event)
{
	struct worker *worker = context;
	struct stack_key key = {.event = worker->collection->event_of_attr[event->sample.attr]};
	int depth = namer__name(worker->namer, event, &key.frames);
	size_t size = (size_t)depth * sizeof(*key.frames);
	struct stack *stack;
	uint64_t hash;

	if (depth <= 0)
		return depth;
	key.depth = (uint32_t)depth;
	hash = hash__bytes((uint64_t)key.event << 32, key.frames, size);
	stack = table__match(&worker->stacks, hash, has_key, &key);
	if (!stack) {
		stack = malloc(sizeof(*stack) + size);
		if (!stack || table__add(&worker->stacks, hash, stack)) {
			free(stack);
			return -ENOMEM;
		}
		*stack = (struct stack){.event = key.event, .depth = key.depth};
		memcpy(stack->frames, key.frames, size);
	}
	tally__add(&stack->tally, (struct tally){1, event->sample.period});
	return 0;
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct collection *collection = worker->collection;
	const struct profile_request *request = collection->request;
	struct buffer scratch = {0};
	size_t job = 0;
	int ret;

	worker->namer = namer__new(collection->reader, collection->symbolizer,
				   &collection->dictionary, request);
	ret = worker->namer ? 0 : -ENOMEM;
	while (!ret && (job = atomic_fetch_add(&collection->next_job, 1)) < collection->jobs) {
		if (worker->reports_progress && request->progress)
			request->progress(request->context, job, collection->jobs);
		if (job < collection->preloads)
			ret = symbolizer__preload(collection->symbolizer, job);
		else
			ret = reader__samples(collection->reader, job - collection->preloads,
					      &scratch, count_sample, worker, &worker->err);
	}
	if (ret) {
		error__system(&worker->err, ret, "cannot report on %s",
			      reader__summary(collection->reader)->name);
		worker->failed_job = job;
		atomic_store(&collection->next_job, collection->jobs);
	}
	buffer__release(&scratch);
	namer__free(worker->namer);
	return NULL;
}

/* A thread that cannot be started only leaves more for the others. Returns how many ran. */
static size_t run_workers(struct collection *collection, struct worker *workers, size_t count)
{
	size_t started = 1;

	for (size_t i = 0; i < count; i++)
		workers[i] = (struct worker){.collection = collection, .reports_progress = !i};
	while (started < count && !background__start(&workers[started].thread, SYMBOL_NAME_STACK,
						     work, &workers[started]))
		started++;
	work(&workers[0]);
	for (size_t i = 1; i < started; i++)
		pthread_join(workers[i].thread, NULL);
	return started;
}

/* Empties @from whatever happens. */
static int merge(struct table *into, struct table *from)
{
	int ret = 0;

	for (size_t at = 0; at < from->room; at++) {
		struct stack *stack = from->slots[at].value, *twin;

		if (!stack)
			continue;
		twin = table__match(into, from->slots[at].key, has_key,
				    &(struct stack_key){stack->event, stack->depth, stack->frames});
		if (twin)
			tally__add(&twin->tally, stack->tally);
		else if (!ret)
			ret = table__add(into, from->slots[at].key, stack);
		if (twin || ret)
			free(stack);
	}
	table__release(from);
	return ret;
}

static int gather(struct profile *profile, struct worker *workers, size_t count, struct error *err)
{
	const struct worker *failed = NULL;
	struct stack *stack;
	int ret = 0;

	for (size_t i = 0; i < count; i++) {
		if (workers[i].err.code && (!failed || workers[i].failed_job < failed->failed_job))
			failed = &workers[i];
		if (i && merge(&workers[0].stacks, &workers[i].stacks))
			ret = -ENOMEM;
	}
	if (failed)
		ret = error__set(err, failed->err.code, "%s", failed->err.text);
	if (!ret)
		ret = array__reserve(&profile->stacks, workers[0].stacks.count);
	table__for_each(&workers[0].stacks, stack) {
		if (ret) {
			free(stack);
			continue;
		}
		profile->stacks.items[profile->stacks.count++] = stack;
		tally__add(&profile->events.items[stack->event].tally, stack->tally);
	}
	table__release(&workers[0].stacks);
	return ret;
}

static bool is_named(const void *event, const void *name)
{
	return !strcmp(((const struct profile_event *)event)->name, name);
}

static int list_events(struct profile *profile, uint32_t *event_of_attr)
{
	const struct reader_summary *recording = profile->recording;
	int ret = array__reserve(&profile->events, recording->attr_count);
	struct table by_name = {0};

	for (size_t i = 0; !ret && i < recording->attr_count; i++) {
		const struct reader_attr *attr = &recording->attrs[i];
		uint64_t hash = hash__bytes(0, attr->name, strlen(attr->name));
		struct profile_event *event = table__match(&by_name, hash, is_named, attr->name);

		if (!event) {
			event = &profile->events.items[profile->events.count++];
			*event = (struct profile_event){
				.name = attr->name,
				.is_clock = attr->attr.type == PERF_TYPE_SOFTWARE &&
					    attr->attr.config <= PERF_COUNT_SW_TASK_CLOCK,
				.shown = true,
			};
			ret = table__add(&by_name, hash, event);
		}
		event_of_attr[i] = (uint32_t)(event - profile->events.items);
	}
	table__release(&by_name);
	return ret;
}

static bool is_narrow(const struct profile_filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->names.count;
}

int profile__collect(struct profile *profile, struct reader *reader, struct symbolizer *symbolizer,
		     const struct profile_request *request, struct error *err)
{
	struct collection collection = {reader, symbolizer, request, .jobs = 0};
	struct worker *workers;
	size_t count;
	int ret = -ENOMEM;

	*profile = (struct profile){.recording = reader__summary(reader), .key = request->key};
	if (request->threads > 1 && !is_narrow(&request->filter))
		collection.preloads = symbolizer__sampled_count(symbolizer);
	collection.jobs = collection.preloads + reader__chunk_count(reader);
	count = MAX(MIN(request->threads, collection.jobs), 1);
	workers = aligned_alloc(CACHE_LINE, count * sizeof(*workers));
	collection.event_of_attr = calloc(profile->recording->attr_count, sizeof(uint32_t));
	if (workers && collection.event_of_attr)
		ret = list_events(profile, collection.event_of_attr);
	if (!ret)
		ret = gather(profile, workers, run_workers(&collection, workers, count), err);
	if (!ret)
		ret = dictionary__finish(&collection.dictionary, profile);
	dictionary__release(&collection.dictionary);
	free(collection.event_of_attr);
	free(workers);
	return ret ? error__system(err, ret, "cannot report on %s", profile->recording->name) : 0;
}
