#include "support/staged.h"

#include <string.h>

#include "base/macros.h"

int staged__start(struct staged *staged, struct sink *sink, bool data_maps)
{
	*staged = (struct staged){
		.order.decoder = {.page_size = STAGED_PAGE, .ns_per_tick = 1},
		.identify.tracker = &staged->tracker,
		.sink = sink,
		.tracker = {.err = &staged->err, .data_maps = data_maps},
	};
	staged->identify.collector = collector__new(&(struct collector_config){0}, &staged->err);
	staged->tracker.sink =
		sampled_binaries__init(&staged->sampled, staged->identify.collector, sink);
	return sink && staged->identify.collector ? tracker__init(&staged->tracker) : -ENOMEM;
}

void staged__release(struct staged *staged)
{
	for (int i = 0; i < STREAMS; i++)
		buffer__release(&staged->batch.streams[i]);
	order__release(&staged->order);
	tracker__release(&staged->tracker);
	collector__free(staged->identify.collector);
	identify__release(&staged->identify);
	sink__free(staged->sink);
}

int staged__seed(struct staged *staged, const struct scan *scan)
{
	return identify__scanned(&staged->identify, scan->processes.items, scan->processes.count)
		       ?: tracker__seed(&staged->tracker, scan);
}

static int track(void *identify, const struct change *change)
{
	return identify__change(identify, change);
}

int staged__deliver(struct staged *staged, uint64_t horizon)
{
	int ret;

	staged->batch.horizon = horizon;
	ret = order__feed(&staged->order, &staged->batch, track, &staged->identify);
	for (int i = 0; i < STREAMS; i++)
		staged->batch.streams[i].size = 0;
	return ret ?: rescan__catch_up(&staged->tracker, horizon);
}

void staged__task(struct batch *batch, struct task_message message)
{
	stream__append_message(&batch->streams[STREAM_CHANGES], &message, sizeof(message));
}

static void append_built(struct buffer *stream, struct buffer *message)
{
	stream__append_message(stream, message->data, (uint32_t)message->size);
	stream->failed |= message->failed;
	buffer__release(message);
}

void staged__range(struct batch *batch, uint32_t pid, uint64_t time, uint64_t first_page,
		   const char *files)
{
	struct range_message range = {
		.head = {.type = MESSAGE_RANGE, .pid = pid, .tid = pid, .time = time},
		.start = first_page * STAGED_PAGE,
		.end = (first_page + strlen(files)) * STAGED_PAGE,
	};
	struct buffer message = {0};

	buffer__append(&message, &range, sizeof(range));
	for (size_t at = 0, length; files[at]; at += length) {
		const char name[8] = {'/', files[at]};
		struct map_entry entry = {
			.start = range.start + at * STAGED_PAGE,
			.page_offset = first_page + at,
			.name_size = 2,
			.kind = ENTRY_FILE,
			.prot = PROT_READ,
		};

		length = strspn(files + at, name + 1);
		entry.end = entry.start + length * STAGED_PAGE;
		entry.prot |= files[at] == 'X' ? PROT_EXEC : 0;
		if (files[at] == ' ')
			continue;
		buffer__append(&message, &entry, sizeof(entry));
		buffer__append(&message, &(struct file_entry){.inode = (uint64_t)files[at]},
			       sizeof(struct file_entry));
		buffer__append(&message, name, sizeof(name));
	}
	append_built(&batch->streams[STREAM_CHANGES], &message);
}

void staged__sample(struct batch *batch, uint32_t pid, uint64_t time, const uint64_t *frames,
		    uint16_t depth)
{
	struct sample_message sample = {
		.head = {.type = MESSAGE_SAMPLE, .pid = pid, .tid = pid, .time = time},
		.ip = frames[0],
		.user_depth = depth,
	};
	struct buffer message = {0};

	buffer__append(&message, &sample, sizeof(sample));
	buffer__append(&message, frames, depth * sizeof(*frames));
	append_built(&batch->streams[STREAM_SAMPLES], &message);
}

