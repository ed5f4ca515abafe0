/* Shares a recording's chunks out among threads, each of which feeds a profile of its own. */
#include "report/collect.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/pool.h"
#include "profile/timeline.h"
#include "report/preload.h"

/* Feeders write to their own structure all the time, so no two share a cache line. */
#define CACHE_LINE 128

struct feeder {
	_Alignas(CACHE_LINE) struct profile own; /* the first feeds the result instead */
	struct timeline own_timeline; /* likewise */
	struct profile_feed feed;
	uint32_t *event_of_attr;
	struct sink *sink;
	const struct reader_summary *recording;
	const struct collect_request *request;
	struct buffer scratch;
	struct error err;
};

struct collection {
	const struct collect_request *request;
	struct reader *reader;
	unsigned int threads;
	struct feeder *feeders;
	struct preload preload;
	size_t preloads, jobs; /* the jobs are the binaries to read, then the chunks */
};

static int start_feeder(struct feeder *feeder)
{
	const struct reader_summary *recording = feeder->recording;

	feeder->event_of_attr = calloc(recording->attr_count, sizeof(uint32_t));
	if (!feeder->event_of_attr)
		return -ENOMEM;
	for (size_t i = 0; i < recording->attr_count; i++) {
		const struct reader_attr *attr = recording->attrs[i];
		int event = profile__event(feeder->feed.profile, attr->name, attr->kind);

		if (event < 0)
			return event;
		feeder->event_of_attr[i] = (uint32_t)event;
	}
	feeder->feed.event_of_attr = feeder->event_of_attr;
	feeder->sink = profile_sink__new(&feeder->feed);
	return feeder->sink ? 0 : -ENOMEM;
}

/* In a stream, the time by which all was mapped moves on. */
static void update_origin(const struct feeder *feeder)
{
	const struct reader_summary *recording = feeder->recording;

	symbolizer__set_origin(feeder->feed.symbolizer, recording->hostname, recording->os_release,
			       recording->recorded_at);
}

static bool was_counted(const struct collect_request *request, const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	if (!counted_times__hold(&request->counted, event->time))
		return false;
	/* Only one file gives the peak, and the blocks that are live at the end. */
	if (request->filter.peak && sample__repeats(sample))
		return false;
	return !sample_kinds[sample->kind].is_level || (sample->flags & HEAP_PROCESS_ENDED);
}

static int feed(void *context, const struct event *event)
{
	struct feeder *feeder = context;

	if (event->type == EVENT_SAMPLE && was_counted(feeder->request, event))
		return 0;
	if (event->type == EVENT_MAP)
		update_origin(feeder);
	return sink__write(feeder->sink, event, &feeder->err);
}

static int run_job(void *context, size_t job, unsigned int worker)
{
	const struct collection *collection = context;
	struct feeder *feeder = &collection->feeders[worker];

	if (!worker)
		reader__progress(collection->reader, job, collection->jobs);
	if (job < collection->preloads)
		return preload__run(&collection->preload, job);
	if (!feeder->sink && start_feeder(feeder))
		return -ENOMEM;
	return reader__samples(collection->reader, job - collection->preloads, &feeder->scratch,
			       feed, feeder, &feeder->err);
}

static int merge(struct feeder *feeder, const struct profile_feed *result)
{
	struct table moved = {0};
	int ret = profile__merge(result->profile, &feeder->own, result->timeline ? &moved : NULL);

	if (!ret && result->timeline) {
		timeline__move_stacks(&feeder->own_timeline, &moved);
		ret = timeline__merge(result->timeline, &feeder->own_timeline);
	}
	table__release(&moved);
	return ret;
}

/* Frees the feeder whatever @ret is, and returns the first error. */
static int finish_feeder(struct feeder *feeder, const struct profile_feed *result, int ret,
			 struct error *err)
{
	if (feeder->err.code)
		error__set(err, feeder->err.code, "%s", feeder->err.text);
	if (!ret && feeder->sink)
		ret = sink__finish(feeder->sink, err);
	sink__free(feeder->sink);
	ret = ret ?: merge(feeder, result);
	timeline__release(&feeder->own_timeline);
	profile__release(&feeder->own);
	buffer__release(&feeder->scratch);
	free(feeder->event_of_attr);
	return ret;
}

static int run(struct collection *collection, const struct profile_feed *feed, struct error *err)
{
	unsigned int count = (unsigned int)MAX(MIN(collection->threads, collection->jobs), 1);
	struct feeder *feeders = aligned_alloc(CACHE_LINE, count * sizeof(*feeders));
	struct pool *pool = feeders ? pool__new(count, SYMBOL_NAME_STACK) : NULL;
	int ret;

	if (!pool) {
		free(feeders);
		return -ENOMEM;
	}
	for (size_t i = 0; i < count; i++) {
		feeders[i] = (struct feeder){.feed = *feed,
					     .recording = reader__summary(collection->reader),
					     .request = collection->request};
		feeders[i].feed.profile = i ? &feeders[i].own : feed->profile;
		if (i && feed->timeline)
			feeders[i].feed.timeline = &feeders[i].own_timeline;
	}
	collection->feeders = feeders;
	ret = start_feeder(feeders) ?: pool__for(pool, 0, collection->jobs, run_job, collection);
	pool__free(pool);
	update_origin(feeders);
	for (size_t i = 0; i < count; i++)
		ret = finish_feeder(&feeders[i], feed, ret, err);
	free(feeders);
	return ret;
}

