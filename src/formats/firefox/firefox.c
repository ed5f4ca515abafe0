/*
 * The Firefox Profiler's processed format: a track for each thread, and before them one that
 * charts the processes.
 */
#include "formats/firefox/firefox.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/version.h"
#include "formats/firefox/track.h"
#include "formats/waits/wait_text.h"

/* The viewer upgrades older formats. This is the last in which each thread has all its tables. */
#define PROCESSED_VERSION 55
#define GECKO_VERSION 24
/* With more tracks than this, only the chart and those with the most samples show at first. */
#define TRACKS_VISIBLE 256

/* A sample or a marker, and the track that it goes to. */
struct track_item {
	const struct thread *thread; /* NULL if the recording does not describe it */
	uint32_t pid, tid;
	uint64_t born, time;
	const struct timed_sample *sample;
	const struct marker *marker;
	const struct wait
		*woken; /* a wake-up, in the track of this wait's thread or of its waker */
	bool ends_wait;
};

struct track_rank {
	size_t index, samples;
};

struct firefox_writer {
	const struct profile *profile;
	const struct timeline *timeline;
	struct printer *printer;
	struct json json;
	struct ranking functions, binaries;
	struct track track;
	struct wait_graph waits;
	ARRAY(struct track_item) items;
	struct table tid_owners, pid_owners;
	struct buffer text;
	uint64_t start, end, interval;
	ARRAY(struct track_rank) tracks;
	bool in_milliseconds; /* waits are shown, and every weight is a time */
};

static uint64_t clamp(const struct firefox_writer *writer, uint64_t time)
{
	return MAX(writer->start, MIN(time, writer->end));
}

static bool is_wait(const struct firefox_writer *writer, const struct timed_sample *sample)
{
	return profile_event__kind(&writer->profile->events.items[sample->event])->lasts;
}

/* A wait's sample stands for the time before it. */
static uint64_t start_of(const struct firefox_writer *writer, const struct timed_sample *sample)
{
	uint64_t time = MIN(sample->time, writer->timeline->times.most);

	return is_wait(writer, sample) ? time - MIN(time, sample->period) : time;
}

static void measure(struct firefox_writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	const struct profile *profile = writer->profile;
	bool waits = false, only_times = true;
	uint64_t start = timeline->times.least;

	writer->interval = NS_PER_MS;
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];

		if (!event->shown || !event->counts.samples)
			continue;
		waits |= profile_event__kind(event)->lasts;
		only_times &= profile_event__is_time(event);
		if (event->kind == KIND_CLOCK)
			writer->interval =
				MAX(event->counts.period / event->counts.samples, NS_PER_US);
	}
	for (size_t i = 0; waits && i < timeline->samples.count; i++)
		start = MIN(start, start_of(writer, &timeline->samples.items[i]));
	writer->start = MAX(start, timeline->filter->from);
	writer->end = MAX(writer->start, MIN(timeline->times.most, timeline->filter->to));
	writer->in_milliseconds = waits && only_times;
	/* The viewer scales its graph by CPU time, which shows idle gaps but would hide waits. */
	writer->track = (struct track){profile, &writer->functions, &writer->binaries,
				       writer->start, .has_cpu_time = only_times && !waits};
}

static struct track_item item_at(const struct firefox_writer *writer, uint32_t pid, uint32_t tid,
				 uint64_t time)
{
	const struct thread *thread = model__thread(writer->timeline->tasks, tid, time);

	if (thread && process__pid(thread__process(thread)) != pid)
		thread = NULL;
	return (struct track_item){thread, pid, tid, thread ? thread__lifetime(thread).start : 0,
				   .time = time};
}

/* A long wait gets a second sample, without weight, so that it is drawn over its whole length. */
static int add_sample_items(struct firefox_writer *writer, const struct timed_sample *sample)
{
	struct track_item item = item_at(writer, sample->pid, sample->tid, sample->time);
	uint64_t end = clamp(writer, sample->time);

	item.sample = sample;
	item.time = clamp(writer, start_of(writer, sample));
	if (array__push(&writer->items, item))
		return -ENOMEM;
	if (end - item.time < 2 * writer->interval)
		return 0;
	item.time = end - writer->interval;
	item.ends_wait = true;
	return array__push(&writer->items, item);
}

