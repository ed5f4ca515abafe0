#include "session/identify.h"

#include <errno.h>
#include <stdlib.h>

/* With @counted, each of @maps holds a reference to its image. */
static int identify_maps(struct identify *stage, uint32_t pid, struct mapping *maps, size_t count,
			 bool counted)
{
	const struct model *model = stage->tracker->model;
	struct mapping *recorded;
	size_t picked = 0;
	int ret;

	if (array__reserve(&stage->recorded, count))
		return -ENOMEM;
	recorded = stage->recorded.items;
	for (size_t i = 0; i < count; i++)
		if (tracker__records(stage->tracker, &maps[i]))
			recorded[picked++] = maps[i];
	ret = collector__identify(stage->collector, pid, model__maps(model, pid, MODEL_NOW),
				  recorded, picked);
	for (size_t i = 0; i < count && !ret; i++) {
		if (!tracker__records(stage->tracker, &maps[i]))
			continue;
		if (counted) {
			image__get(recorded->image);
			image__put(maps[i].image);
		}
		maps[i] = *recorded++;
	}
	return ret;
}

int identify__change(struct identify *stage, const struct change *change)
{
	const struct range_change *range = &change->range;
	struct change identified;
	struct mapping *maps;
	size_t count = 0;

	if (change->type != CHANGE_RANGE)
		return tracker__change(stage->tracker, change);
	if (array__reserve(&stage->range, range->count))
		return -ENOMEM;
	maps = stage->range.items;
	for (size_t i = 0; i < range->count && !range->unread; i++)
		if (range->maps[i].start < range->end && range->maps[i].end > range->start)
			maps[count++] = mapping__clip(range->maps[i], range->start, range->end);
	identified = *change;
	identified.range.maps = maps;
	identified.range.count = count;
	return identify_maps(stage, change->pid, maps, count, false)
		       ?: tracker__change(stage->tracker, &identified);
}

int identify__scanned(struct identify *stage, const struct scanned_process *processes, size_t count)
{
	int ret = 0;

	/* Start on every file first, so that they are read side by side. */
	for (size_t i = 0; i < count; i++) {
		const struct scanned_process *found = &processes[i];

		for (size_t m = 0; !found->delivered && m < found->maps.count && !ret; m++)
			ret = collector__prefetch(stage->collector, found->pid,
						  &found->maps.items[m]);
	}
	for (size_t i = 0; i < count && !ret; i++)
		if (!processes[i].delivered)
			ret = identify_maps(stage, processes[i].pid, processes[i].maps.items,
					    processes[i].maps.count, true);
	return ret;
}

void identify__release(struct identify *stage)
{
	free(stage->recorded.items);
	free(stage->range.items);
}
