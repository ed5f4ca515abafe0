/* `synthtrace maps`: a process's address space at one moment. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/escape.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/process_query.h"
#include "cli/reading.h"
#include "formats/lines/line.h"

#define NAME_COLUMN 73 /* as in /proc */

static void format_mapping(struct buffer *line, const struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;
	size_t column = line->size + NAME_COLUMN;
	char permissions[5];

	buffer__printf(line, "%08" PRIx64 "-%08" PRIx64 " %s %08" PRIx64 " %02x:%02x %" PRIu64 " ",
		       mapping->start, mapping->end, line__permissions(mapping, permissions),
		       mapping->offset, info->file.major, info->file.minor, info->file.inode);
	if (info->kind != IMAGE_ANON) {
		buffer__printf(line, "%*s", line->size < column ? (int)(column - line->size) : 0,
			       "");
		escape__text(line, info->name);
	}
	buffer__puts(line, "\n");
}

static int print_maps(struct input *input, struct printer *out, void *context)
{
	struct process_query *query = context;
	const struct mapping *mapping;
	const struct maps *maps;

	if (process_query__find(query, input->reader))
		return EXIT_FAILURE;
	process_query__caution(query, input->reader);
	maps = process__maps(query->process, query->time);
	if (!maps)
		message__print("the recording has no mapping of process %u %s", query->pid,
			       query->has_time ? "at that time" : "at its end");
	maps__for_each(maps, mapping) {
		format_mapping(&out->text, mapping);
		printer__drain(out);
	}
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	struct query_command command = {.input.path = INPUT_DEFAULT};
	int status = options__parse(&maps_subcommand, &command, argc, argv);

	if (status)
		return status;
	if (!command.process.has_pid)
		return message__usage("maps needs a process: -p PID");
	return reading__run(&command.input, print_maps, &command.process);
}

const struct subcommand maps_subcommand = {
	.name = "maps",
	.job = "print a process's address space at one moment, like /proc/PID/maps",
	.usage = "[-i FILE] -p PID [--at SECS]",
	.examples = "  synthtrace maps -p 4242                    its last state, from perf.data\n"
		    "  synthtrace maps -p 4242 --at 8123.456789   as it was then\n",
	.notes = "A recording made without -d has only the executable mappings.\n",
	.run = run,
	.uses = {{&input_options, 0},
		 {&process_query_options, offsetof(struct query_command, process)}},
};
