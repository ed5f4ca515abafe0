#include "formats/perfdata/read/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"
#include "base/trust.h"
#include "event/generic.h"
#include "formats/perfdata/read/read_state.h"

static int index_records(struct reader *reader, int dir_fd, struct error *err)
{
	int ret = header__begin(&reader->header, &reader->source);

	if (ret)
		return ret;
	if (dir_fd < 0) {
		if (!reader->header.pipe &&
		    reader->header.features[PERFDATA_FEATURE_DIR_FORMAT].offset)
			return error__set(
				err, -ENOTDIR,
				"%s is only a part of a recording; give its directory instead",
				reader->source.name);
		ret = record_index__build(&reader->index, &reader->source);
		if (ret || !reader->index.compressed)
			return ret;
		record_index__release(&reader->index);
	}
	return source__expand(&reader->source, dir_fd, err)
		       ?: record_index__build(&reader->index, &reader->source);
}

static int summarize(struct reader *reader)
{
	const struct header *header = &reader->header;
	size_t count = header->attrs.list.count;

	reader->summary = (struct reader_summary){
		.name = reader->source.name,
		.arch = header->arch ?: "",
		.os_release = header->os_release ?: "",
		.hostname = header->hostname ?: "",
		.attrs = header->attrs.list.items,
		.attr_count = count,
		.samples = reader->index.samples,
		.timed = !header->attrs.untimed,
		.is_ours = strstr(header->version ?: "", "synthtrace"),
		.streamed = reader->source.records.sequential,
	};
	if (header->clock.version && reader->summary.timed)
		reader->summary.wall_offset =
			(int64_t)(header->clock.wall_time - header->clock.clock_time);
	for (size_t i = 0; i < count; i++) {
		struct reader_attr *recorded = header->attrs.list.items[i];

		if (!recorded->name) {
			const char *generic =
				generic_event__name(recorded->attr.type, recorded->attr.config);
			char name[64];

			snprintf(name, sizeof(name), "event-%u:0x%llx", recorded->attr.type,
				 (unsigned long long)recorded->attr.config);
			recorded->name = strdup(generic ?: name);
			if (!recorded->name)
				return -ENOMEM;
		}
		reader->summary.sample_type |= recorded->attr.sample_type;
		reader->summary.data_maps |= recorded->attr.mmap_data;
	}
	return 0;
}

/* perf's limit is on the whole chain. Our recorder takes each half on its own, up to the limit. */
static bool reaches_stack_limit(const struct reader *reader, const struct sample_event *sample)
{
	uint32_t limit =
		reader->summary.attrs[sample->attr]->attr.sample_max_stack ?: PERF_MAX_STACK_DEPTH;

	if (reader->summary.is_ours)
		return MAX(sample->kernel_depth, sample->depth - sample->kernel_depth) == limit;
	return sample->depth == limit;
}

static inline void describe_sample(const struct reader *reader, struct event *event)
{
	const struct thread *thread = model__thread(reader->model, event->tid, event->time);
	const struct process *process = thread ? thread__process(thread) : NULL;
	struct sample_event *sample = &event->sample;

	if (!process || process__pid(process) != event->pid)
		process = model__process(reader->model, event->pid, event->time);
	if (process && event->pid != KERNEL_PID) {
		sample->maps = process__maps(process, event->time);
		event->generation = process__generation_of(process, event->time);
		sample->process_args = event->generation->args;
	}
	if (sample->in_kernel || sample->kernel_depth)
		sample->kernel_maps = model__maps(reader->model, KERNEL_PID, event->time);
	if (thread)
		sample->process_comm = sample->comm = thread__comm(thread, event->time);
	if (event->pid != event->tid)
		sample->process_comm =
			process ? thread__comm(process__next_thread(process, NULL), event->time)
				: NULL;
	if (reader->cgroups.count)
		sample->cgroup_path = table__get(&reader->cgroups, sample->cgroup);
}

/* perf has written the two ids of a wait in both orders, even within one file. */
static void order_ids(const struct reader *reader, struct event *event)
{
	const struct thread *thread = model__thread(reader->model, event->pid, event->time);
	uint32_t tid = event->pid;

	if (thread && process__pid(thread__process(thread)) == event->tid) {
		event->pid = event->tid;
		event->tid = tid;
	}
}

