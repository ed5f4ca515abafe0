/* Compresses a stream, piece by piece, at zlib's fastest level. */
#pragma once

#include "base/buffer.h"

struct gzip;

/* NULL without memory. */
struct gzip *gzip__new(void);
void gzip__free(struct gzip *gzip);

/* Empties @plain, and appends to @packed. A failed allocation of either shows in @packed. */
void gzip__compress(struct gzip *gzip, struct buffer *plain, struct buffer *packed, bool last);

/* From here on it looks only for runs of one byte, which suits bytes that have no longer repeats.
 */
void gzip__expect_noise(struct gzip *gzip, struct buffer *packed);
