#include "formats/perfdata/read/read_source.h"

#include <byteswap.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive/compressed_file.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/temp_file.h"
#include "formats/perfdata/format.h"
#include "formats/perfdata/read/other_formats.h"

#define SPOOL_BLOCK (256UL * 1024)
#define OTHER_FORMAT_BYTES (64UL * 1024)
#define NAME_SHOWN 600 /* bytes of a name in a message, so that the cause is never cut off */

int source__note(struct source *source, struct error *fault, const char *fmt, ...)
{
	char cause[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(cause, sizeof(cause), fmt, args);
	va_end(args);
	return error__set(fault, -EBADMSG, "%.*s is %s: %s", NAME_SHOWN, source->name,
			  fault == &source->cut ? "cut short" : "corrupt", cause);
}

int source__malformed(struct source *source, uint64_t position)
{
	return source__corrupt(source, "the record at byte %" PRIu64 " is malformed", position);
}

int source__fail(const struct source *source, int code, struct error *err)
{
	const struct error *fault = source->corrupt.code ? &source->corrupt : &source->cut;

	if (code == -EBADMSG && fault->code)
		return error__set(err, code, "%s", fault->text);
	if (code == -ERANGE)
		return error__set(err, code, "%.*s shrank while it was read", NAME_SHOWN,
				  source->name);
	return error__system(err, code, "cannot read %s", source->name);
}

void source__progress(const struct source *source, uint64_t done, uint64_t total)
{
	if (source->options->progress)
		source->options->progress(source->options->context, done, total);
}

int extent__read(const struct extent *extent, uint64_t offset, uint64_t size, struct buffer *into)
{
	if (!extent__holds(extent, offset, size))
		return -ERANGE;
	if (!buffer__reserve(into, size))
		return -ENOMEM;
	while (size) {
		ssize_t count = pread(extent->fd, into->data + into->size, size,
				      (off_t)(extent->base + offset));

		if (count < 0 && errno == EINTR)
			continue;
		if (count <= 0)
			return count ? -errno : -ERANGE;
		into->size += (size_t)count;
		offset += (size_t)count;
		size -= (size_t)count;
	}
	return 0;
}

static int spool_failure(const struct source *source, int code, struct error *err)
{
	return error__system(err, code, "cannot keep a temporary copy of %s in %s (set TMPDIR)",
			     source->name, temp_file__directory());
}

int spool__create(const struct source *source, struct error *err)
{
	int fd = temp_file__create();

	return fd < 0 ? spool_failure(source, fd, err) : fd;
}

int spool__write(const struct source *source, struct extent *spool, struct buffer *pending,
		 struct error *err)
{
	int ret;

	spool->end += pending->size;
	ret = io__write_out(spool->fd, pending);
	return ret ? spool_failure(source, ret, err) : 0;
}

static int check_magic(struct source *source, int fd, struct buffer *start, struct error *err)
{
	uint64_t magic = PERFDATA_MAGIC, swapped = bswap_64(magic);
	size_t size = MIN(start->size, sizeof(magic));
	const char *cause = "is not a perf.data file";

	if (!size)
		cause = "is empty";
	else if (!memcmp(start->data, &magic, size))
		return 0;
	else if (size == sizeof(magic) && !memcmp(start->data, &swapped, size))
		cause = "was recorded on a machine of the other byte order, which is not supported";
	else if (size == sizeof(magic) && !memcmp(start->data, "PERFFILE", size))
		cause = "has the format of perf 3.2 and older, which is not supported";
	else if (io__receive(fd, start, OTHER_FORMAT_BYTES) >= 0)
		cause = other_format__describe(start) ?: cause;
	return error__set(err, -ENOEXEC, "%.*s %s", NAME_SHOWN, source->name, cause);
}

/* @block holds the bytes that were read already. */
static int spool_pipe(struct source *source, int fd, struct buffer *block, struct error *err)
{
	ssize_t ret;

	source->file.fd = spool__create(source, err);
	if (source->file.fd < 0)
		return source->file.fd;
	do {
		ret = spool__write(source, &source->file, block, err)
			      ?: io__receive(fd, block, SPOOL_BLOCK);
		source__progress(source, source->file.end, 0);
	} while (ret > 0);
	source->modified = (int64_t)clock__read(CLOCK_REALTIME);
	return (int)ret;
}

/* Returns the descriptor of the recording in an archive, or in a file that *@expanded then owns. */
static int decompress(struct source *source, int fd, struct buffer *start, int *expanded,
		      struct error *err)
{
	const struct reader_options *options = source->options;
	const uint64_t magic = PERFDATA_MAGIC;
	const struct compressed_file file = {fd, source->name, start, &magic, sizeof(magic)};
	int is_archive = options->unpack ? compressed_file__is_other_zstd(&file) : 0;

	if (is_archive < 0)
		return is_archive;
	if (is_archive)
		return options->unpack(options->context, fd, start, source->name, err);
	return *expanded = compressed_file__expand(&file, &source->corrupt, err);
}

/* Reads the first bytes into @start, and returns the descriptor that the recording is in. */
static int find_recording(struct source *source, int fd, struct buffer *start, int *expanded,
			  struct error *err)
{
	const size_t size = sizeof(struct perfdata_pipe_header);
	ssize_t count = 1;

	if (isatty(fd))
		return error__set(err, -ENOTTY, "%s is a terminal, not a recording", source->name);
	while (count > 0 && start->size < size)
		count = io__receive(fd, start, size - start->size);
	if (count < 0)
		return (int)count;
	if (!compressed_file__recognize(start))
		return fd;
	fd = decompress(source, fd, start, expanded, err);
	start->size = 0;
	count = fd < 0 ? fd : io__receive(fd, start, size);
	if (!count && source->corrupt.code)
		return -EBADMSG;
	return count < 0 ? (int)count : fd;
}

static int open_source(struct source *source, int fd, struct buffer *start, struct error *err)
{
	const struct perfdata_pipe_header pipe = {PERFDATA_MAGIC, sizeof(pipe)};
	off_t position = lseek(fd, 0, SEEK_CUR) - (off_t)start->size;
	struct stat status;
	bool streams;

	if (fstat(fd, &status))
		return -errno;
	source->piped = !S_ISREG(status.st_mode);
	source->modified = clock__stamp(status.st_mtim);
	streams = source->options->streams && (source->piped || fd == STDIN_FILENO) &&
		  start->size == sizeof(pipe) && !memcmp(start->data, &pipe, sizeof(pipe));
	if (source->piped && !streams)
		return spool_pipe(source, fd, start, err);
	source->file.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (source->file.fd < 0)
		return -errno;
	if (streams) {
		source->records =
			(struct extent){source->file.fd, .begin = sizeof(pipe), .end = UINT64_MAX,
					.open_ended = true, .sequential = true};
		return 0;
	}
	source->file.base = (uint64_t)MIN(MAX(position, 0), status.st_size);
	source->file.end = (uint64_t)status.st_size - source->file.base;
	lseek(fd, position, SEEK_SET);
	return 0;
}

int source__open(struct source *source, int fd, const char *name,
		 const struct reader_options *options, struct error *err)
{
	struct buffer start = {0};
	int ret, expanded = -1;

	source->file = source->records = (struct extent){.fd = -1, .open_ended = true};
	source->options = options;
	source->name = strdup(name);
	if (!source->name)
		return error__system(err, -ENOMEM, "cannot read %s", name);
	fd = find_recording(source, fd, &start, &expanded, err);
	ret = fd < 0 ? fd : check_magic(source, fd, &start, err) ?: open_source(source, fd, &start, err);
	buffer__release(&start);
	io__close(&expanded);
	return ret ? source__fail(source, ret, err) : 0;
}

void source__release(struct source *source)
{
	if (source->records.fd != source->file.fd)
		io__close(&source->records.fd);
	io__close(&source->file.fd);
	free(source->name);
}
