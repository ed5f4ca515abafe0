/* `synthtrace archive`: a recording, with the files that naming its samples takes. */
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive/archive_writer.h"
#include "base/io.h"
#include "binary/owner.h"
#include "cli/commands.h"
#include "cli/message.h"
#include "cli/reading.h"
#include "cli/sudo.h"
#include "formats/report.h"
#include "report/collect.h"

struct archive_command {
	struct input input;
	const char *output;
	struct archive_writer *writer;
	struct output_file *file;
	struct profile profile;
	struct error err;
};

/* The searches of a report in full detail give their files to the archive. */
static int name_samples(void *context)
{
	const struct collect_request request = {
		.detail = DETAIL_INLINED | DETAIL_LINES, .filter.to = UINT64_MAX, .threads = 1};
	struct archive_command *command = context;
	struct input *input = &command->input;

	input->doing = "packing";
	return collect__recording(&command->profile, input->reader, input->symbolizer, &input->jits,
				  &request, &(struct bounds){0}, &command->err);
}

/* Under sudo the archive is the caller's, so it must hold nothing that only root can read. */
static int name_samples_as_caller(struct archive_command *command)
{
	struct owner caller;
	int ret = owner__init_caller(&caller);

	if (!ret) {
		owner__look_up(&caller);
		ret = owner__call(&caller, name_samples, command);
	}
	owner__release(&caller);
	return ret;
}

static int pack(struct input *input, struct printer *unused, void *context)
{
	struct archive_command *command = context;
	struct archive_writer *writer = command->writer;
	const struct reader_file recording = reader__file(input->reader);
	int ret = archive_writer__add_recording(writer, recording.fd, recording.offset,
						recording.size, recording.mtime)
			  ?: name_samples_as_caller(command);

	if (!ret) {
		symbolizer__pack(input->symbolizer);
		ret = archive_writer__finish(writer)
			      ?: output_file__publish(command->file, &command->err);
	}
	input__end_samples(input);
	/* This is the last chance to get what is missing. */
	ret = ret ?: profile__prepare(&command->profile, WEIGHT_AUTO)
		      ?: report__explain_unknown(&command->profile, SHOWN_EVENTS, true, message__line, NULL);
	return ret ? message__failure(&command->err, ret) : EXIT_SUCCESS;
}

static int write_archive(struct archive_command *command, struct output_file *file)
{
	struct input *input = &command->input;
	int fd, status;

	if (output_file__is_terminal(file))
		return message__usage("an archive is not for a terminal; try -o profile.tar.zst");
	fd = output_file__stage_unnamed(file, &command->err);
	if (fd >= 0)
		command->writer = archive_writer__new(fd, output_file__name(file), &command->err);
	if (!command->writer)
		return message__failure(&command->err, command->err.code);
	input->symbols.observer = archive_writer__observer(command->writer);
	/* A limit on the size of files is then an error like any other. */
	signal(SIGXFSZ, SIG_IGN);
	command->file = file;
	status = reading__run(input, pack, command);
	profile__release(&command->profile);
	archive_writer__free(command->writer);
	return status;
}

static int check_paths(const char *input, const char *output)
{
	struct stat recording, old;

	if (!output)
		return message__usage("archive needs a file to write: -o profile.tar.zst");
	if (stat(input, &recording))
		return EXIT_SUCCESS;
	if (!stat(output, &old) && S_ISREG(old.st_mode) && io__same_inode(&recording, &old))
		return message__usage(
			"'%s' is the recording itself; -i names it, and -o the archive", output);
	if (!S_ISDIR(recording.st_mode))
		return EXIT_SUCCESS;
	message__print("%s is a directory; make one file of it first, with `synthtrace convert`",
		       input);
	return EXIT_FAILURE;
}

static int parse_and_run(int argc, char **argv)
{
	struct archive_command command = {.input = {.path = INPUT_DEFAULT, .wants_symbols = true}};
	int status = options__parse(&archive_subcommand, &command, argc, argv)
			     ?: check_paths(command.input.path, command.output);
	struct output_file *file;

	if (status)
		return status;
	file = sudo__prepare_output(command.output, &command.err);
	status = file ? write_archive(&command, file)
		      : message__failure(&command.err, command.err.code);
	output_file__free(file);
	return status;
}

static const struct option_spec specs[] = {
	{'o', "output", "OUT", "the archive, - for stdout; an old one is kept as OUT.old",
	 option__text, OPTION_FIELD(struct archive_command, output), .repeat = REPEAT_REFUSED},
};
static const struct option_group archive_options = OPTION_GROUP(NULL, specs);

const struct subcommand archive_subcommand = {
	.name = "archive",
	.job = "pack a recording with all that its names need, to read it elsewhere",
	.usage = "[-i FILE] -o OUT",
	.examples = "  synthtrace archive -o profile.tar.zst\n"
		    "  synthtrace report -i profile.tar.zst      on any machine\n",
	.notes =
		"It holds the sampled binaries, their debug files, and the names of sampled\n"
		"kernel functions and of JIT code. tar unpacks it in the layout of perf's cache.\n",
	.run = parse_and_run,
	.uses = {{&input_options, 0}, {&archive_options, 0}, {&symbol_options, 0}},
};
