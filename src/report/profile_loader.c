#include "report/profile_loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "event/generic.h"
#include "profile/live_heap.h"
#include "profile/program_starts.h"
#include "profile/timeline.h"

#define PROGRESS_DELAY (500 * NS_PER_MS)
/* A day's files may each have advice on another short-lived process. */
#define JIT_NOTES_MAX 4

/* A file of --keep-last that has been added. */
struct saved_past {
	uint32_t run;
	struct stretch span;
};

/* The loading of one set. */
struct set_load {
	struct profile_loader *loader;
	struct input_set *set;
	const struct time_span *span;
	struct profile *profile;
	struct error *err;
	struct notifier notifier, jit_notifier;
	struct resolved_span resolved;
	time_ranges gaps;
	ARRAY(struct saved_past) pasts;
	uint64_t progress_due;
	const struct listed_recording *has_peak; /* or NULL */
	struct heap_step peak;
};

static bool add_note(struct profile_loader *loader, const char *text)
{
	uint64_t hash = hash__string(0, text);

	if (table__get(&loader->noted, hash))
		return false;
	table__put(&loader->noted, hash, loader);
	buffer__append(&loader->notes, text, strlen(text) + 1);
	return true;
}

static void note(void *loader, const char *text)
{
	add_note(loader, text);
}

static void note_jit(void *context, const char *text)
{
	struct profile_loader *loader = context;

	if (loader->jit_notes < JIT_NOTES_MAX)
		loader->jit_notes += add_note(loader, text);
}

static int note_id(struct table *seen, const id_list *wanted, uint32_t id)
{
	return wanted->count && ids__contain(wanted, id) ? table__put(seen, id, seen) : 0;
}

static void note_run(struct run_evidence *run, const struct event *event)
{
	if (!run->pid && event->type == EVENT_COMM && event->comm.exec)
		run->pid = event->pid;
	else if (!run->pid && event->type == EVENT_MAP && event->pid != KERNEL_PID)
		run->has_earlier_code = true;
	else if (run->pid && event->type == EVENT_EXIT && event->tid == run->pid)
		run->has_ended = true;
}

static int note_task(void *context, const struct event *event)
{
	struct profile_loader *loader = context;
	const struct collect_request *request = loader->request;

	note_run(&loader->run, event);
	if (request->program_starts && program_starts__observe(request->program_starts, event))
		return -ENOMEM;
	if (request->timeline && timeline__observe(request->timeline, event))
		return -ENOMEM;
	if (event->type == EVENT_LOST)
		return array__push(&loader->losses,
				   ((struct timed_loss){event->time, event->lost}));
	if (event->type != EVENT_FORK && event->type != EVENT_COMM && event->type != EVENT_MAP)
		return 0;
	return note_id(&loader->pids, &request->filter.pids, event->pid)
		       ?: note_id(&loader->tids, &request->filter.tids, event->pid)
		       ?: note_id(&loader->tids, &request->filter.tids, event->tid);
}

static void show_progress(const struct set_load *load, const char *doing, size_t index)
{
	char text[128];

	if (clock__now() < load->progress_due)
		return;
	snprintf(text, sizeof(text), "%s: %zu of %zu recordings", doing, index,
		 load->set->recordings.count);
	load->loader->input->user.show_status(index < load->set->recordings.count ? text : "");
}

/* It is no failure if a recorder rotates one of many files after they were listed. */
static bool is_gone(const struct set_load *load, const struct listed_recording *recording)
{
	return load->set->recordings.count > 1 && listed_recording__is_gone(recording);
}

static bool open_recording(struct set_load *load, struct listed_recording *recording,
			   struct input *input)
{
	input->path = recording->path;
	input->copy = recording->copy < 0 ? NULL : &recording->copy;
	input->notifier = &load->notifier;
	input->jit_notifier = &load->jit_notifier;
	if (!is_gone(load, recording)) {
		if (!input__open(input))
			return true;
		input__close(input);
	}
	if (is_gone(load, recording))
		notifier__warn(&load->notifier, "%s was removed or renamed before it could be read",
			       recording->path);
	else
		load->loader->damaged = true;
	recording->unreadable = true;
	return false;
}