static struct lifetime process_life(const struct track_item *item)
{
	return item->thread ? process__lifetime(thread__process(item->thread))
			    : (struct lifetime){SEED_TIME, MODEL_NOW};
}

/* Processes in the order of their starts, each with its main thread first. */
static int compare_tracks(const struct track_item *a, const struct track_item *b)
{
	int order =
		COMPARE(process_life(a).start, process_life(b).start) ?: COMPARE(a->pid, b->pid);

	order = order ?: COMPARE(a->tid != a->pid, b->tid != b->pid) ?: COMPARE(a->born, b->born);
	return order ?: COMPARE(a->tid, b->tid);
}

static int compare_items(const void *left, const void *right)
{
	const struct track_item *a = left, *b = right;
	int order = compare_tracks(a, b) ?: COMPARE(a->time, b->time);

	return order ?: COMPARE((uintptr_t)a->sample, (uintptr_t)b->sample) ?: COMPARE((uintptr_t)a->marker, (uintptr_t)b->marker) ?: COMPARE((uintptr_t)a->woken, (uintptr_t)b->woken);
}

static int add_wakeup_items(struct firefox_writer *writer, const struct wait *wait)
{
	struct track_item item = item_at(writer, wait->pid, wait->tid, wait->woken);
	int ret;

	if (wait->waker == WAKER_UNKNOWN || wait->woken != clamp(writer, wait->woken))
		return 0;
	item.woken = wait;
	ret = array__push(&writer->items, item);
	if (ret || !wait_graph__wakeup(&writer->waits, wait).traced)
		return ret;
	item = item_at(writer, wait->wakeup->pid, wait->wakeup->tid, wait->woken);
	item.woken = wait;
	return array__push(&writer->items, item);
}

static int sort_items(struct firefox_writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	int ret = 0;

	for (size_t i = 0; !ret && i < timeline->samples.count; i++)
		if (writer->profile->events.items[timeline->samples.items[i].event].shown)
			ret = add_sample_items(writer, &timeline->samples.items[i]);
	for (size_t i = 0; !ret && i < timeline->markers.count; i++) {
		const struct marker *marker = &timeline->markers.items[i];
		struct track_item item = item_at(writer, marker->pid, marker->tid, marker->time);

		item.marker = marker;
		if (marker->type < MARKER_LOST_RECORDS)
			ret = array__push(&writer->items, item);
	}
	if (!ret && writer->in_milliseconds)
		ret = wait_graph__build(&writer->waits, writer->profile, timeline);
	for (size_t i = 0; !ret && i < writer->waits.waits.count; i++)
		ret = add_wakeup_items(writer, &writer->waits.waits.items[i]);
	if (writer->items.count)
		qsort(writer->items.items, writer->items.count, sizeof(struct track_item),
		      compare_items);
	return ret;
}

static void add_sample(struct firefox_writer *writer, const struct track_item *item)
{
	const struct timed_sample *sample = item->sample;
	double weight = 1;

	if (item->ends_wait)
		weight = 0;
	else if (writer->in_milliseconds)
		weight = (double)sample->period / NS_PER_MS;
	else if (writer->profile->events.items[sample->event].by_period)
		weight = (double)sample->period;
	track__add_sample(&writer->track,
			  &(struct track_sample){sample->stack, item->time, weight, sample->period,
						 is_wait(writer, sample)});
}

static void add_marker(struct firefox_writer *writer, const struct marker *marker,
		       const struct thread *thread)
{
	static const char *const names[] = {
		[MARKER_FORK] = "fork",
		[MARKER_EXEC] = "exec",
		[MARKER_EXIT] = "exit",
		[MARKER_LIBRARY] = "library",
		[MARKER_LOST_RECORDS] = "lost records",
		[MARKER_LOST_SAMPLES] = "lost samples",
	};
	const char *detail = marker->text ?: "";

	writer->text.size = 0;
	if (marker->number) {
		buffer__printf(&writer->text, "%" PRIu64, marker->number);
		detail = buffer__string(&writer->text);
	} else if (marker->type == MARKER_EXEC && thread) {
		detail = process__args(thread__process(thread), marker->time) ?: detail;
	}
	track__add_marker(&writer->track, names[marker->type],
			  marker->type < MARKER_LOST_RECORDS ? CATEGORY_PROCESS : CATEGORY_LOSS,
			  clamp(writer, marker->time), TRACK_INSTANT, detail);
}

