#include "session/destination.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/macros.h"
#include "formats/lines/lines.h"
#include "formats/perfdata/writer.h"

#define CLOCK_STEP_NS ((int64_t)NS_PER_SEC)
#define FLUSH_NS (70 * NS_PER_MS)
/* Files that are switched by time repeat their state at about a megabyte a second at most. */
#define NS_PER_STATE_BYTE 1000

static const struct sink_ops destination_ops;

int destination__prepare(struct destination *d, const struct destination_config *config,
			 const struct recording_info *info, struct error *err)
{
	*d = (struct destination){
		{.ops = &destination_ops}, config, info, err, .fd = -1, .file_due = UINT64_MAX,
		.most_bytes = UINT64_MAX};
	if (!config->path)
		return 0;
	d->file = output_file__prepare(d->config->path, d->config->uid, d->config->gid, err);
	if (!d->file)
		return err->code;
	if (d->config->format == FORMAT_PERF && output_file__is_terminal(d->file))
		return error__set(
			err, -EINVAL,
			"will not write perf.data to a terminal; use a pipe, -o FILE or --format text");
	if (destination_config__is_series(config) && !output_file__is_ours(d->file))
		return error__set(err, -EINVAL, "%s needs a file, not '%s'; use -o FILE",
				  config->keep_ns ? "--keep-last" : "--switch-output",
				  output_file__name(d->file));
	return 0;
}

static struct sink *new_writer(const struct destination *d, int fd, struct error *err)
{
	enum lines_format lines = d->config->format == FORMAT_JSON ? LINES_JSON : LINES_TEXT;
	enum perfdata_form form = output_file__can_seek(d->file) ? PERFDATA_FILE : PERFDATA_PIPE;
	const char *name = output_file__name(d->file);

	return d->config->format == FORMAT_PERF ? perfdata_writer__new(fd, name, form, d->info, err)
						: lines__new(fd, name, lines, d->info, err);
}

static int open_in_file(struct destination *d, int fd)
{
	if (fd < 0)
		return fd;
	d->fd = fd;
	d->files++;
	d->wall_offset = clock__wall_offset();
	d->writer = new_writer(d, fd, d->err);
	return d->writer ? 0 : d->err->code;
}

static int open_in_memory(struct destination *d)
{
	d->writer = &d->flight.sink;
	if (flight_recorder__add_segment(&d->flight, d->reached))
		return error__system(d->err, -ENOMEM, "cannot keep the recording in memory");
	return 0;
}

/* They may be all that is left of a crash, so they stay. But restarts could fill the disk. */
static void warn_of_earlier_files(const struct destination *d)
{
	uint64_t bytes, count = output_file__count_stamped(d->file, &bytes);

	if (count)
		notifier__warn(
			d->config->notifier,
			"earlier runs left %llu file%s named %s.TIME (%.1f MiB), which --switch-max-files does not count or delete",
			(unsigned long long)count, count == 1 ? "" : "s", d->config->path,
			(double)bytes / (1 << 20));
}

int destination__open(struct destination *d)
{
	const struct destination_config *config = d->config;
	int fd;

	if (!d->file)
		return 0;
	fd = output_file__stage(d->file, d->err);
	/* Text has no header, and the pipe form holds its own back until the first flush. */
	if (fd >= 0)
		fd = output_file__check_room(d->file, d->err) ?: fd;
	if (fd < 0)
		return fd;
	d->reserve = MIN(DISK_RESERVE, disk__available(fd) / 4);
	d->reached = clock__now();
	if (config->switch_keep)
		warn_of_earlier_files(d);
	if (!config->keep_ns)
		return open_in_file(d, fd);
	output_file__discard(d->file);
	flight_recorder__init(&d->flight, config->keep_ns, config->keep_bytes, config->notifier);
	return open_in_memory(d);
}

int destination__commit(struct destination *d)
{
	int fd = d->file && !d->config->keep_ns ? output_file__commit(d->file, d->err) : 0;

	return MIN(fd, 0);
}

int destination__begin(struct destination *d)
{
	if (!d->file)
		return 0;
	if (d->config->keep_ns)
		flight_recorder__end_state(&d->flight);
	d->opened = clock__now();
	d->opening_bytes = d->writer->bytes;
	d->flushed = 0;
	return sink__flush(&d->sink, d->err);
}

void destination__reach(struct destination *d, uint64_t time)
{
	d->reached = MAX(d->reached, time);
}

void destination__ask_for_file(struct destination *d, uint64_t time, uint64_t pause_ns)
{
	if (destination_config__is_series(d->config))
		d->file_due =
			MIN(d->file_due, MAX(time, d->last_asked ? d->last_asked + pause_ns : 0));
}

/* With no reserve, the disk was full for all but root, whose share is not known. */
static uint64_t room_on_disk(const struct destination *d, int fd)
{
	uint64_t available = d->reserve && fd >= 0 ? disk__available(fd) : UINT64_MAX;

	return available == UINT64_MAX ? UINT64_MAX : available - MIN(available, d->reserve);
}

static int write_event(struct sink *sink, const struct event *event, struct error *err)
{
	return sink__write(CONTAINER_OF(sink, struct destination, sink)->writer, event, err);
}

static int flush_if_due(struct sink *sink, struct error *err)
{
	struct destination *d = CONTAINER_OF(sink, struct destination, sink);
	uint64_t now = clock__now(), room;
	int ret;

	if (d->flushed && now - d->flushed < FLUSH_NS)
		return 0;
	d->flushed = now;
	ret = sink__flush(d->writer, err);
	room = room_on_disk(d, d->fd);
	d->most_bytes = room == UINT64_MAX ? UINT64_MAX : d->writer->bytes + room;
	return ret;
}