bool reader__decode_sample(struct reader *reader, const struct perf_event_header *record,
			   uint64_t position, struct event *event, struct sample_room *room)
{
	uint_least64_t first = UINT64_MAX;

	if (attr_set__decode_sample(&reader->header.attrs, record, position, event, &room->parts)) {
		stored_chain__decode(&room->parts.chain, &reader->functions, &event->sample,
				     room->frames);
		if (!event->sample.chain_end && reaches_stack_limit(reader, &event->sample))
			event->sample.chain_end = CHAIN_DEPTH_LIMIT;
		if (reader_attr__has_raw_waits(reader->summary.attrs[event->sample.attr]))
			order_ids(reader, event);
		describe_sample(reader, event);
		return true;
	}
	/* The lowest position wins, so that the message is the same with any number of threads. */
	while (position < first &&
	       !atomic_compare_exchange_weak(&reader->first_bad_sample, &first, position))
		continue;
	return false;
}

int reader__emit_sample(struct reader *reader, const struct perf_event_header *record,
			uint64_t position, const struct sample_target *target)
{
	struct sample_room room;
	struct event event;

	if (!reader__decode_sample(reader, record, position, &event, &room))
		return 0;
	if (!room.parts.totals.count)
		return target->emit(target->context, &event);
	return counters__emit(target->counters, &reader->header.attrs, &room.parts.totals, &event,
			      target->emit, target->context);
}

static int read_chunk(struct reader *reader, struct buffer *scratch,
		      const struct sample_target *target, struct error *err)
{
	const struct chunk *range = &reader->index.chunks.items[target->counters->chunk];
	struct record_walk walk =
		walk__start(&reader->source.records, scratch, range->begin, range->end);
	const struct perf_event_header *record;
	int ret = 0;

	while (!ret && (record = walk__next(&walk)))
		if (record->type == PERF_RECORD_SAMPLE)
			ret = reader__emit_sample(reader, record, walk.at, target);
	if (walk.fault)
		return error__set(err, -ESTALE, "%s changed while it was read",
				  reader->source.name);
	return walk.error ? source__fail(&reader->source, walk.error, err) : ret;
}

static int count_sample(void *count, const struct event *event)
{
	++*(uint64_t *)count;
	return 0;
}

/* One pass in order notes the totals before each chunk, so that chunks can be read in any order. */
static int index_totals(struct reader *reader, struct error *err)
{
	size_t chunks = reader->index.chunks.count;
	struct counters counters = {0};
	struct buffer scratch = {0};
	int ret = 0;

	if (!reader->header.attrs.has_totals || !chunks)
		return 0;
	reader->totals_before = calloc(chunks, sizeof(*reader->totals_before));
	if (!reader->totals_before)
		return -ENOMEM;
	reader->summary.samples = 0;
	for (; !ret && counters.chunk < chunks; counters.chunk++) {
		counters.before = &reader->totals_before[counters.chunk];
		ret = read_chunk(
			reader, &scratch,
			&(struct sample_target){count_sample, &reader->summary.samples, &counters},
			err);
	}
	table__free_all(&counters.by_key);
	buffer__release(&scratch);
	return ret;
}

/* The table lists the binaries that samples hit. */
static int announce_binaries(const struct reader *reader)
{
	struct event event = {.type = EVENT_BINARY, .time = reader->latest};
	int ret = 0;

	table__for_each(&reader->images.images, event.binary) {
		const struct image_info *info = &event.binary->info;

		event.pid = info->kind == IMAGE_KERNEL ? KERNEL_PID : 0;
		if (!ret && reader->options.observe && info->build_id.size &&
		    build_id_table__lists(&reader->header.build_ids, info->name))
			ret = reader->options.observe(reader->options.context, &event);
	}
	return ret;
}

static int refuse_second(const struct source *source, struct error *err)
{
	if (!source->next_recording)
		return 0;
	return error__set(err, -EINVAL,
			  "%s holds more than one recording (the second starts at byte %" PRIu64
			  "); read each by itself",
			  source->name, source->next_recording);
}

static void warn_if_cut(struct reader *reader)
{
	reader->summary.cut = reader->source.cut.code;
	if (reader->summary.cut)
		notifier__warn(reader->options.notifier, "%s; reading what is whole",
			       reader->source.cut.text);
}