static void add_wakeup(struct firefox_writer *writer, const struct track_item *item)
{
	const struct wait *wait = item->woken;
	const bool is_waker = item->tid != wait->tid;

	writer->text.size = 0;
	if (is_waker)
		wait_text__thread(&writer->text, &writer->waits, wait);
	else
		wait_text__waker(&writer->text, &writer->waits, wait);
	track__add_marker(&writer->track, is_waker ? "wakes" : "woken by", CATEGORY_WAITING,
			  item->time, TRACK_INSTANT, buffer__string(&writer->text));
}

/* An interval for each program that the process ran, if the filter lets some end of it pass. */
static void add_runs(struct firefox_writer *writer, const struct process *process)
{
	const struct thread *leader = process__next_thread(process, NULL);
	size_t count = process__generation_count(process);
	uint32_t pid = process__pid(process);

	for (size_t i = 0; i < count; i++) {
		const struct generation *generation = process__generation(process, i);
		uint64_t from = clamp(writer, generation->since);
		uint64_t to =
			clamp(writer, i + 1 < count ? process__generation(process, i + 1)->since
						    : process__lifetime(process).end);
		const char *name = comm__or_default(thread__comm(leader, to - 1), pid);

		if (from >= to || (!timeline__shows(writer->timeline, pid, pid, from) &&
				   !timeline__shows(writer->timeline, pid, pid, to - 1)))
			continue;
		writer->text.size = 0;
		buffer__printf(&writer->text, "%s (%u)", generation->args ?: name, pid);
		track__add_marker(&writer->track, name, CATEGORY_PROCESS, from, to,
				  buffer__string(&writer->text));
	}
}

static void put_life(struct firefox_writer *writer, const char *start, const char *end,
		     struct lifetime life)
{
	track__put_time(&writer->track, &writer->json, start, clamp(writer, life.start));
	if (life.end > writer->end)
		json__null(&writer->json, end);
	else
		track__put_time(&writer->track, &writer->json, end, life.end);
}

/*
 * The caller has opened the object, and put its "pid" and "tid" in. The viewer puts processes of
 * the type "default" first, and orders the others by their samples.
 */
static int end_track(struct firefox_writer *writer, const struct track_item *item, const char *name,
		     const char *process_name, size_t samples)
{
	struct track_rank rank = {writer->tracks.count, samples};
	struct json *json = &writer->json;
	int ret;

	json__string(json, "name", name);
	json__string(json, "processName", process_name);
	put_life(writer, "processStartupTime", "processShutdownTime", process_life(item));
	put_life(writer, "registerTime", "unregisterTime",
		 item->thread ? thread__lifetime(item->thread) : process_life(item));
	json__bool(json, "isMainThread", item->pid == item->tid);
	json__string(json, "processType", rank.index ? "other" : "default");
	json__begin_array(json, "pausedRanges");
	json__end_array(json);
	ret = track__write(&writer->track, writer->in_milliseconds ? "tracing-ms" : "samples", json,
			   writer->printer);
	json__end_object(json);
	return ret ?: array__push(&writer->tracks, rank);
}

static int write_overview(struct firefox_writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	const struct process *process = NULL;

	while ((process = model__next_process(timeline->tasks, process)))
		add_runs(writer, process);
	for (size_t i = 0; i < timeline->markers.count; i++)
		if (timeline->markers.items[i].type >= MARKER_LOST_RECORDS)
			add_marker(writer, &timeline->markers.items[i], NULL);
	json__begin_object(&writer->json, NULL);
	json__string(&writer->json, "pid", "all");
	json__string(&writer->json, "tid", "all");
	json__bool(&writer->json, "showMarkersInTimeline", true);
	return end_track(writer, &(struct track_item){0}, "Processes", "Processes", SIZE_MAX);
}

