/* `synthtrace maps`: a process's address space at one moment. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/moment.h"

#define NAME_COLUMN 73 /* as in /proc */

static const char help[] =
	"Usage: synthtrace maps [-i FILE] -p PID [--at SECS]\n"
	"Prints a process's address space at one moment, laid out like /proc/PID/maps.\n"
	"\n"
	"  synthtrace maps -p 4242                    its last state, from perf.data\n"
	"  synthtrace maps -p 4242 --at 8123.456789   as it was then\n"
	"\n"
	"  -i, --input FILE  the recording: perf.data by default, - for stdin\n"
	"  -p, --pid PID     the process, or one of its threads\n"
	"      --at SECS     a time as `perf script` or `synthtrace tree` prints it\n"
	"  -h, --help        this text\n"
	"\n"
	"A recording made without -d has only the executable mappings.\n";

static void format_mapping(struct buffer *line, const struct mapping *mapping)
{
	const struct image_info *info = &mapping->image->info;

	buffer__printf(
		line, "%08" PRIx64 "-%08" PRIx64 " %c%c%c%c %08" PRIx64 " %02x:%02x %" PRIu64 " ",
		mapping->start, mapping->end, mapping->prot & PROT_READ ? 'r' : '-',
		mapping->prot & PROT_WRITE ? 'w' : '-', mapping->prot & PROT_EXEC ? 'x' : '-',
		mapping->flags & MAP_SHARED ? 's' : 'p', mapping->offset, info->file.major,
		info->file.minor, info->file.inode);
	if (info->kind != IMAGE_ANON) {
		buffer__printf(line, "%*s",
			       line->size < NAME_COLUMN ? (int)(NAME_COLUMN - line->size) : 0, "");
		escape__text(line, info->name);
	}
	buffer__puts(line, "\n");
}

static int print_maps(struct moment *moment, const struct reader *reader)
{
	const struct mapping *mapping;
	const struct maps *maps;
	struct buffer line = {0};
	int ret = moment__find(moment, reader);

	if (ret)
		return ret;
	moment__caution(moment, reader);
	maps = process__maps(moment->process, moment->time);
	if (!maps)
		message__print("the recording has no mapping of process %u %s", moment->pid,
			       moment->has_time ? "at that time" : "at its end");
	maps__for_each(maps, mapping) {
		format_mapping(&line, mapping);
		ret = input__print(&line);
		if (ret)
			break;
	}
	buffer__release(&line);
	return ret ? input__print_failure(ret) : EXIT_SUCCESS;
}

int command__maps(int argc, char **argv)
{
	static const struct option options[] = {
		{"input", required_argument, NULL, 'i'},
		{"pid", required_argument, NULL, 'p'},
		{"at", required_argument, NULL, MOMENT_OPTION_AT},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	struct input input = {.path = INPUT_DEFAULT};
	struct moment moment = {0};
	int option, status = EXIT_SUCCESS;

	while (!status && (option = getopt_long(argc, argv, ":i:p:h", options, NULL)) != -1) {
		if (option == 'h')
			return input__help(help);
		status = moment__take_option(&moment, &input, option, argv);
	}
	if (status)
		return status;
	if (optind < argc)
		return input__stray_argument(argv[optind]);
	if (!moment.has_pid)
		return message__usage("maps needs a process: -p PID");
	status = input__open(&input);
	return input__close(&input, status ? status : print_maps(&moment, input.reader));
}
