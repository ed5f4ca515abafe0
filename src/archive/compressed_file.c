#include "archive/compressed_file.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "archive/tar.h"
#include "base/io.h"
#include "base/libarchive.h"
#include "base/macros.h"
#include "base/temp_file.h"

#define BLOCK (128UL << 10)
#define MAGIC_MAX 16

struct expander {
	const struct compressed_file *file;
	struct libarchive library;
	struct archive *stream;
	bool start_is_used;
	int read_error;
	struct buffer compressed, plain;
};

static bool begins_with(const struct buffer *bytes, const void *magic, size_t size)
{
	return bytes->size >= size && !memcmp(bytes->data, magic, size);
}

bool compressed_file__recognize(const struct buffer *start)
{
	static const char *const magics[] = {"\x1f\x8b\x08", TAR_ZSTD_MAGIC, "\xfd\x37zXZ", "BZh",
					     "\x04\x22\x4d\x18"};

	for (size_t i = 0; i < ARRAY_SIZE(magics); i++)
		if (begins_with(start, magics[i], strlen(magics[i])))
			return true;
	return false;
}

int compressed_file__is_other_zstd(const struct compressed_file *file)
{
	char first[MAGIC_MAX];
	ZSTD_outBuffer out = {first, MIN(file->magic_size, sizeof(first)), 0};
	ZSTD_inBuffer in = {0};
	ZSTD_DCtx *zstd;
	ssize_t count = 1;

	if (!begins_with(file->start, TAR_ZSTD_MAGIC, strlen(TAR_ZSTD_MAGIC)))
		return 0;
	zstd = ZSTD_createDCtx();
	if (!zstd)
		return -ENOMEM;
	/* Nothing comes out before the first block is whole. */
	while (count > 0 && file->start->size < 4 * BLOCK) {
		in = (ZSTD_inBuffer){file->start->data, file->start->size, in.pos};
		if (ZSTD_isError(ZSTD_decompressStream(zstd, &out, &in)) || out.pos == out.size)
			break;
		count = io__receive(file->fd, file->start, BLOCK);
	}
	ZSTD_freeDCtx(zstd);
	return count < 0 ? (int)count
			 : out.pos < out.size || memcmp(first, file->magic, out.size) != 0;
}

static ssize_t supply(struct archive *stream, void *context, const void **bytes)
{
	struct expander *expander = context;
	ssize_t count;

	if (!expander->start_is_used) {
		expander->start_is_used = true;
		*bytes = expander->file->start->data;
		return (ssize_t)expander->file->start->size;
	}
	expander->compressed.size = 0;
	count = io__receive(expander->file->fd, &expander->compressed, BLOCK);
	*bytes = expander->compressed.data;
	expander->read_error = count < 0 ? (int)count : 0;
	return count < 0 ? -1 : count;
}

static bool open_stream(struct expander *expander)
{
	const struct libarchive *library = &expander->library;
	struct archive *stream = expander->stream;
	struct archive_entry *entry;

	library->read_support_filter_gzip(stream);
	library->read_support_filter_zstd(stream);
	library->read_support_filter_xz(stream);
	library->read_support_filter_bzip2(stream);
	library->read_support_filter_lz4(stream);
	return !library->read_support_format_raw(stream) &&
	       !library->read_open(stream, expander, NULL, supply, NULL) &&
	       !library->read_next_header(stream, &entry);
}

/* Returns -EBADMSG at damage. */
static int copy_contents(struct expander *expander, int to)
{
	const struct compressed_file *file = expander->file;
	struct buffer *plain = &expander->plain;
	bool is_wanted = true;
	int ret = open_stream(expander) ? 0 : -EBADMSG;

	for (bool first = true; !ret && is_wanted; first = false) {
		void *room = buffer__reserve(plain, BLOCK);
		ssize_t count =
			room ? expander->library.read_data(expander->stream, room, BLOCK) : 0;

		if (count <= 0)
			return count ? -EBADMSG : buffer__status(plain);
		plain->size = (size_t)count;
		is_wanted = !first || begins_with(plain, file->magic, file->magic_size);
		ret = io__write_out(to, plain);
	}
	return ret;
}

static int expand_into(struct expander *expander, int copy, struct error *damage, struct error *err)
{
	const char *name = expander->file->name;
	int ret = copy < 0 ? copy : copy_contents(expander, copy);
	struct stat original;

	if (expander->read_error)
		return error__system(err, expander->read_error, "cannot read %s", name);
	if (ret == -EBADMSG)
		error__set(damage, ret, "%s is corrupt: %s", name,
			   expander->library.error_string(expander->stream)
				   ?: "it cannot be decompressed");
	else if (ret)
		return error__system(err, ret,
				     "cannot keep a temporary copy of %s in %s (set TMPDIR)", name,
				     temp_file__directory());
	if (!fstat(expander->file->fd, &original) && S_ISREG(original.st_mode))
		futimens(copy, (struct timespec[]){original.st_atim, original.st_mtim});
	lseek(copy, 0, SEEK_SET);
	return 0;
}

int compressed_file__expand(const struct compressed_file *file, struct error *damage,
			    struct error *err)
{
	struct expander expander = {.file = file};
	int copy, ret;

	if (libarchive__load(&expander.library, NULL))
		return error__set(
			err, -ENOSYS,
			"%s is compressed, and libarchive cannot be loaded; decompress it first",
			file->name);
	expander.stream = expander.library.read_new();
	if (!expander.stream)
		return -ENOMEM;
	copy = temp_file__create();
	ret = expand_into(&expander, copy, damage, err);
	if (ret)
		io__close(&copy);
	expander.library.free(expander.stream);
	buffer__release(&expander.compressed);
	buffer__release(&expander.plain);
	return ret ?: copy;
}
