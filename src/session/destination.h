/*
 * Where a recording goes: a file or a pipe in some format. A recording is a series of segments,
 * each of which opens with the whole state. Usually there is one. --switch-output writes each to a
 * file of its own, and --keep-last keeps the last few in memory until a file is asked for.
 */
#pragma once

#include "session/flight_recorder.h"
#include "session/output_file.h"

enum record_format {
	FORMAT_PERF,
	FORMAT_TEXT,
	FORMAT_JSON,
};

struct destination_config {
	const char *path; /* "-" for stdout; NULL for no output */
	enum record_format format;
	bool switches; /* --switch-output */
	uint64_t switch_bytes, switch_ns; /* 0 for never */
	unsigned int switch_keep; /* 0 for all */
	uint64_t keep_ns, keep_bytes; /* --keep-last, or 0; and its limit on memory */
	uid_t uid;
	gid_t gid;
	const struct notifier *notifier;
};

/* A sink that stays the same when the segment changes. Without a path, its calls do nothing. */
struct destination {
	struct sink sink;
	const struct destination_config *config;
	const struct recording_info *info;
	struct error *err;
	struct sink *writer; /* of the present segment */
	struct flight_recorder flight;
	struct output_file *file;
	int fd; /* of the present segment, or -1 */
	uint64_t reached; /* the time up to which events have been written */
	struct stretch span; /* of the present file's sampling; each end is 0 until it has come */
	uint64_t opened, flushed; /* times */
	uint64_t file_due; /* when a file that was asked for is to be finished; or UINT64_MAX */
	uint64_t last_asked; /* when the last such file was, or 0 */
	uint64_t saved_ns; /* how much of the past the flight recorder's last file holds */
	int64_t wall_offset; /* what the present file's dates go by */
	uint64_t opening_bytes; /* of the state with which the file began */
	uint64_t earlier_bytes, files;
	uint64_t reserve; /* bytes to leave free on the disk */
	uint64_t most_bytes; /* the file's size that would leave just that, as of the last flush */
};

/* Whether the files are a series, named by their times. */
static inline bool destination_config__is_series(const struct destination_config *config)
{
	return config->switches || config->keep_ns;
}

/* Checks the output without touching it. */
int destination__prepare(struct destination *destination, const struct destination_config *config,
			 const struct recording_info *info, struct error *err);

/* Fails unless the output can take its header. An old file stays in place until the commit. */
int destination__open(struct destination *destination);
int destination__commit(struct destination *destination);

/* The state that opens the segment has been written. */
int destination__begin(struct destination *destination);

/* Says that all events up to @time have been written. */
void destination__reach(struct destination *destination, uint64_t time);

/*
 * Asks for a file that holds the events up to @time, but no sooner than @pause_ns after the last
 * one that was asked for. It does nothing unless the files are a series.
 */
void destination__ask_for_file(struct destination *destination, uint64_t time, uint64_t pause_ns);

bool destination__wants_segment(const struct destination *destination);

/* Ends the segment and opens the next. The caller then writes the state, and begins again. */
int destination__next_segment(struct destination *destination);

/* Whether the state is so large that files will be larger or longer than --switch-output asks. */
bool destination__exceeds_limit(const struct destination *destination);

/* Whether the disk is down to its reserve, so that the file should be finished now. */
bool destination__is_out_of_room(const struct destination *destination);

uint64_t destination__bytes(const struct destination *destination);

void destination__release(struct destination *destination);
