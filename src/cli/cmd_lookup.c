/* `synthtrace lookup`: which code was at an address of a process at one moment. */
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/process_query.h"
#include "cli/reading.h"
#include "symbols/binary_source.h"
#include "symbols/unnamed_function.h"

struct lookup_options {
	struct query_command query;
	bool lines;
	char *const *addresses;
};

static const struct option_spec lookup_specs[] = {
	{0, "lines", NULL, "also the file and line, and inlined functions", option__set,
	 OPTION_FIELD(struct lookup_options, lines)},
};
static const struct option_group lookup_output_options = OPTION_GROUP("Output", lookup_specs);

static bool parse_address(const char *text, uint64_t *address)
{
	char *end;

	text += strspn(text, " \t");
	if (!isxdigit((unsigned char)*text))
		return false;
	errno = 0;
	*address = strtoull(text, &end, 16);
	return !errno && !end[strspn(end, " \t\r\n")];
}

static int find_location(struct input *input, const struct process_query *query, uint64_t address,
			 struct location *location)
{
	const struct maps *maps = process__maps(query->process, query->time);
	const struct mapping *mapping = maps__find(maps, address);
	const struct model *model = reader__model(input->reader);
	const struct mapping *kernel = model__lookup(model, KERNEL_PID, query->time, address);
	uint32_t pid = process__pid(query->process);

	/* perf starts the kernel's map at 0 if it is old or may not see the addresses. */
	if (!mapping && (address >> 63 || (kernel && kernel->start))) {
		pid = KERNEL_PID;
		mapping = kernel;
	} else if (!mapping && maps__uncertain(maps)) {
		/* One of the lost events may have mapped it. */
		*location = (struct location){.unknown = UNKNOWN_UNCERTAIN,
					      .file = IMAGE_NAME_UNCERTAIN};
		return 0;
	}
	return symbolizer__resolve(input->symbolizer, pid, query->time, mapping, address, location)
		       ?: jit_symbols__resolve(&input->jits,
					       process__generation_of(query->process, query->time),
					       query->time, mapping, address, location);
}

static int format_unnamed_function(struct buffer *line, const struct location *location)
{
	struct buffer label = {0};
	int ret;

	unnamed_function__label(&label, location->file, location->start);
	buffer__puts(line, "\t");
	escape__text(line, buffer__string(&label));
	buffer__printf(line, "+0x%" PRIx64, location->offset);
	ret = buffer__status(&label);
	buffer__release(&label);
	return ret;
}

static int format_location(struct buffer *line, uint64_t address, const struct location *location)
{
	const char *name = location->symbol ? symbol__name(location->symbol) : "unknown";

	if (!name)
		return -ENOMEM;
	buffer__printf(line, "0x%" PRIx64 "\t", address);
	if (location->unknown == UNKNOWN_UNMAPPED) {
		buffer__puts(line, "unmapped\n");
		return 0;
	}
	escape__text(line, name);
	if (location->symbol)
		buffer__printf(line, "+0x%" PRIx64, location->offset);
	buffer__puts(line, "\t");
	escape__text(line, location->file ? location->file : "");
	if (!location->symbol)
		buffer__printf(line, "\t%s: %s", unknown_reason__key(location->unknown),
			       unknown_reason__text(location->unknown));
	if (!location->symbol && location->start && format_unnamed_function(line, location))
		return -ENOMEM;
	buffer__puts(line, "\n");
	return 0;
}

static int format_source(struct input *input, const struct process_query *query, uint64_t address,
			 const struct location *location, struct buffer *out)
{
	const struct maps *maps = process__maps(query->process, query->time);
	source_frames frames = {0};
	int ret = binary_source__find(symbolizer__store(input->symbolizer),
				      process__pid(query->process), query->time,
				      maps__find(maps, address), address, &frames);

	for (size_t i = 0; !ret && i < frames.count; i++) {
		const struct source_frame *frame = &frames.items[i];
		bool inlined = i + 1 < frames.count;

		buffer__puts(out, "\t");
		escape__text(out, inlined	     ? frame->name
				  : location->symbol ? symbol__name(location->symbol)
						     : "unknown");
		buffer__puts(out, "\t");
		escape__text(out, frame->file ?: "??");
		buffer__printf(out, ":%" PRIu32 "%s\n", frame->line, inlined ? "\tinlined" : "");
	}
	free(frames.items);
	return ret;
}

static int print_locations(struct input *input, struct printer *out, void *context)
{
	struct lookup_options *options = context;
	struct process_query *query = &options->query.process;
	char *const *words = options->addresses;
	struct location location;
	int ret = 0;

	if (process_query__find(query, input->reader))
		return EXIT_FAILURE;
	process_query__caution(query, input->reader);
	for (uint64_t address; !ret && *words && parse_address(*words, &address); words++) {
		ret = find_location(input, query, address, &location)
			      ?: format_location(&out->text, address, &location);
		if (!ret && options->lines)
			ret = format_source(input, query, address, &location, &out->text);
	}
	return ret ? message__failure(&(struct error){0}, ret) : EXIT_SUCCESS;
}

static int check_addresses(char *const *words)
{
	uint64_t address;

	if (!*words)
		return message__usage("lookup needs one or more addresses");
	for (; *words; words++)
		if (!parse_address(*words, &address))
			return message__usage("'%s' is not a hexadecimal address of up to 64 bits",
					      *words);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	struct lookup_options options = {
		.query.input = {.path = INPUT_DEFAULT, .wants_symbols = true}};
	struct query_command *query = &options.query;
	int status = options__parse(&lookup_subcommand, &options, argc, argv);

	if (!status && !query->process.has_pid)
		status = message__usage("lookup needs a process: -p PID");
	if (status || (status = check_addresses(argv + optind)))
		return status;
	options.addresses = argv + optind;
	return reading__run(&query->input, print_locations, &options);
}

const struct subcommand lookup_subcommand = {
	.name = "lookup",
	.job = "name the code that was at each hexadecimal address",
	.usage = "[-i FILE] -p PID [--at SECS] [--lines] ADDRESS...",
	.examples = "  synthtrace lookup -p 4242 --at 8123.456789 0x7f3a5c2d11f0\n",
	.notes = "Each address gets one of three lines, with tabs between the fields:\n"
		 "  ADDRESS  SYMBOL+0xOFFSET  FILE\n"
		 "  ADDRESS  unmapped\n"
		 "  ADDRESS  unknown          FILE  REASON: explanation\n"
		 "An unknown function whose bounds are known adds [FILE+0xSTART]+0xOFFSET.\n"
		 "--lines adds an indented line for each function there, innermost first:\n"
		 "           FUNCTION         SOURCE:LINE  [inlined]\n",
	.operands = OPERANDS_WORDS,
	.run = run,
	.uses = {{&input_options, 0},
		 {&process_query_options, offsetof(struct query_command, process)},
		 {&lookup_output_options, 0},
		 {&symbol_options, 0}},
};
