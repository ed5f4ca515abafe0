/* `synthtrace convert`: the pipe form as a file, for readers that take no pipe. */
#include <signal.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/sudo.h"
#include "formats/perfdata/convert.h"
#include "session/output_file.h"

struct conversion {
	struct input input;
	const char *output;
};

static int convert(struct input *input, struct printer *unused, void *context)
{
	struct output_file *file = context;
	struct error err = {0};
	int ret = output_file__stage(file, &err);

	input->doing = "converting";
	if (ret >= 0)
		ret = perfdata__convert(input->reader, ret, output_file__name(file), &err);
	if (!ret)
		ret = output_file__publish(file, &err);
	return ret ? message__failure(&err, ret) : EXIT_SUCCESS;
}

static int run(struct input *input, const char *path)
{
	struct error err = {0};
	struct output_file *file = sudo__prepare_output(path, &err);
	int status;

	if (!file)
		return message__failure(&err, err.code);
	/* A limit on the size of files is then an error like any other. */
	signal(SIGXFSZ, SIG_IGN);
	if (output_file__can_seek(file)) {
		status = reading__run(input, convert, file);
	} else {
		message__print(
			"cannot write %s: the file form needs a file, not a pipe or a device",
			output_file__name(file));
		status = EXIT_FAILURE;
	}
	output_file__free(file);
	return status;
}

static int parse_and_run(int argc, char **argv)
{
	struct conversion conversion = {.input.path = INPUT_DEFAULT};
	int status = options__parse(&convert_subcommand, &conversion, argc, argv);

	if (!status && !conversion.output)
		return message__usage("convert needs a file to write: -o OUT");
	return status ?: run(&conversion.input, conversion.output);
}

static const struct option_spec specs[] = {
	{'o', "output", "OUT", "the new file; an old one is kept as OUT.old", option__text,
	 OPTION_FIELD(struct conversion, output), .repeat = REPEAT_REFUSED},
};
static const struct option_group convert_options = OPTION_GROUP(NULL, specs);

const struct subcommand convert_subcommand = {
	.name = "convert",
	.job = "write a recording as a plain perf.data file, which every reader takes",
	.usage = "[-i FILE] -o OUT",
	.examples =
		"  ssh host synthtrace -a --duration 10 | synthtrace convert -i - -o host.data\n"
		"  samply import host.data\n",
	.notes = "The file lists the build IDs of the binaries that samples hit.\n",
	.run = parse_and_run,
	.uses = {{&input_options, 0}, {&convert_options, 0}},
};
