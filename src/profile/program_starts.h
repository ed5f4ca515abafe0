/*
 * When each process's program started. An interpreter cannot have read its source before that, so
 * a file that has not changed since is the one that ran.
 */
#pragma once

#include "event/event.h"
#include "profile/profile.h"

/* Zero is empty. */
struct program_starts {
	struct table by_pid;
	struct table origins; /* by PID, as the recorder found them */
	int64_t wall_offset; /* the least of the recordings', or 0 if none has dates */
};

/* 0 or -ENOMEM. */
int program_starts__observe(struct program_starts *starts, const struct event *event);
void program_starts__add_clock(struct program_starts *starts, int64_t wall_offset);

/*
 * Of the processes whose stacks have code from @file: the earliest start, which is 0 if there is no
 * such date here, and the lowest user ID. @profile has roots of KEY_PROCESS.
 */
struct program_origin program_starts__origin(const struct program_starts *starts,
					     const struct profile *profile, const char *file);

void program_starts__release(struct program_starts *starts);
