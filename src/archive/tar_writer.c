#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "archive/tar.h"
#include "base/io.h"
#include "base/libarchive.h"
#include "base/macros.h"

#define BLOCK (128UL << 10)

struct tar_writer {
	struct libarchive library;
	struct archive *tar;
	ZSTD_CCtx *zstd;
	int fd;
	const char *name;
	struct error *err;
	bool abandoned;
	char plain[BLOCK], compressed[BLOCK];
};

static int compress_out(struct tar_writer *writer, ZSTD_inBuffer in, ZSTD_EndDirective mode)
{
	size_t left;
	int ret;

	do {
		ZSTD_outBuffer out = {writer->compressed, BLOCK, 0};

		left = ZSTD_compressStream2(writer->zstd, &out, &in, mode);
		ret = ZSTD_isError(left) ? -ENOMEM
					 : io__write_all(writer->fd, out.dst, out.pos, NULL);
	} while (!ret && (mode == ZSTD_e_end ? left : in.pos < in.size));
	return ret ? error__system(writer->err, ret, "cannot write %s", writer->name) : 0;
}

static ssize_t take(struct archive *tar, void *context, const void *bytes, size_t size)
{
	struct tar_writer *writer = context;

	if (writer->abandoned ||
	    compress_out(writer, (ZSTD_inBuffer){bytes, size, 0}, ZSTD_e_continue))
		return -1;
	return (ssize_t)size;
}

static int failure(struct tar_writer *writer)
{
	error__set(writer->err, -EIO, "cannot write %s: %s", writer->name,
		   writer->library.error_string(writer->tar) ?: "libarchive failed");
	return writer->err->code;
}

static int start_writing(struct tar_writer *writer)
{
	const struct libarchive *library = &writer->library;

	writer->zstd = ZSTD_createCCtx();
	writer->tar = library->write_new();
	if (!writer->zstd || !writer->tar)
		return error__system(writer->err, -ENOMEM, "cannot write %s", writer->name);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
	/* GNU's format takes names of any length and bytes. */
	if (library->write_set_format_gnutar(writer->tar) ||
	    library->write_open(writer->tar, writer, NULL, take, NULL))
		return failure(writer);
	return 0;
}

struct tar_writer *tar_writer__new(int fd, const char *name, struct error *err)
{
	struct tar_writer *writer = calloc(1, sizeof(*writer));

	if (!writer) {
		error__system(err, -ENOMEM, "cannot write %s", name);
		return NULL;
	}
	writer->fd = fd;
	writer->name = name;
	writer->err = err;
	if (!libarchive__load(&writer->library, err) && !start_writing(writer))
		return writer;
	tar_writer__free(writer);
	return NULL;
}

static int write_header(struct tar_writer *writer, const struct tar_member *member)
{
	const struct libarchive *library = &writer->library;
	struct archive_entry *entry = library->entry_new();
	int ret;

	if (!entry)
		return error__system(writer->err, -ENOMEM, "cannot write %s", writer->name);
	library->entry_set_pathname(entry, member->name);
	library->entry_set_mode(entry, member->mode);
	library->entry_set_size(entry, (int64_t)member->size);
	library->entry_set_mtime(entry, MAX(member->mtime, 0), 0);
	if (member->link)
		library->entry_set_symlink(entry, member->link);
	ret = library->write_header(writer->tar, entry);
	library->entry_free(entry);
	return ret < ARCHIVE_WARN ? failure(writer) : 0;
}

int tar_writer__add(struct tar_writer *writer, const struct tar_member *member, const void *memory,
		    int fd, uint64_t offset)
{
	int ret = write_header(writer, member);

	for (uint64_t done = 0; !ret && done < member->size;) {
		const void *bytes = memory ? (const char *)memory + done : writer->plain;
		size_t most = MIN(member->size - done, BLOCK);
		ssize_t count = memory ? (ssize_t)most
				       : pread(fd, writer->plain, most, (off_t)(offset + done));

		if (count < 0)
			return error__system(writer->err, -errno, "cannot read the file for %s",
					     member->name);
		if (!count)
			return error__set(writer->err, -ERANGE,
					  "the file for %s shrank while it was read", member->name);
		if (writer->library.write_data(writer->tar, bytes, (size_t)count) != count)
			ret = failure(writer);
		done += (uint64_t)count;
	}
	return ret;
}

int tar_writer__finish(struct tar_writer *writer)
{
	if (writer->library.write_close(writer->tar))
		return failure(writer);
	return compress_out(writer, (ZSTD_inBuffer){0}, ZSTD_e_end);
}

void tar_writer__free(struct tar_writer *writer)
{
	if (!writer)
		return;
	/* Freeing would otherwise fill up an unfinished member and write the end marker. */
	writer->abandoned = true;
	if (writer->tar)
		writer->library.free(writer->tar);
	ZSTD_freeCCtx(writer->zstd);
	free(writer);
}