static void set_times(struct listed_recording *recording, const struct reader *reader,
		      struct bounds times)
{
	const struct reader_summary *summary = reader__summary(reader);

	recording->outline = (struct perfdata_outline){.has_times = summary->timed,
						       .has_samples = times.any,
						       .first = times.least,
						       .last = times.most,
						       .span = summary->span,
						       .wall_offset = summary->wall_offset};
}

static int add_time(void *times, const struct event *sample)
{
	if (sample->time >= MADE_UP_TIME)
		return 0;
	bounds__add(times, sample__first_time(sample));
	bounds__add(times, sample->time);
	return 0;
}

/* A pass over a recording before the one that adds it up. */
struct first_pass {
	struct bounds times;
	const struct profile_filter *filter; /* NULL unless it looks for the heap's peak */
	heap_steps steps;
};

static int take_first_look(void *context, const struct event *sample)
{
	struct first_pass *pass = context;
	struct event restored = *sample;

	add_time(&pass->times, sample);
	live_heap__restore_thread(&restored);
	return pass->filter && profile_filter__has_task(pass->filter, &restored)
		       ? heap_steps__add(&pass->steps, sample)
		       : 0;
}

/* Sets the recording's times, which its header may lack. */
static int read_first(struct set_load *load, struct listed_recording *recording,
		      struct first_pass *pass)
{
	struct input input = {load->loader->input->user, .threads = load->loader->input->threads};
	struct buffer scratch = {0};
	int ret = 0;

	if (recording->once && recording->copy < 0 &&
	    (recording->copy = input__copy(recording->path, load->err)) < 0)
		return recording->copy;
	if (!open_recording(load, recording, &input))
		return 0;
	for (size_t i = 0; !ret && i < reader__chunk_count(input.reader); i++)
		ret = reader__samples(input.reader, i, &scratch, take_first_look, pass, load->err);
	set_times(recording, input.reader, pass->times);
	buffer__release(&scratch);
	load->loader->damaged |= input__close(&input) != 0;
	return ret;
}

/* A date guessed from a file's modification time would be wrong for every copy. */
static void drop_undated(struct set_load *load)
{
	const char *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < load->set->recordings.count; i++) {
		struct listed_recording *recording = &load->set->recordings.items[i];

		if (recording->unreadable || recording->outline.wall_offset)
			continue;
		recording->unreadable = load->loader->damaged = true;
		first = count++ ? first : recording->path;
	}
	if (count == 1)
		notifier__warn(
			&load->notifier,
			"%s has no clock times for --%s to go by; perf record needs -k monotonic",
			strcmp(first, "-") ? first : "standard input", load->span->option);
	else if (count)
		notifier__warn(
			&load->notifier,
			"%s and %zu more have no clock times for --%s to go by; perf record needs -k monotonic",
			first, count - 1, load->span->option);
}

static int resolve_span(struct set_load *load)
{
	const enum span_kind kind = load->span->kind;
	int ret = 0;

	for (size_t i = 0; !ret && i < load->set->recordings.count; i++) {
		struct listed_recording *recording = &load->set->recordings.items[i];

		if (kind != SPAN_ALL && kind != SPAN_SECONDS && !recording->outline.has_times) {
			show_progress(load, "finding the times", i);
			ret = read_first(load, recording, &(struct first_pass){0});
		}
	}
	if (!ret && kind == SPAN_CLOCK)
		drop_undated(load);
	return ret ?: time_span__resolve(load->span, load->set, &load->resolved, load->err);
}

