/* Gives any bytes to each parser of /proc's text. What one accepts must make sense. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "procfs/text.h"

/* Printed as the kernel would print it, a mapping must read back the same. */
static void check_mapping(const struct raw_mapping *raw, const char *end)
{
	const struct mapping *map = &raw->map;
	struct raw_mapping again;
	char line[128];
	int size = snprintf(line, sizeof(line),
			    "%" PRIx64 "-%" PRIx64 " %c%c%c%c %08" PRIx64 " %02x:%02x %" PRIu64 " ",
			    map->start, map->end, map->prot & PROT_READ ? 'r' : '-',
			    map->prot & PROT_WRITE ? 'w' : '-', map->prot & PROT_EXEC ? 'x' : '-',
			    map->flags == MAP_SHARED ? 's' : 'p', map->offset, raw->major,
			    raw->minor, raw->inode);

	if (map->start >= map->end || raw->name + raw->name_size != end ||
	    !procfs__parse_mapping(line, (size_t)size, &again) ||
	    memcmp(&again.map, map, sizeof(*map)) != 0 || again.major != raw->major ||
	    again.minor != raw->minor || again.inode != raw->inode)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	struct raw_mapping raw;
	struct raw_mount mount;
	struct task_stat stat;
	uint32_t pid;

	if (procfs__parse_stat(text, size, &stat) && stat.comm[COMM_SIZE - 1])
		abort();
	if (procfs__parse_mapping(text, size, &raw))
		check_mapping(&raw, text + size);
	if (procfs__parse_mount(text, size, &mount) && mount.hugetlbfs &&
	    !memmem(text, size, "hugetlbfs", strlen("hugetlbfs")))
		abort();
	procfs__parse_status(text, size, "\nNSpid:", &pid);
	return 0;
}