static void add_to_list(struct buffer *list, const char *text)
{
	buffer__printf(list, "%s%s", list->size ? ", " : "", text);
	buffer__string(list);
}

static bool is_listed(const struct buffer *list, const char *text)
{
	size_t length = strlen(text);

	for (const char *at = list->data; at; at = strstr(at, ", "), at = at ? at + 2 : NULL)
		if (!strncmp(at, text, length) && (!at[length] || at[length] == ','))
			return true;
	return false;
}

static int add_origin(struct profile *profile, const struct reader_summary *recording,
		      const struct collect_request *request)
{
	const struct profile_filter *filter = &request->filter;
	const struct stretch fresh = {MAX(profile->times.least, request->counted.until),
				      request->counted.from ?: UINT64_MAX};
	uint64_t from = MAX(fresh.from, filter->from);
	uint64_t last = MIN(profile->times.most, fresh.to), to = MIN(last, filter->to);
	int64_t date = (int64_t)(from + (uint64_t)recording->wall_offset);

	profile->recordings++;
	if (!profile->names.size)
		add_to_list(&profile->names, recording->name);
	if (*recording->hostname && !is_listed(&profile->hosts, recording->hostname))
		add_to_list(&profile->hosts, recording->hostname);
	profile->lacks_chains |=
		!(recording->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
	profile->cut |= recording->cut;
	if (!recording->streamed) {
		profile->lost_records += recording->lost_records;
		profile->lost_samples += recording->lost_samples;
	}
	if (recording->timed && profile->times.any && from <= to) {
		profile->duration += profile_filter__time_in(filter, (struct stretch){from, to});
		if (recording->wall_offset && (!profile->date || date < profile->date))
			profile->date = date;
	}
	return buffer__status(&profile->names) ?: buffer__status(&profile->hosts);
}

static bool has_waits(const struct reader_summary *recording)
{
	for (size_t i = 0; i < recording->attr_count; i++)
		if (!strcmp(recording->attrs[i]->name, sample_kinds[KIND_WAIT].name))
			return true;
	return false;
}

int collect__recording(struct profile *profile, struct reader *reader,
		       struct symbolizer *symbolizer, struct jit_symbols *jits,
		       const struct collect_request *request, struct bounds *times,
		       struct error *err)
{
	const struct reader_summary *recording = reader__summary(reader);
	const struct profile_filter *filter = &request->filter;
	bool narrow = filter->pids.count || filter->tids.count || filter->names.count;
	bool timed = filter->from || filter->to != UINT64_MAX || filter->gap_count ||
		     filter->peak || filter->is_continued;
	const struct profile_feed feed = {
		.profile = profile,
		.symbolizer = symbolizer,
		.jits = jits,
		.arch = recording->arch,
		.filter = (narrow || timed) && !request->unfiltered ? filter : NULL,
		.roots = request->roots,
		.detail = request->detail,
		.timeline =
			!request->only_for_waits || has_waits(recording) ? request->timeline : NULL,
		.log_offset = request->logs ? &recording->wall_offset : NULL,
		.names_last = recording->streamed};
	struct collection collection = {
		.request = request,
		.reader = reader,
		.preload.symbolizer = symbolizer,
		.threads = request->timeline && !request->in_any_order ? 1 : request->threads};
	int ret = 0;

	/* A file may list binaries that no sample hit, and those must not be downloaded. */
	if (collection.threads > 1 && !narrow && !symbolizer__config(symbolizer)->debuginfod) {
		collection.preload.listed = symbolizer__sampled_count(symbolizer);
		/* A later recording has taken over most of what it needs. */
		if (!timed && !profile->recordings && !recording->streamed && recording->samples)
			ret = preload__scout(&collection.preload, reader,
					     request->detail & (DETAIL_INLINED | DETAIL_LINES));
	}
	collection.preloads = preload__count(&collection.preload);
	collection.jobs = collection.preloads + reader__chunk_count(reader);
	profile->times = (struct bounds){0};
	ret = ret ?: run(&collection, &feed, err);
	preload__release(&collection.preload);
	*times = profile->times;
	if (recording->span.to) {
		bounds__add(&profile->times, recording->span.from);
		bounds__add(&profile->times, recording->span.to);
	}
	ret = ret ?: sample_log__limit(&profile->log) ?: add_origin(profile, recording, request);
	return ret ? error__system(err, ret, "cannot report on %s", recording->name) : 0;
}