/* The viewer tells tracks apart by their ids, so the later owners of 7 are "7.1" and "7.2". */
static int put_id(struct json *json, const char *name, struct table *owners, uint32_t id,
		  bool is_new)
{
	uintptr_t count = (uintptr_t)table__get(owners, id) + is_new;
	char text[32];

	if (count > 1)
		snprintf(text, sizeof(text), "%d.%" PRIuPTR, (int)id, count - 1);
	else
		snprintf(text, sizeof(text), "%d", (int)id);
	json__string(json, name, text);
	return table__put(owners, id, (void *)count);
}

/* Writes the track of the items from *@next on, and moves that past them. */
static int write_thread(struct firefox_writer *writer, size_t *next)
{
	const struct track_item *first = &writer->items.items[*next], *item = first;
	const struct process *process = first->thread ? thread__process(first->thread) : NULL;
	const char *name = process ? thread__comm(first->thread, MODEL_NOW) : NULL;
	const char *process_name = NULL;
	struct json *json = &writer->json;
	bool new_process = !*next || first[-1].pid != first->pid ||
			   process_life(first - 1).start != process_life(first).start;
	size_t samples = 0;
	int ret;

	for (; *next < writer->items.count && !compare_tracks(first, item); ++*next, item++) {
		samples += item->sample != NULL;
		if (item->sample)
			add_sample(writer, item);
		else if (item->woken)
			add_wakeup(writer, item);
		else
			add_marker(writer, item->marker, item->thread);
	}
	if (process && first->pid == first->tid)
		add_runs(writer, process);
	if (process)
		process_name =
			process__args(process, MODEL_NOW)
				?: thread__comm(process__next_thread(process, NULL), MODEL_NOW);
	json__break_line(json, 0);
	json__begin_object(json, NULL);
	ret = put_id(json, "pid", &writer->pid_owners, first->pid, new_process);
	ret |= put_id(json, "tid", &writer->tid_owners, first->tid, true);
	return end_track(writer, first, comm__or_default(name, first->tid),
			 comm__or_default(process_name, first->pid), samples)
		       ?: ret;
}

static void put_libs(struct firefox_writer *writer)
{
	struct json *json = &writer->json;

	json__begin_array(json, "libs");
	for (size_t i = 0; i < writer->binaries.count; i++) {
		const struct frame *frame = writer->binaries.firsts[i];
		char id[2 * BUILD_ID_MAX + 1];

		json__begin_object(json, NULL);
		json__string(json, "arch", "");
		json__string(json, "breakpadId", "");
		json__string(json, "codeId", build_id__format(&frame->build_id, id));
		json__string(json, "name", basename(frame->file));
		json__string(json, "debugName", basename(frame->file));
		json__string(json, "path", frame->file);
		json__string(json, "debugPath", frame->file);
		json__end_object(json);
	}
	json__end_array(json);
}

static void put_categories(struct json *json)
{
	static const char *const categories[][2] = {
		[CATEGORY_OTHER] = {"Other", "grey"},
		[CATEGORY_USER] = {"User", "yellow"},
		[CATEGORY_KERNEL] = {"Kernel", "orange"},
		[CATEGORY_JIT] = {"JIT", "green"},
		[CATEGORY_WAITING] = {"Waiting", "blue"},
		[CATEGORY_PROCESS] = {"Process", "purple"},
		[CATEGORY_LOSS] = {"Loss", "red"},
	};

	json__begin_array(json, "categories");
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
		json__begin_object(json, NULL);
		json__string(json, "name", categories[i][0]);
		json__string(json, "color", categories[i][1]);
		json__begin_array(json, "subcategories");
		json__string(json, NULL, "Other");
		json__end_array(json);
		json__end_object(json);
	}
	json__end_array(json);
}

static void put_marker_type(struct json *json, const char *name, bool in_overview)
{
	json__begin_object(json, NULL);
	json__string(json, "name", name);
	json__begin_array(json, "display");
	json__string(json, NULL, "marker-chart");
	json__string(json, NULL, "marker-table");
	if (in_overview)
		json__string(json, NULL, "timeline-overview");
	json__end_array(json);
	json__string(json, "chartLabel", "{marker.data.detail}");
	json__string(json, "tableLabel", "{marker.data.detail}");
	json__begin_array(json, "fields");
	json__begin_object(json, NULL);
	json__string(json, "key", "detail");
	json__string(json, "label", "Detail");
	json__string(json, "format", "string");
	json__bool(json, "searchable", true);
	json__end_object(json);
	json__end_array(json);
	json__end_object(json);
}