static int check_request(const struct set_load *load, const struct reader_summary *recording)
{
	const struct collect_request *request = load->loader->request;

	if ((request->roots & 1U << KEY_CGROUP) && !(recording->sample_type & PERF_SAMPLE_CGROUP))
		return error__set(
			load->err, -EINVAL,
			"%s does not say which cgroup a sample was in; record with --all-cgroups",
			recording->name);
	if ((request->roots & 1U << KEY_CPU) && !(recording->sample_type & PERF_SAMPLE_CPU))
		return error__set(
			load->err, -EINVAL,
			"%s does not say which CPU a sample was on; perf record needs --sample-cpu",
			recording->name);
	if (!recording->timed && (request->filter.from || request->filter.to != UINT64_MAX))
		return error__set(load->err, -EINVAL, "%s has no times for --%s to go by",
				  recording->name, load->span->option);
	if (request->unfiltered && request->filter.gap_count)
		return error__set(load->err, -EINVAL, "this command takes only one span in --%s",
				  load->span->option);
	return 0;
}

static void note_search_paths(struct profile *profile, const struct lookup_config *config)
{
	if (profile->debug_dir.size)
		return;
	for (size_t i = 0; i < config->places.cache_count; i++)
		buffer__printf(&profile->caches, "%s%s", i ? ", " : "",
			       config->places.caches[i].dir);
	buffer__puts(&profile->debug_dir, config->debug_dir);
}

/* Of two files of a run, the one that ends later does not start earlier. 0 or -ENOMEM. */
static int find_overlaps(struct set_load *load, const struct reader_summary *recording,
			 struct counted_times *counted)
{
	const struct saved_past own = {recording->run, recording->span};

	*counted = (struct counted_times){0};
	if (!own.run)
		return 0;
	for (size_t i = 0; i < load->pasts.count; i++) {
		const struct stretch other = load->pasts.items[i].span;

		if (load->pasts.items[i].run != own.run)
			continue;
		if (other.to <= own.span.to || other.from <= own.span.from)
			counted->until = MAX(counted->until, other.to);
		else if (!counted->from || other.from < counted->from)
			counted->from = other.from;
	}
	return array__push(&load->pasts, own);
}

static void take_back_counted_losses(const struct profile_loader *loader, struct profile *profile)
{
	for (size_t i = 0; i < loader->losses.count; i++) {
		const struct timed_loss *loss = &loader->losses.items[i];
		uint64_t *sum =
			loss->lost.samples ? &profile->lost_samples : &profile->lost_records;

		if (counted_times__hold(&loader->request->counted, loss->time))
			*sum -= MIN(*sum, loss->lost.count);
	}
}

static int add_samples(struct set_load *load, struct listed_recording *recording,
		       struct input *input)
{
	struct collect_request *request = load->loader->request;
	const struct run_evidence *run = &load->loader->run;
	uint64_t samples = load->profile->samples;
	struct bounds times = {0};
	int ret;

	note_search_paths(load->profile, symbolizer__config(input->symbolizer));
	input->doing = "naming samples";
	request->threads = input->threads;
	ret = collect__recording(load->profile, input->reader, input->symbolizer, &input->jits,
				 request, &times, load->err);
	input__end_samples(input);
	take_back_counted_losses(load->loader, load->profile);
	samples = load->profile->samples - samples;
	load->profile->sample_squares += (double)samples * (double)samples;
	load->profile->runs += run->has_ended && !run->has_earlier_code;
	set_times(recording, input->reader, times);
	if (request->program_starts)
		program_starts__add_clock(request->program_starts, recording->outline.wall_offset);
	return ret;
}

static int add_recording(struct set_load *load, struct listed_recording *recording)
{
	struct profile_loader *loader = load->loader;
	struct input input = *loader->input;
	int ret;

	input.streams = true;
	input.observe = note_task;
	input.context = loader;
	input.series = &loader->series;
	loader->run = (struct run_evidence){0};
	loader->losses.count = 0;
	if (resolved_span__set_filter(&load->resolved, recording->outline.wall_offset,
				      &loader->request->filter, &load->gaps))
		return -ENOMEM;
	if (!open_recording(load, recording, &input))
		return 0;
	ret = check_request(load, reader__summary(input.reader))
		      ?: find_overlaps(load, reader__summary(input.reader), &loader->request->counted)
		      ?: add_samples(load, recording, &input);
	loader->damaged |= input__close(&input) != 0;
	return ret;
}