static int load(struct reader *reader, int dir_fd, struct error *err)
{
	bool streamed = reader->source.records.sequential;
	int ret = streamed ? reader__begin_stream(reader) : index_records(reader, dir_fd, err);

	ret = ret ?: refuse_second(&reader->source, err);
	ret = ret ?: header__finish(&reader->header, &reader->source, &reader->index.kept);
	ret = ret ?: summarize(reader);
	if (ret)
		return ret;
	reader__update_age(reader);
	reader->model = model__new(MODEL_HISTORY);
	if (!reader->model || streamed)
		return reader->model ? 0 : -ENOMEM;
	ret = index_totals(reader, err) ?: reader__apply_kept(reader, UINT64_MAX, NULL) ?: announce_binaries(reader);
	if (!ret)
		warn_if_cut(reader);
	return ret;
}

static struct reader *open_reader(int fd, int dir_fd, const char *name,
				  const struct reader_options *options, struct error *err)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	int ret;

	if (!reader) {
		error__system(err, -ENOMEM, "cannot read %s", name);
		return NULL;
	}
	atomic_init(&reader->first_bad_sample, UINT64_MAX);
	reader->options = *options;
	ret = source__open(&reader->source, fd, name, &reader->options, err);
	if (!ret && (ret = load(reader, dir_fd, err)))
		source__fail(&reader->source, ret, err);
	if (ret) {
		reader__free(reader);
		return NULL;
	}
	return reader;
}

struct reader *reader__open_fd(int fd, const char *name, const struct reader_options *options,
			       struct error *err)
{
	return open_reader(fd, -1, name, options, err);
}

struct reader *reader__open(const char *path, const struct reader_options *options,
			    struct error *err)
{
	struct reader *reader = NULL;
	struct stat status;
	int fd, dir_fd = -1;

	if (!strcmp(path, "-"))
		return reader__open_fd(STDIN_FILENO, "standard input", options, err);
	fd = trust__open(AT_FDCWD, path, O_RDONLY | O_NOCTTY);
	if (fd >= 0 && !fstat(fd, &status) && S_ISDIR(status.st_mode)) {
		dir_fd = fd;
		fd = trust__open(dir_fd, "data", O_RDONLY | O_NOCTTY);
		if (fd == -ENOENT)
			fd = -EISDIR;
	}
	if (fd < 0)
		error__system(err, fd, "cannot open %s", path);
	else
		reader = open_reader(fd, dir_fd, path, options, err);
	io__close(&fd);
	io__close(&dir_fd);
	return reader;
}

void reader__free(struct reader *reader)
{
	if (!reader)
		return;
	table__free_all(&reader->cgroups);
	stored_functions__release(&reader->functions);
	model__free(reader->model);
	image_set__release(&reader->images);
	for (size_t i = 0; reader->totals_before && i < reader->index.chunks.count; i++)
		free(reader->totals_before[i].items);
	free(reader->totals_before);
	record_index__release(&reader->index);
	unpacker__release(&reader->stream);
	header__release(&reader->header);
	source__release(&reader->source);
	free(reader);
}

const struct reader_summary *reader__summary(const struct reader *reader)
{
	return &reader->summary;
}

const struct model *reader__model(const struct reader *reader)
{
	return reader->model;
}

struct reader_file reader__file(const struct reader *reader)
{
	const struct source *source = &reader->source;

	return (struct reader_file){source->file.fd, source->file.base, source->file.end,
				    source->modified};
}

void reader__progress(const struct reader *reader, uint64_t done, uint64_t total)
{
	source__progress(&reader->source, done, total);
}

size_t reader__chunk_count(const struct reader *reader)
{
	return reader->summary.streamed ? 1 : reader->index.chunks.count;
}

int reader__samples(struct reader *reader, size_t chunk, struct buffer *scratch, event_fn emit,
		    void *context, struct error *err)
{
	struct counters counters = {.chunk = chunk};
	const struct sample_target target = {emit, context, &counters};
	int ret;

	if (reader->summary.streamed) {
		ret = reader__run_stream(reader, &target);
		ret = ret ? source__fail(&reader->source, ret, err)
			  : refuse_second(&reader->source, err);
		if (!ret)
			warn_if_cut(reader);
	} else if (reader->totals_before &&
		   counters__restore(&counters, &reader->totals_before[chunk])) {
		ret = source__fail(&reader->source, -ENOMEM, err);
	} else {
		ret = read_chunk(reader, scratch, &target, err);
	}
	table__free_all(&counters.by_key);
	return ret;
}

int reader__check(const struct reader *reader, struct error *err)
{
	uint64_t bad_sample = atomic_load(&reader->first_bad_sample);
	struct source faults = reader->source;

	if (bad_sample != UINT64_MAX)
		source__malformed(&faults, bad_sample);
	return faults.corrupt.code ? source__fail(&faults, -EBADMSG, err) : 0;
}
