#include "formats/perfdata/read/read_build_ids.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/strings.h"

struct named_build {
	struct build_id id;
	uint64_t inode; /* 0 until a mapping gives one */
	bool ambiguous;
	char name[];
};

static bool has_name(const void *build, const void *name)
{
	return !strcmp(((const struct named_build *)build)->name, name);
}

/* The kernel's map has the name of a symbol after its own. */
static const char *listed_name(const char *name)
{
	return !starts_with(name, PERFDATA_NAME_KERNEL) ? name : PERFDATA_NAME_KERNEL;
}

static struct named_build *find(const struct build_id_table *table, const char *name)
{
	if (!table->names.count)
		return NULL;
	name = listed_name(name);
	return table__match(&table->names, hash__string(0, name), has_name, name);
}

static struct build_id id_of(const struct perfdata_build_id *entry)
{
	static const uint8_t zeros[BUILD_ID_MAX];
	struct build_id id = {.size = BUILD_ID_MAX};

	/* Before perf 5.10, the ids that linkers make of 8 and 16 bytes were only padded. */
	if (entry->header.misc & PERFDATA_MISC_BUILD_ID_SIZE)
		id.size = MIN(entry->size, BUILD_ID_MAX);
	else if (!memcmp(entry->bytes + 8, zeros, BUILD_ID_MAX - 8))
		id.size = 8;
	else if (!memcmp(entry->bytes + 16, zeros, BUILD_ID_MAX - 16))
		id.size = 16;
	memcpy(id.bytes, entry->bytes, id.size);
	return id;
}

static int add_entry(struct build_id_table *table, const struct perfdata_build_id *entry,
		     const char *name)
{
	unsigned int mode = entry->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct build_id id = id_of(entry);
	struct named_build *build;
	size_t name_size;

	if (mode > PERF_RECORD_MISC_USER)
		return 0;
	/* perf names the kernel by its vmlinux if it found one. */
	if (mode == PERF_RECORD_MISC_KERNEL && *name != '[' && strstr(name, "vmlinu") &&
	    !strstr(name, ".ko"))
		name = PERFDATA_NAME_KERNEL;
	build = find(table, name);
	if (build) {
		build->ambiguous |= !build_id__equal(&build->id, &id);
		return 0;
	}
	name_size = strlen(name) + 1;
	build = calloc(1, sizeof(*build) + name_size);
	if (!build || table__add(&table->names, hash__string(0, name), build)) {
		free(build);
		return -ENOMEM;
	}
	build->id = id;
	memcpy(build->name, name, name_size);
	return 0;
}

int build_id_table__add(struct build_id_table *table, const char *entries, size_t size)
{
	struct perfdata_build_id entry;
	int ret = 0;

	for (size_t at = 0; at < size && !ret; at += entry.header.size) {
		if (size - at <= sizeof(entry))
			return -EBADMSG;
		memcpy(&entry, entries + at, sizeof(entry));
		if (entry.header.size <= sizeof(entry) || entry.header.size > size - at ||
		    !memchr(entries + at + sizeof(entry), '\0', entry.header.size - sizeof(entry)))
			return -EBADMSG;
		ret = add_entry(table, &entry, listed_name(entries + at + sizeof(entry)));
	}
	return ret;
}

void build_id_table__note_mapping(struct build_id_table *table, const struct image_info *info)
{
	struct named_build *build = find(table, info->name);

	if (!build)
		return;
	/* Where some mappings of a name carry their ids, one that does not is of another file. */
	if (image_info__perf_id(info).size || (build->inode && info->file.inode != build->inode))
		build->ambiguous = true;
	build->inode = info->file.inode;
}

const struct build_id *build_id_table__find(const struct build_id_table *table, const char *name)
{
	const struct named_build *build = find(table, name);

	return build && !build->ambiguous ? &build->id : NULL;
}

bool build_id_table__lists(const struct build_id_table *table, const char *name)
{
	return find(table, name);
}
