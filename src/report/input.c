#include "report/input.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive/archive_reader.h"
#include "base/clock.h"
#include "base/cpus.h"
#include "base/io.h"
#include "base/temp_file.h"
#include "base/trust.h"
#include "binary/owner.h"
#include "cache/cache_layout.h"

#define PROGRESS_DELAY (500 * NS_PER_MS)
#define PROGRESS_INTERVAL (100 * NS_PER_MS)
#define COPY_BLOCK (256UL * 1024)
#define DEBUGINFOD_TIMEOUT (60 * NS_PER_SEC)

/* On a terminal, once the run has been long enough to want it. */
static void show_progress(void *context, uint64_t done, uint64_t total)
{
	struct input *input = context;
	uint64_t now = clock__now();
	char text[128];

	if (now < input->progress_due)
		return;
	input->progress_due = now + PROGRESS_INTERVAL;
	input->progress_shown = true;
	if (total)
		snprintf(text, sizeof(text), "%s: %.0f%%", input->doing,
			 100 * (double)done / (double)total);
	else
		snprintf(text, sizeof(text), "received: %.1f MiB", (double)done / (1 << 20));
	input->user.show_status(text);
}

static void clear_progress(struct input *input)
{
	if (input->progress_shown)
		input->user.show_status("");
	input->progress_shown = false;
}

static void on_interrupt(int number)
{
}

static bool is_piped(const char *path)
{
	struct stat status;

	if (strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status))
		return false;
	return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
}