bool destination__is_out_of_room(const struct destination *d)
{
	return d->writer && d->writer->bytes >= d->most_bytes;
}

/* Each file repeats the state. Were there no floor, one sample could cost all of it. */
static uint64_t least_bytes(const struct destination *d)
{
	return 2 * d->opening_bytes;
}

static uint64_t least_ns(const struct destination *d)
{
	return MIN(NS_PER_SEC, d->opening_bytes * NS_PER_STATE_BYTE);
}

bool destination__exceeds_limit(const struct destination *d)
{
	return (d->config->switch_bytes && d->config->switch_bytes < least_bytes(d)) ||
	       (d->config->switch_ns && d->config->switch_ns < least_ns(d));
}

bool destination__wants_segment(const struct destination *d)
{
	const struct destination_config *config = d->config;
	uint64_t bytes = d->writer ? d->writer->bytes : 0;

	if (config->keep_ns)
		return d->reached >= d->file_due ||
		       flight_recorder__wants_segment(&d->flight, d->reached);
	/* The disk has no room for the state of another file. */
	if (bytes + d->opening_bytes >= d->most_bytes)
		return false;
	if (d->reached >= d->file_due)
		return true;
	/* A file has one offset to the date, which a suspend or a step of the clock spoils. */
	if (config->switches && llabs(clock__wall_offset() - d->wall_offset) > CLOCK_STEP_NS)
		return true;
	if (config->switch_bytes)
		return bytes >= MAX(config->switch_bytes, least_bytes(d));
	return config->switch_ns && clock__now() - d->opened >= MAX(config->switch_ns, least_ns(d));
}

uint64_t destination__bytes(const struct destination *d)
{
	return d->earlier_bytes + (d->writer ? d->writer->bytes : 0);
}

/* The file covers no time before @earliest. */
static int finish_file(const struct destination *d, struct sink *writer, uint64_t earliest,
		       struct error *err)
{
	const uint64_t from = MAX(d->span.from, earliest), now = MAX(from, d->reached);
	/* The nanosecond of its start tells this run from another that saves the same time. */
	const uint32_t run = d->config->keep_ns ? (uint32_t)d->span.from | 1 : 0;
	const struct event event = {EVENT_SPAN, .pid = KERNEL_PID, run, now,
				    .span = {from, MAX(from, MIN(d->span.to ?: now, now))}};

	return (d->span.from ? sink__write(writer, &event, err) : 0) ?: sink__finish(writer, err);
}

static int close_sink(struct destination *d)
{
	struct sink *sink = d->writer;
	int ret = finish_file(d, sink, 0, d->err);

	if (d->span.from)
		d->span.from = MAX(d->span.from, d->reached);
	d->earlier_bytes += sink->bytes;
	d->writer = NULL;
	sink__free(sink);
	return ret;
}

/* The file gets its name only when it is whole. */
static int save_recent_past(struct destination *d, struct error *err)
{
	int ret, fd = output_file__stage(d->file, err);
	struct sink *writer = fd < 0 ? NULL : new_writer(d, fd, err);

	if (!writer) {
		output_file__discard(d->file);
		return err->code;
	}
	ret = flight_recorder__replay(&d->flight, d->reached, writer, room_on_disk(d, fd), err);
	ret = ret ?: finish_file(d, writer, flight_recorder__start(&d->flight, d->reached), err);
	ret = ret ?: output_file__rotate_last(d->file, d->config->switch_keep, err);
	if (ret) {
		error__system(err, ret, "cannot write %s", output_file__name(d->file));
	} else {
		d->earlier_bytes += writer->bytes;
		d->files++;
		d->saved_ns = d->reached - flight_recorder__start(&d->flight, d->reached);
	}
	sink__free(writer);
	output_file__discard(d->file);
	return ret;
}

/* What could not be written is still in memory, so it is worth going on. */
static void save_and_go_on(struct destination *d)
{
	struct error err = {0};
	int ret = save_recent_past(d, &err);

	if (ret)
		notifier__warn(d->config->notifier, "%s; recording goes on",
			       error__text(&err, ret));
	else
		notifier__warn(d->config->notifier, "saved the last %.1f s in %s",
			       (double)d->saved_ns / NS_PER_SEC, output_file__rotated(d->file));
}

int destination__next_segment(struct destination *d)
{
	bool asked = d->reached >= d->file_due;

	if (asked) {
		d->file_due = UINT64_MAX;
		d->last_asked = d->reached;
	}
	if (!d->config->keep_ns)
		return close_sink(d)
			       ?: open_in_file(d, output_file__rotate(
							  d->file, d->config->switch_keep, d->err));
	if (asked)
		save_and_go_on(d);
	return open_in_memory(d);
}

static int finish(struct sink *sink, struct error *err)
{
	struct destination *d = CONTAINER_OF(sink, struct destination, sink);
	int ret;

	if (d->config->keep_ns)
		return save_recent_past(d, d->err);
	ret = close_sink(d);
	if (!ret && d->config->switches)
		ret = output_file__rotate_last(d->file, d->config->switch_keep, d->err);
	return ret ?: output_file__close(d->file, d->err);
}

static const struct sink_ops destination_ops = {
	.write = write_event, .flush = flush_if_due, .finish = finish};

void destination__release(struct destination *d)
{
	sink__free(d->writer);
	flight_recorder__release(&d->flight);
	output_file__free(d->file);
}
