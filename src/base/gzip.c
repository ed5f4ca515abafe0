#include "base/gzip.h"

#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/macros.h"

#define PIECE_SIZE (64U << 10)
#define GZIP_WINDOW_BITS (15 + 16)

struct gzip {
	z_stream stream;
};

struct gzip *gzip__new(void)
{
	struct gzip *gzip = calloc(1, sizeof(*gzip));

	if (gzip && deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
				 MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
		return gzip;
	free(gzip);
	return NULL;
}

void gzip__free(struct gzip *gzip)
{
	if (gzip)
		deflateEnd(&gzip->stream);
	free(gzip);
}

void gzip__compress(struct gzip *gzip, struct buffer *plain, struct buffer *packed, bool last)
{
	z_stream *stream = &gzip->stream;
	size_t left = plain->size;

	packed->failed |= plain->failed;
	plain->size = 0;
	stream->next_in = (Bytef *)plain->data;
	while (!packed->failed && (stream->next_out = buffer__reserve(packed, PIECE_SIZE))) {
		const uInt piece = (uInt)MIN(left, UINT_MAX);

		stream->avail_in = piece;
		stream->avail_out = PIECE_SIZE;
		deflate(stream, last && piece == left ? Z_FINISH : Z_NO_FLUSH);
		packed->size += PIECE_SIZE - stream->avail_out;
		left -= piece - stream->avail_in;
		if (!left && stream->avail_out)
			break;
	}
}

/* The change ends a block, and does nothing until there has been room for all of that. */
void gzip__expect_noise(struct gzip *gzip, struct buffer *packed)
{
	z_stream *stream = &gzip->stream;
	int ret = Z_BUF_ERROR;

	while (ret == Z_BUF_ERROR && (stream->next_out = buffer__reserve(packed, PIECE_SIZE))) {
		stream->avail_out = PIECE_SIZE;
		ret = deflateParams(stream, Z_BEST_SPEED, Z_RLE);
		packed->size += PIECE_SIZE - stream->avail_out;
	}
}
