#include "symbols/go_source.h"

#include <stdlib.h>

#include "elf/go_module.h"

static int load(const struct binary *binary, const struct build_files *files, void **data,
		size_t *bytes)
{
	struct go_table *table = *data = calloc(1, sizeof(*table));
	int ret = table ? go_module__read(table, &files->main, true) : -ENOMEM;

	if (!ret)
		*bytes = sizeof(*table) + table->bytes.room + table->function_data.room;
	return ret;
}

static void free_table(void *data)
{
	go_table__release(data);
	free(data);
}

const struct part_loader go_loader = {PART_GO, NULL, load, free_table, .reads_only_main = true};

int go_source__find(const void *part, uint64_t address, source_frames *frames)
{
	struct go_frame found[GO_FRAMES_MAX];
	size_t count = go_table__frames(part, address, found);

	if (array__reserve(frames, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		frames->items[frames->count++] =
			(struct source_frame){.name = found[i].function,
					      .raw_name = found[i].function,
					      .line = found[i].line,
					      .file = *found[i].file ? found[i].file : NULL};
	return 0;
}
