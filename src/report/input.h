/* What the subcommands that read a recording have in common. */
#pragma once

#include "formats/perfdata/read/reader.h"
#include "runtime/jit/jit_symbols.h"

#define INPUT_DEFAULT "perf.data"

/* What one recording of many hands on to the next. Zero is empty. */
struct input_series {
	struct debuginfod *debuginfod; /* one for all, so that its time limit is too */
	struct symbolizer *previous; /* most of what it has read will be needed again */
};

void input_series__release(struct input_series *series);

/* Whom recordings are read for. */
struct input_user {
	const struct notifier *notifier;
	void (*show_status)(const char *text); /* until the next message or status; "" clears it */
	bool by_sudo; /* root reads for the user with these ids */
	uid_t uid;
	gid_t gid;
};

struct input {
	/* The caller's to set. */
	struct input_user user;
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
	const struct notifier *notifier, *jit_notifier; /* get the messages, not the user's */
	struct input_series *series;

	struct reader *reader;
	struct archive_reader *archive; /* that the recording came in, or NULL */
	struct symbolizer *symbolizer; /* it has observed the history */
	struct jit_symbols jits; /* likewise */
	const char *doing; /* what the reader's progress is shown as */
	uint64_t progress_due;
	bool progress_shown, sparing;
};

/*
 * Returns 0, or a negative errno after telling the notifier why. While a pipe is read, the first
 * SIGINT is left to the recorder at its other end, so that Ctrl-C ends only the recording.
 */
int input__open(struct input *input);

/* Makes a descriptor from which a pipe can be read more than once. Returns it, or -errno. */
int input__copy(const char *path, struct error *err);

/* Call it once the samples have been read, which for a stream is when its writer has ended. */
void input__end_samples(struct input *input);

/*
 * Frees it all, also after a failed input__open(). Returns 0, or a negative errno after telling the
 * notifier that the recording proved corrupt.
 */
int input__close(struct input *input);
