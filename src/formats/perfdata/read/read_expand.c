#include "formats/perfdata/read/read_expand.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/trust.h"

#define BLOCK_SIZE (256UL * 1024)

struct expansion {
	struct source *source;
	struct error *err;
	struct extent spool;
	struct buffer pending;
};

void unpacker__start(struct unpacker *unpacker, struct source *source, const struct extent *file)
{
	*unpacker = (struct unpacker){.source = source};
	unpacker->walk = walk__start(file, &unpacker->window, file->begin, file->end);
}

void unpacker__release(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->zstd);
	buffer__release(&unpacker->window);
	buffer__release(&unpacker->unpacked);
}

/* These two return 0, -ENOMEM, or -EILSEQ for bytes that make no sense. */
static int open_compressed(struct unpacker *unpacker, const struct perf_event_header *record)
{
	const uint64_t *size = (const uint64_t *)(record + 1);
	size_t room = record->size - sizeof(*record);

	if (record->type == PERFDATA_RECORD_COMPRESSED)
		unpacker->packed = (ZSTD_inBuffer){size, room, 0};
	else if (room >= sizeof(*size) && *size <= room - sizeof(*size))
		unpacker->packed = (ZSTD_inBuffer){size + 1, *size, 0};
	else
		return -EILSEQ;
	unpacker->zstd = unpacker->zstd ?: ZSTD_createDCtx();
	return unpacker->zstd ? 0 : -ENOMEM;
}

static int unpack_block(struct unpacker *unpacker)
{
	struct buffer *unpacked = &unpacker->unpacked;
	ZSTD_outBuffer out = {.size = BLOCK_SIZE};

	unpacked->size -= unpacker->used;
	if (unpacker->used)
		memmove(unpacked->data, unpacked->data + unpacker->used, unpacked->size);
	unpacker->used = 0;
	out.dst = buffer__reserve(unpacked, out.size);
	if (!out.dst)
		return -ENOMEM;
	if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &out, &unpacker->packed)))
		return -EILSEQ;
	unpacked->size += out.pos;
	unpacker->has_more = out.pos == out.size;
	return 0;
}

const struct perf_event_header *unpacker__next(struct unpacker *unpacker)
{
	struct record_walk *walk = &unpacker->walk;
	const struct perf_event_header *record;
	struct perf_event_header header;
	int ret = 0;

	while (!ret) {
		size_t left = unpacker->unpacked.size - unpacker->used;

		if (left >= sizeof(header)) {
			char *bytes = unpacker->unpacked.data + unpacker->used;

			memcpy(&header, bytes, sizeof(header));
			if (!record__is_sound(header) || header.type >= PERFDATA_RECORD_HEADER_ATTR)
				break;
			if (header.size <= left) {
				unpacker->used += header.size;
				return record__align(bytes, header.size);
			}
		}
		if (unpacker->packed.pos < unpacker->packed.size || unpacker->has_more) {
			ret = unpack_block(unpacker);
		} else if (!(record = walk__next(walk))) {
			walk__note_fault(unpacker->source, walk->extent, walk->fault, walk->next);
			if (left)
				source__cut(unpacker->source,
					    "its compressed data end inside a record");
			return NULL;
		} else if (record__is_compressed(record)) {
			ret = open_compressed(unpacker, record);
		} else {
			return record;
		}
	}
	if (ret == -ENOMEM)
		walk->error = ret;
	else
		source__corrupt(unpacker->source,
				"the compressed record at byte %" PRIu64 " cannot be unpacked",
				walk->at);
	return NULL;
}

static int take(void *context, const void *bytes, size_t size)
{
	struct expansion *expansion = context;

	buffer__append(&expansion->pending, bytes, size);
	if (expansion->pending.size < BLOCK_SIZE && !expansion->pending.failed)
		return 0;
	return spool__write(expansion->source, &expansion->spool, &expansion->pending,
			    expansion->err);
}

static int expand_file(struct expansion *expansion, const struct extent *file)
{
	const struct perf_event_header *record;
	struct unpacker unpacker;
	int ret = 0;

	unpacker__start(&unpacker, expansion->source, file);
	while (!ret && (record = unpacker__next(&unpacker))) {
		ret = walk__copy(&unpacker.walk, record, take, expansion);
		if (!expansion->pending.size)
			source__progress(expansion->source, unpacker.walk.at, file->end);
	}
	unpacker__release(&unpacker);
	return ret ?: unpacker.walk.error;
}

static int expand_directory(struct expansion *expansion, int dir_fd)
{
	int ret = 0;

	for (unsigned int i = 0; !ret; i++) {
		struct extent part = {.open_ended = true};
		struct stat status;
		char name[32];

		snprintf(name, sizeof(name), "data.%u", i);
		part.fd = trust__open(dir_fd, name, O_RDONLY | O_NONBLOCK);
		if (part.fd == -ENOENT)
			break;
		if (part.fd < 0 || fstat(part.fd, &status)) {
			ret = error__system(expansion->err, part.fd < 0 ? part.fd : -errno,
					    "cannot open %s/%s", expansion->source->name, name);
		} else {
			part.end = (uint64_t)status.st_size;
			ret = expand_file(expansion, &part);
		}
		io__close(&part.fd);
	}
	return ret;
}

int source__expand(struct source *source, int dir_fd, struct error *err)
{
	struct expansion expansion = {.source = source, .err = err};
	int ret;

	expansion.spool.fd = spool__create(source, err);
	if (expansion.spool.fd < 0)
		return expansion.spool.fd;
	ret = expand_file(&expansion, &source->records);
	if (!ret && dir_fd >= 0)
		ret = expand_directory(&expansion, dir_fd);
	if (!ret)
		ret = spool__write(source, &expansion.spool, &expansion.pending, err);
	source->records = expansion.spool;
	buffer__release(&expansion.pending);
	return ret;
}