/* Returns whether the next SIGINT will be let pass. */
static bool spare_one_interrupt(void)
{
	struct sigaction once = {.sa_handler = on_interrupt,
				 .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
	struct sigaction old;

	return !sigaction(SIGINT, NULL, &old) && old.sa_handler == SIG_DFL &&
	       !sigaction(SIGINT, &once, NULL);
}

static int observe(void *context, const struct event *event)
{
	struct input *input = context;

	if ((input->observe && input->observe(input->context, event)) ||
	    jit_symbols__observe(&input->jits, event))
		return -ENOMEM;
	/* Once the reader is open, these are a stream's events, and its consumer passes them on. */
	return input->reader ? 0 : symbolizer__observe(input->symbolizer, event);
}

static int unpack(void *context, int fd, const struct buffer *start, const char *name,
		  struct error *err)
{
	struct input *input = context;

	input->archive = archive_reader__new(fd, start, name, err);
	if (!input->archive)
		return err->code;
	if (input->symbolizer)
		symbolizer__config(input->symbolizer)->places.origin =
			archive_reader__place(input->archive);
	return archive_reader__recording(input->archive);
}

/* Says so if @dir, or its index by build-id, is of no use. A default need not exist. */
static void check_directory(const struct input *input, const char *dir, const char *what,
			    bool chosen)
{
	int fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int code = fd < 0 ? errno : 0;
	struct stat status;

	if (fd >= 0 && fstatat(fd, CACHE_LINKS "/.", &status, 0) && errno != ENOENT)
		code = errno;
	if (code && (chosen || code == EACCES))
		notifier__warn(input->notifier, "cannot read %s %s: %s", what, dir, strerror(code));
	io__close(&fd);
}

static int open_debuginfod(struct input *input)
{
	const struct debuginfod_config config = {
		input->has_debuginfod_timeout ? input->debuginfod_timeout_ns : DEBUGINFOD_TIMEOUT,
		input->user.notifier, input->user.show_status};

	if (!config.timeout_ns || !debuginfod__is_configured())
		return 0;
	input->symbols.debuginfod =
		(input->series ? input->series->debuginfod : NULL) ?: debuginfod__new(&config);
	if (input->series)
		input->series->debuginfod = input->symbols.debuginfod;
	return input->symbols.debuginfod ? 0 : -ENOMEM;
}

static int open_symbolizer(struct input *input)
{
	struct lookup_config config = input->symbols;
	struct owner caller = {0};

	if (!config.cache_dir && input->user.by_sudo &&
	    !owner__init(&caller, input->user.uid, input->user.gid)) {
		config.caller_uid = input->user.uid;
		owner__look_up(&caller);
		config.caller_home = caller.home;
	}
	input->symbolizer = symbolizer__new(&config);
	owner__release(&caller);
	return input->symbolizer ? 0 : -ENOMEM;
}

/* Not before the recording is read: at the other end of a pipe, the recorder makes the cache. */
static void check_directories(const struct input *input)
{
	const struct lookup_config *config = symbolizer__config(input->symbolizer);

	for (size_t i = 0; i < config->places.cache_count; i++)
		check_directory(input, config->places.caches[i].dir, "the cache of binaries",
				config->cache_dir);
	check_directory(input, config->debug_dir, "the debug files in", input->symbols.debug_dir);
}

static void end_reading(struct input *input)
{
	if (input->sparing)
		signal(SIGINT, SIG_DFL);
	if (input->reader && input->symbolizer)
		check_directories(input);
}

void input__end_samples(struct input *input)
{
	clear_progress(input);
	if (reader__summary(input->reader)->streamed)
		end_reading(input);
}

/* A pipe may go on for any time yet. */
static void describe_clock(const struct input *input, const struct reader_summary *summary)
{
	const struct perf_event_attr *attr = &summary->attrs[0]->attr;
	struct lookup_config *config = symbolizer__config(input->symbolizer);
	struct stat file;
	bool dated = !(strcmp(input->path, "-") ? stat(input->path, &file)
						: fstat(STDIN_FILENO, &file)) &&
		     !is_piped(input->path);

	config->wall_offset = summary->wall_offset;
	config->monotonic = summary->timed && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	config->written_at = dated ? clock__stamp(file.st_mtim) : INT64_MAX;
}

static int fail(const struct input *input, const struct error *err, int code)
{
	input->notifier->warn(input->notifier->context, error__text(err, code));
	return code;
}

static const char *name_of(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

/* Returns the descriptor of a temporary file, or a negative errno. */
static int copy_all(int from)
{
	int copy = temp_file__create();
	struct buffer block = {0};
	ssize_t ret = copy < 0 ? copy : 1;

	while (ret > 0)
		ret = io__write_out(copy, &block) ?: io__receive(from, &block, COPY_BLOCK);
	buffer__release(&block);
	if (ret)
		io__close(&copy);
	return (int)ret ?: copy;
}

int input__copy(const char *path, struct error *err)
{
	int fd = strcmp(path, "-") ? trust__open(AT_FDCWD, path, O_RDONLY | O_NOCTTY)
				   : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	bool sparing;
	int copy;

	if (fd < 0)
		return error__system(err, strcmp(path, "-") ? fd : -errno, "cannot open %s",
				     name_of(path));
	/* A file needs no copy, and the reader knows what to say about a device. */
	if (!is_piped(path))
		return fd;
	sparing = spare_one_interrupt();
	copy = copy_all(fd);
	if (sparing)
		signal(SIGINT, SIG_DFL);
	io__close(&fd);
	if (copy < 0)
		error__system(err, copy, "cannot keep a temporary copy of %s in %s (set TMPDIR)",
			      name_of(path), temp_file__directory());
	return copy;
}

static struct reader *open_reader(const struct input *input, const struct reader_options *options,
				  struct error *err)
{
	if (!input->copy)
		return reader__open(input->path, options, err);
	lseek(*input->copy, 0, SEEK_SET);
	return reader__open_fd(*input->copy, name_of(input->path), options, err);
}

int input__open(struct input *input)
{
	struct reader_options options = {
		.streams = input->streams,
		.progress = show_progress,
		.unpack = unpack,
		.context = input,
		.notifier = input->notifier ?: input->user.notifier,
	};
	const struct reader_summary *summary;
	struct error err = {0};

	input->notifier = options.notifier;
	if (!input->threads)
		input->threads = cpus__usable();
	options.threads = input->threads;
	input->doing = "reading the history";
	input->progress_due = clock__now() + PROGRESS_DELAY;
	if (input->wants_symbols) {
		if (open_debuginfod(input) || open_symbolizer(input))
			return fail(input, &err, -ENOMEM);
		options.observe = observe;
	}
	input->sparing = !input->copy && is_piped(input->path) && spare_one_interrupt();
	input->reader = open_reader(input, &options, &err);
	clear_progress(input);
	summary = input->reader ? reader__summary(input->reader) : NULL;
	if (!summary || !summary->streamed)
		end_reading(input);
	if (!summary)
		return fail(input, &err, err.code ?: -ENOMEM);
	if (input->symbolizer) {
		symbolizer__set_origin(input->symbolizer, summary->hostname, summary->os_release,
				       summary->recorded_at);
		describe_clock(input, summary);
		input->jits.config = symbolizer__config(input->symbolizer);
		input->jits.model = reader__model(input->reader);
	}
	if (input->symbolizer && input->series && input->series->previous) {
		symbolizer__inherit(input->symbolizer, input->series->previous);
		symbolizer__free(input->series->previous);
		input->series->previous = NULL;
	}
	return 0;
}

int input__close(struct input *input)
{
	struct error err = {0};
	int ret = 0;

	clear_progress(input);
	jit_symbols__warn(&input->jits, input->jit_notifier ?: input->notifier);
	jit_symbols__release(&input->jits);
	/* It may be why a process was not found, too. */
	if (input->reader && reader__check(input->reader, &err))
		ret = fail(input, &err, err.code);
	if (input->series && !input->series->previous && !input->archive)
		input->series->previous = input->symbolizer;
	else
		symbolizer__free(input->symbolizer);
	if (!input->series)
		debuginfod__free(input->symbols.debuginfod);
	reader__free(input->reader);
	archive_reader__free(input->archive);
	return ret;
}

void input_series__release(struct input_series *series)
{
	symbolizer__free(series->previous);
	debuginfod__free(series->debuginfod);
}
