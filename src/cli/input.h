/* What the subcommands that read a recording have in common. */
#pragma once

#include "formats/perfdata/read/reader.h"
#include "formats/report.h"
#include "symbols/symbolizer.h"

#define INPUT_DEFAULT "perf.data"

/* What one recording of many hands on to the next. Zero is empty. */
struct input_series {
	struct debuginfod *debuginfod; /* one for all, so that its time limit is too */
	struct symbolizer *previous; /* most of what it has read will be needed again */
};

void input_series__release(struct input_series *series);

struct input {
	/* The caller's to set. */
	const char *path;
	unsigned int threads; /* 0 becomes the number of usable CPUs */
	bool wants_symbols;
	struct lookup_config symbols;
	uint64_t debuginfod_timeout_ns; /* counts only with ->has_debuginfod_timeout */
	bool has_debuginfod_timeout;
	bool streams; /* as in struct reader_options; then call input__end_samples() */
	event_fn observe; /* sees every event but the samples; may be NULL */
	void *context;
	/* For a caller that reads many. Each may be NULL. */
	const int *copy; /* from input__copy(); it is read in place of ->path */
	const struct notifier *notifier, *jit_notifier; /* get the messages instead of stderr */
	struct input_series *series;

	struct reader *reader;
	struct symbolizer *symbolizer; /* it has observed the history */
	struct printer out; /* to standard output; input__close() says if that failed */
	const char *doing; /* what the reader's progress is shown as */
	uint64_t progress_due;
	bool progress_shown, sparing;
};

/*
 * Returns EXIT_SUCCESS, or says what is wrong and returns EXIT_FAILURE. While a pipe is read, the
 * first SIGINT is left to the recorder at its other end, so that Ctrl-C ends only the recording.
 */
int input__open(struct input *input);

/* Makes a descriptor from which a pipe can be read more than once. Returns an exit status. */
int input__copy(const char *path, int *copy);

/* Call it once the samples have been read, which for a stream is when its writer has ended. */
void input__end_samples(struct input *input);

/* Prints its message, and returns the exit status. */
int input__print_failure(int code);

/*
 * Frees it all, also after a failed input__open(), and returns the exit status: @status, unless
 * that is EXIT_SUCCESS and the recording proved corrupt or standard output could not be written.
 */
int input__close(struct input *input, int status);
