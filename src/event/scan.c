#include "event/scan.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

int scanned_process__add_map(struct scanned_process *process, const struct mapping *mapping)
{
	if (array__reserve(&process->maps, 1))
		return -ENOMEM;
	image__get(mapping->image);
	/* A space that changes while it is read repeats addresses. The later word is the newer. */
	while (process->maps.count) {
		struct mapping *last = &process->maps.items[process->maps.count - 1];

		if (last->start < mapping->start) {
			*last = mapping__clip(*last, last->start, mapping->start);
			break;
		}
		image__put(last->image);
		process->maps.count--;
	}
	process->maps.items[process->maps.count++] = *mapping;
	return 0;
}

static int is_pid(const void *pid, const void *process)
{
	return COMPARE(*(const uint32_t *)pid, ((const struct scanned_process *)process)->pid);
}

struct scanned_process *scan__find(const struct scan *scan, uint32_t pid)
{
	if (!scan->processes.count)
		return NULL;
	return bsearch(&pid, scan->processes.items, scan->processes.count,
		       sizeof(*scan->processes.items), is_pid);
}

void scanned_process__release(struct scanned_process *process)
{
	for (size_t i = 0; i < process->maps.count; i++)
		image__put(process->maps.items[i].image);
	free(process->maps.items);
	free(process->threads.items);
	*process = (struct scanned_process){0};
}

void scan__release(struct scan *scan)
{
	for (size_t i = 0; i < scan->processes.count; i++)
		scanned_process__release(&scan->processes.items[i]);
	free(scan->processes.items);
	*scan = (struct scan){0};
}