void staged__loss(struct batch *batch, uint32_t pid, uint64_t since, uint64_t until)
{
	struct loss_message loss = {{.type = MESSAGE_LOST, .time = since}, until, 1};

	stream__append_message(&batch->streams[STREAM_LOSSES], &loss, sizeof(loss));
	loss.head = (struct message){MESSAGE_RESCAN, pid ? 0 : RESCAN_ALL, 0, pid, pid, since};
	stream__append_message(&batch->streams[STREAM_LOSSES], &loss, sizeof(loss));
}

int staged__scanned(struct scan *scan, uint32_t pid, struct process_identity identity,
		    const char *files)
{
	struct scanned_process process = {
		.pid = pid,
		.comm = "found",
		.start_ticks = identity.start_ticks,
		.start_code = identity.start_code,
		.start_stack = identity.start_stack,
	};
	int ret = 0;

	for (size_t page = 0; files[page] && !ret; page++) {
		const char name[] = {'/', files[page], '\0'};
		struct mapping mapping = {
			.start = page * STAGED_PAGE,
			.end = (page + 1) * STAGED_PAGE,
			.offset = page * STAGED_PAGE,
			.prot = files[page] == 'X' ? PROT_READ | PROT_EXEC : PROT_READ,
			.flags = MAP_PRIVATE,
		};

		if (files[page] == ' ')
			continue;
		mapping.image = image__new(
			&(struct image_info){.name = name, .file.inode = (uint64_t)files[page]});
		ret = mapping.image ? scanned_process__add_map(&process, &mapping) : -ENOMEM;
		image__put(mapping.image);
	}
	ret = ret ?: array__push(&scan->processes, process);
	if (ret)
		scanned_process__release(&process);
	return ret;
}

void staged__pages(const struct staged *staged, uint32_t pid, char *files, size_t count)
{
	for (size_t page = 0; page < count; page++) {
		const struct mapping *mapping =
			model__lookup(staged->tracker.model, pid, MODEL_NOW, page * STAGED_PAGE);

		if (!mapping)
			files[page] = ' ';
		else
			files[page] = mapping->image->info.kind == IMAGE_UNCERTAIN
					      ? '?'
					      : mapping->image->name[1];
	}
	files[count] = '\0';
}

void staged__everything(struct batch *batch)
{
	const uint32_t parent = STAGED_PID, child = parent + 1, thread = parent + 2;
	const uint64_t frames[] = {1, STAGED_PAGE + 1, 77 * STAGED_PAGE};
	const struct task_message tasks[] = {
		{{MESSAGE_FORK, FORK_SHARES_SPACE, 0, parent, thread, 10},
		 parent,
		 parent,
		 1,
		 1,
		 1,
		 "found"},
		{{MESSAGE_RENAME, 0, 0, parent, thread, 11}, 1, 1, 1, 1, 1, "worker"},
		{{MESSAGE_FORK, FORK_SHARES_SPACE, 0, child, child, 20},
		 parent,
		 thread,
		 20,
		 1,
		 1,
		 "worker"},
		{{MESSAGE_EXEC, 0, 0, child, child, 30}, parent, parent, 20, 2, 2, "program"},
		{{MESSAGE_EXIT, 0, 0, parent, parent, 60}, 1, 1, 1, 1, 1, "found"},
		{{MESSAGE_EXIT, EXIT_LAST, 0, child, child, 70},
		 parent,
		 parent,
		 20,
		 2,
		 2,
		 "program"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		staged__task(batch, tasks[i]);
	staged__range(batch, parent, 25, 1, "XX aab");
	staged__range(batch, child, 30, 0, "XXc dd");
	staged__range(batch, child, 35, 1, "a ");
	staged__sample(batch, parent, 26, frames, ARRAY_SIZE(frames));
	staged__sample(batch, child, 40, frames, ARRAY_SIZE(frames));
	staged__loss(batch, parent, 50, 55);
	staged__range(batch, parent, 85, 2, "e");
}