static bool is_wanted(const struct set_load *load, const struct listed_recording *recording)
{
	return !recording->unreadable &&
	       (!load->span->kind || resolved_span__touches(&load->resolved, &recording->outline));
}

static int look_for_peak(struct set_load *load, struct listed_recording *recording)
{
	struct profile_filter *filter = &load->loader->request->filter;
	struct first_pass pass = {.filter = filter};
	int ret = read_first(load, recording, &pass)
			  ?: resolved_span__set_filter(&load->resolved,
						       recording->outline.wall_offset, filter,
						       &load->gaps);
	const struct heap_step peak = heap_steps__peak(&pass.steps, filter->from, filter->to);

	if (peak.bytes > load->peak.bytes) {
		load->peak = peak;
		load->has_peak = recording;
	}
	free(pass.steps.items);
	return ret;
}

static int find_peak(struct set_load *load)
{
	int ret = 0;

	if (!load->loader->request->at_peak)
		return 0;
	for (size_t i = 0; !ret && i < load->set->recordings.count; i++)
		if (is_wanted(load, &load->set->recordings.items[i]))
			ret = look_for_peak(load, &load->set->recordings.items[i]);
	if (!ret && !load->has_peak)
		return error__set(load->err, -ENOENT,
				  "%s has no samples of the heap for --peak; record with --heap",
				  load->set->name.data);
	if (!ret)
		notifier__warn(&load->notifier, "heap-live shows the peak, %.3f s into %s",
			       (double)(load->peak.time -
					MIN(load->peak.time, load->has_peak->outline.first)) /
				       NS_PER_SEC,
			       strcmp(load->has_peak->path, "-") ? load->has_peak->path
								 : "standard input");
	return ret;
}

/* False unless both headers say when their samples end. */
static bool ends_before(const struct perfdata_outline *a, const struct perfdata_outline *b)
{
	return a->has_times && b->has_times && a->has_samples && b->has_samples &&
	       (int64_t)a->last + a->wall_offset < (int64_t)b->last + b->wall_offset;
}

/* If all lie outside the span, one is still read, so that the empty report has its events. */
static int add_recordings(struct set_load *load)
{
	struct listed_recording *recordings = load->set->recordings.items;
	const size_t count = load->set->recordings.count;
	struct profile_filter *filter = &load->loader->request->filter;
	const struct listed_recording *latest = NULL;
	int ret = find_peak(load);

	for (size_t i = 0; i < count; i++)
		if (is_wanted(load, &recordings[i]) &&
		    !(latest && ends_before(&recordings[i].outline, &latest->outline)))
			latest = &recordings[i];
	for (size_t i = 0; !ret && i < count; i++) {
		if (!is_wanted(load, &recordings[i]))
			continue;
		filter->is_continued = &recordings[i] != latest;
		if (load->has_peak)
			filter->peak =
				load->has_peak == &recordings[i] ? load->peak.time : PEAK_ELSEWHERE;
		if (count > 1)
			show_progress(load, "reading", i);
		ret = add_recording(load, &recordings[i]);
	}
	for (size_t i = 0; !ret && !load->profile->recordings && i < count; i++)
		if (!recordings[i].unreadable)
			ret = add_recording(load, &recordings[i]);
	show_progress(load, "", count);
	return ret ?: load->profile->recordings ? 0 : LOADED_NOTHING;
}

static void describe_clock_span(const struct set_load *load, struct buffer *text)
{
	const struct time_range *range = load->resolved.ranges.items;

	buffer__printf(text, "--%s is", load->span->option);
	if (load->span->from.unit) {
		buffer__puts(text, " from ");
		clock_time__format(text, range->from, load->span->from.zone);
	}
	if (range->to != UINT64_MAX) {
		buffer__puts(text, " until ");
		clock_time__format(text, range->to + 1, load->span->to.zone);
	}
	if (!load->resolved.zone.fixed)
		buffer__printf(text, ", in the local zone (%s)",
			       clock_time__local_zone(range->from ?: range->to));
	if (load->resolved.ambiguous)
		buffer__printf(
			text, "; it occurs earlier in %s too, and a date with an offset picks that",
			load->set->name.data);
}

