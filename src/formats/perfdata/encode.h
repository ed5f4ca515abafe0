/* Turns events into perf.data records. */
#pragma once

#include "base/buffer.h"
#include "event/sink.h"
#include "formats/perfdata/script_addresses.h"

/* What lasts from one event of a recording to the next. Zero is its start. */
struct perfdata_encoder {
	struct script_addresses scripts;
	bool scripts_mapped;
	struct buffer text;
};

/* Appends the event's records, if it has any. @out holds whole records, so its end is aligned. */
void perfdata__encode(struct perfdata_encoder *state, struct buffer *out,
		      const struct recording_info *info, const struct event *event);
void perfdata_encoder__release(struct perfdata_encoder *state);

/* Whether this is the kernel itself, which perf knows by one name in maps and one in the table. */
bool perfdata__is_kernel(const struct image *image);
