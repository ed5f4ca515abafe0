/*
 * The file's table of build-ids. It goes by name alone, so an id is used only where the recording
 * gives no sign that the name stood for more than one file. Zero is empty.
 */
#pragma once

#include "event/image.h"
#include "formats/perfdata/format.h"

struct build_id_table {
	struct table names; /* owns its values */
};

/* Takes one or more entries, unaligned. 0, -ENOMEM, or -EBADMSG at one that is malformed. */
int build_id_table__add(struct build_id_table *table, const char *entries, size_t size);

/* Pass every mapping's image once all entries are in, and before the first question. */
void build_id_table__note_mapping(struct build_id_table *table, const struct image_info *info);

/* NULL if the table has no id for @name that can be trusted. */
const struct build_id *build_id_table__find(const struct build_id_table *table, const char *name);

/* Whether the table has any entry for @name. */
bool build_id_table__lists(const struct build_id_table *table, const char *name);