static int compare_ranks(const void *left, const void *right)
{
	const struct track_rank *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->index, b->index);
}

/* Left to itself, the viewer would hide the chart of the processes, which has no samples. */
static void put_visible_tracks(struct firefox_writer *writer)
{
	qsort(writer->tracks.items, writer->tracks.count, sizeof(struct track_rank), compare_ranks);
	json__begin_array(&writer->json, "initialVisibleThreads");
	for (size_t i = 0; i < MIN(writer->tracks.count, TRACKS_VISIBLE); i++)
		json__uint(&writer->json, NULL, writer->tracks.items[i].index);
	json__end_array(&writer->json);
}

/* "symbolicated" keeps the viewer from asking a symbol server about the binaries. */
static void put_format(struct json *json)
{
	static const char *const flags[] = {"symbolicated", "symbolicationNotSupported",
					    "usesOnlyOneStackType", "sourceCodeIsNotOnSearchfox",
					    "keepProfileThreadOrder"};

	json__uint(json, "version", GECKO_VERSION);
	json__uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json__uint(json, "processType", 0);
	json__uint(json, "stackwalk", 1);
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		json__bool(json, flags[i], true);
	json__string(json, "importedFrom", "synthtrace " SYNTHTRACE_VERSION);
	json__begin_object(json, "sampleUnits");
	json__string(json, "time", "ms");
	json__string(json, "eventDelay", "ms");
	json__string(json, "threadCPUDelta", "µs");
	json__end_object(json);
}

static void put_meta(struct firefox_writer *writer, const char *title)
{
	const struct profile *profile = writer->profile;
	struct json *json = &writer->json;
	uint64_t dated = MAX(profile->times.least, writer->timeline->filter->from);
	double date = (double)profile->date + (double)writer->start - (double)dated;

	json__begin_object(json, "meta");
	put_format(json);
	buffer__printf(json__raw(json, "interval"), "%.6f", (double)writer->interval / NS_PER_MS);
	buffer__printf(json__raw(json, "startTime"), "%.3f", profile->date ? date / NS_PER_MS : 0);
	json__uint(json, "profilingStartTime", 0);
	track__put_time(&writer->track, json, "profilingEndTime", writer->end + writer->interval);
	json__string(json, "product", title ?: profile->names.data);
	put_categories(json);
	json__begin_array(json, "markerSchema");
	put_marker_type(json, "Event", false);
	put_marker_type(json, "Run", true);
	json__end_array(json);
	put_visible_tracks(writer);
	json__end_object(json);
}

static int write_all(struct firefox_writer *writer, const char *title)
{
	struct json *json = &writer->json;
	int ret;

	json__begin_object(json, NULL);
	put_libs(writer);
	json__break_line(json, 0);
	json__begin_array(json, "threads");
	ret = write_overview(writer);
	for (size_t next = 0; !ret && next < writer->items.count;)
		ret = write_thread(writer, &next);
	if (ret)
		return ret;
	json__end_array(json);
	json__break_line(json, 0);
	put_meta(writer, title);
	json__end_object(json);
	buffer__puts(json->out, "\n");
	return buffer__status(&writer->text);
}

int report__firefox(const struct profile *profile, const struct report_style *style,
		    struct printer *printer)
{
	struct firefox_writer writer = {profile, style->timeline, printer,
					.json.out = &printer->text};
	int ret;

	measure(&writer);
	ret = ranking__make(&writer.functions, profile, frame_order__by_function, NULL);
	ret = ret ?: ranking__make(&writer.binaries, profile, frame_order__by_binary, NULL);
	ret = ret ?: sort_items(&writer) ?: write_all(&writer, style->title);
	wait_graph__release(&writer.waits);
	ranking__release(&writer.functions);
	ranking__release(&writer.binaries);
	table__release(&writer.tid_owners);
	table__release(&writer.pid_owners);
	buffer__release(&writer.text);
	free(writer.items.items);
	free(writer.tracks.items);
	return ret;
}
