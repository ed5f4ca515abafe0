/* What a recording says of itself, in a file's header or in a pipe's first records. */
#pragma once

#include "formats/perfdata/read/read_attrs.h"
#include "formats/perfdata/read/read_build_ids.h"
#include "formats/perfdata/read/read_index.h"

/* Zero is empty. */
struct header {
	bool pipe;
	struct attr_set attrs;
	struct build_id_table build_ids;
	struct perfdata_section features[PERFDATA_FEATURE_BITS]; /* absent at offset 0 */
	const void *kept_features[PERFDATA_FEATURE_BITS]; /* until header__finish() ends */
	struct buffer copied_features; /* where a file's are kept */
	char *arch, *os_release, *hostname, *version; /* NULL if absent */
	struct perfdata_clock_data clock; /* ->version is 0 if there is none */
};

/*
 * Each returns 0 or a negative errno: -EBADMSG if a fault, noted in @source, leaves nothing to
 * read. Lesser faults are only noted.
 */

/* Reads what precedes the records, and sets @source's ->records. */
int header__begin(struct header *header, struct source *source);

/* Adds what the kept @records and the features say. After it there is at least one attr. */
int header__finish(struct header *header, struct source *source, const struct buffer *records);

/* Replaces @into's contents by the feature's, which are empty if it is absent. */
int header__read_feature(const struct header *header, const struct source *source,
			 unsigned int feature, struct buffer *into);

void header__release(struct header *header);
