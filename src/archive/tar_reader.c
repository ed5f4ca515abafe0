#include <stdlib.h>
#include <sys/stat.h>
#include <zstd.h>

#include "archive/tar.h"
#include "base/io.h"
#include "base/libarchive.h"

#define BLOCK (128UL << 10)
#define PADDING_MAX (1 << 20) /* after tar's end marker */

struct tar_reader {
	struct libarchive library;
	struct archive *tar;
	ZSTD_DCtx *zstd;
	int fd;
	const char *name;
	struct error *err;
	struct buffer compressed;
	ZSTD_inBuffer in;
	bool frame_ended;
	char block[BLOCK];
};

/* Fills ->block. Returns how far, 0 at the end, or a negative errno. */
static ssize_t decompress(struct tar_reader *reader)
{
	for (;;) {
		ZSTD_outBuffer out = {reader->block, BLOCK, 0};
		ssize_t count;

		if (reader->in.pos < reader->in.size || !reader->frame_ended) {
			size_t left = ZSTD_decompressStream(reader->zstd, &out, &reader->in);

			if (ZSTD_isError(left))
				return error__set(reader->err, -EBADMSG,
						  "%s is a damaged archive: %s", reader->name,
						  ZSTD_getErrorName(left));
			reader->frame_ended = !left;
		}
		if (out.pos)
			return (ssize_t)out.pos;
		if (reader->in.pos < reader->in.size)
			continue;
		reader->compressed.size = 0;
		count = io__receive(reader->fd, &reader->compressed, BLOCK);
		reader->in = (ZSTD_inBuffer){reader->compressed.data, reader->compressed.size, 0};
		if (count < 0)
			return error__system(reader->err, (int)count, "cannot read %s",
					     reader->name);
		if (!count && !reader->frame_ended)
			return error__set(reader->err, -EBADMSG,
					  "%s is a damaged archive: it is cut short", reader->name);
		if (!count)
			return 0;
	}
}

static ssize_t supply(struct archive *tar, void *context, const void **bytes)
{
	struct tar_reader *reader = context;
	ssize_t count = decompress(reader);

	*bytes = reader->block;
	return count < 0 ? -1 : count;
}

static int damaged(struct tar_reader *reader)
{
	error__set(reader->err, -EBADMSG, "%s is a damaged archive: %s", reader->name,
		   reader->library.error_string(reader->tar) ?: "a header is malformed");
	return reader->err->code;
}

static int start_reading(struct tar_reader *reader)
{
	const struct libarchive *library = &reader->library;

	reader->zstd = ZSTD_createDCtx();
	reader->tar = library->read_new();
	if (!reader->zstd || !reader->tar || library->read_support_format_tar(reader->tar))
		return error__system(reader->err, -ENOMEM, "cannot read %s", reader->name);
	if (!library->read_open(reader->tar, reader, NULL, supply, NULL))
		return 0;
	return error__set(reader->err, -ENOEXEC,
			  "%s is compressed, but holds neither a perf.data file nor a tar archive",
			  reader->name);
}

struct tar_reader *tar_reader__new(int fd, const struct buffer *start, const char *name,
				   struct error *err)
{
	struct tar_reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		error__system(err, -ENOMEM, "cannot read %s", name);
		return NULL;
	}
	reader->fd = fd;
	reader->name = name;
	reader->err = err;
	reader->in = (ZSTD_inBuffer){start->data, start->size, 0};
	if (!libarchive__load(&reader->library, err) && !start_reading(reader))
		return reader;
	tar_reader__free(reader);
	return NULL;
}

/* The checksum comes after tar's last block. */
static int read_to_end(struct tar_reader *reader)
{
	for (ssize_t count, total = 0; total <= PADDING_MAX; total += count)
		if ((count = decompress(reader)) <= 0)
			return (int)count;
	return error__set(reader->err, -EBADMSG, "%s is a damaged archive: data follows its end",
			  reader->name);
}

int tar_reader__next(struct tar_reader *reader, struct tar_member *member)
{
	const struct libarchive *library = &reader->library;
	struct archive_entry *entry;
	int ret = library->read_next_header(reader->tar, &entry);

	if (ret == ARCHIVE_EOF && !reader->err->code)
		return read_to_end(reader);
	/* A warning is about a name that is not text in the present locale. */
	if ((ret && ret != ARCHIVE_WARN) || !library->entry_pathname(entry))
		return damaged(reader);
	*member = (struct tar_member){
		.name = library->entry_pathname(entry),
		.mode = library->entry_hardlink(entry) ? 0 : library->entry_mode(entry),
		.size = (uint64_t)library->entry_size(entry),
		.mtime = library->entry_mtime(entry)};
	return 1;
}

ssize_t tar_reader__read(struct tar_reader *reader, void *into, size_t size)
{
	ssize_t count = reader->library.read_data(reader->tar, into, size);

	return count < 0 ? damaged(reader) : count;
}

void tar_reader__free(struct tar_reader *reader)
{
	if (!reader)
		return;
	if (reader->tar)
		reader->library.free(reader->tar);
	ZSTD_freeDCtx(reader->zstd);
	buffer__release(&reader->compressed);
	free(reader);
}