static void describe_miss(const struct set_load *load, struct buffer *text)
{
	const struct bounds extent = resolved_span__extent(&load->resolved, load->set);
	const uint64_t step = load->resolved.on_wall_clock ? NS_PER_MS : 1;

	for (size_t i = 0; i < load->set->recordings.count; i++)
		if (!load->set->recordings.items[i].unreadable &&
		    resolved_span__touches(&load->resolved,
					   &load->set->recordings.items[i].outline))
			return;
	if (!extent.any)
		return;
	buffer__printf(text, "--%s '%s' is outside %s%s, which runs from ", load->span->option,
		       load->span->text,
		       load->set->recordings.count > 1 ? "each recording in " : "",
		       load->set->name.data);
	resolved_span__format(&load->resolved, extent.least / step * step, text);
	buffer__puts(text, " to ");
	resolved_span__format(&load->resolved, extent.most / step * step, text);
}

static void note_span(const struct set_load *load)
{
	struct buffer text = {0};

	if (load->span->kind == SPAN_CLOCK) {
		describe_clock_span(load, &text);
		note(load->loader, buffer__string(&text));
	}
	text.size = 0;
	describe_miss(load, &text);
	if (text.size)
		note(load->loader, buffer__string(&text));
	buffer__release(&text);
}

int profile_loader__load(struct profile_loader *loader, struct input_set *set,
			 const struct time_span *span, struct profile *profile, struct error *err)
{
	struct set_load load = {loader,
				set,
				span,
				profile,
				err,
				{note, loader},
				{note_jit, loader},
				.progress_due = clock__now() + PROGRESS_DELAY};
	int ret;

	buffer__append(&profile->names, set->name.data, set->name.size);
	buffer__string(&profile->names);
	ret = profile->names.failed ? -ENOMEM : resolve_span(&load) ?: add_recordings(&load);
	if (!ret && span->kind && load.resolved.ranges.items)
		note_span(&load);
	loader->request->filter.gap_count = 0;
	free(load.resolved.ranges.items);
	free(load.gaps.items);
	free(load.pasts.items);
	return ret;
}

/* The idle task, 0, is always there. */
static void warn_unseen(const struct notifier *notifier, const id_list *wanted,
			const struct table *seen, const char *start)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (wanted->items[i] && !table__get(seen, wanted->items[i]))
			notifier__warn(notifier, "%s %u was recorded", start, wanted->items[i]);
}

/* A slip in one item of a list would otherwise only make the report smaller. */
static void warn_unmatched(const struct profile_loader *loader, const struct notifier *notifier)
{
	const struct profile_filter *filter = &loader->request->filter;

	warn_unseen(notifier, &filter->pids, &loader->pids, "-p: no process");
	warn_unseen(notifier, &filter->tids, &loader->tids, "-t: no thread");
	for (size_t i = 0; i < filter->names.count; i++)
		if (!filter->names.items[i].found)
			notifier__warn(notifier, "-c: no sample in the report has the name '%s'",
				       filter->names.items[i].name);
}

bool profile_loader__finish(struct profile_loader *loader, bool had_results)
{
	const struct notifier *notifier = loader->input->user.notifier;

	if (had_results)
		warn_unmatched(loader, notifier);
	for (size_t at = 0; at < loader->notes.size; at += strlen(loader->notes.data + at) + 1)
		notifier->warn(notifier->context, loader->notes.data + at);
	if (loader->notes.failed)
		notifier__warn(notifier, "%s", strerror(ENOMEM));
	input_series__release(&loader->series);
	buffer__release(&loader->notes);
	free(loader->losses.items);
	table__release(&loader->noted);
	table__release(&loader->pids);
	table__release(&loader->tids);
	return loader->damaged;
}
