#include "formats/lines/lines.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/io.h"
#include "base/macros.h"
#include "model/ksymbols.h"
#include "formats/lines/line.h"

#define WRITE_SIZE (64UL * 1024)

struct lines {
	struct sink sink;
	enum lines_format format;
	const struct recording_info *info;
	struct buffer pending;
	struct ksymbols symbols;
	int fd;
	char name[];
};

static struct lines *lines_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct lines, sink);
}

/* With nothing to write, only asking shows that a pipe's reader has gone. */
static int check_reader(int fd)
{
	struct pollfd output = {.fd = fd};

	return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP) ? -EPIPE : 0;
}

static int write_pending(struct sink *sink, struct error *err)
{
	struct lines *lines = lines_of(sink);
	int ret = io__write_out(lines->fd, &lines->pending);

	return ret ? error__system(err, ret, "cannot write %s", lines->name) : 0;
}

static int append_line(void *context, const struct event *event)
{
	struct lines *lines = context;
	struct buffer *out = &lines->pending;
	const char *event_name = NULL;
	size_t before = out->size;

	if (event->type == EVENT_SAMPLE && lines->info->event_count > 1)
		event_name = lines->info->events[event->sample.attr].name;
	if (lines->format == LINES_JSON)
		line__json(out, event, event_name);
	else
		line__text(out, event, event_name);
	lines->sink.bytes += out->size - before;
	return 0;
}

static int lines_write(struct sink *sink, const struct event *event, struct error *err)
{
	struct lines *lines = lines_of(sink);
	struct buffer *out = &lines->pending;

	if (event->type == EVENT_BINARY || event->type == EVENT_ORIGIN ||
	    event->type == EVENT_SPAN || (event->type == EVENT_UNMAP && event->unmap.by_exec))
		return 0;
	if (ksymbols__pass_on(&lines->symbols, event, append_line, lines))
		out->failed = true;
	return out->size < WRITE_SIZE && !out->failed ? 0 : write_pending(sink, err);
}

static int lines_flush(struct sink *sink, struct error *err)
{
	struct lines *lines = lines_of(sink);

	if (!lines->pending.size && check_reader(lines->fd))
		return error__system(err, -EPIPE, "cannot write %s", lines->name);
	return write_pending(sink, err);
}

static void lines_free(struct sink *sink)
{
	struct lines *lines = lines_of(sink);

	buffer__release(&lines->pending);
	ksymbols__release(&lines->symbols);
	free(lines);
}

static const struct sink_ops lines_ops = {
	.write = lines_write, .flush = lines_flush, .finish = write_pending, .free = lines_free};

struct sink *lines__new(int fd, const char *name, enum lines_format format,
			const struct recording_info *info, struct error *err)
{
	size_t name_size = strlen(name) + 1;
	struct lines *lines = calloc(1, sizeof(*lines) + name_size);

	if (!lines) {
		error__system(err, -ENOMEM, "cannot write %s", name);
		return NULL;
	}
	lines->sink.ops = &lines_ops;
	lines->format = format;
	lines->info = info;
	lines->fd = fd;
	memcpy(lines->name, name, name_size);
	return &lines->sink;
}
