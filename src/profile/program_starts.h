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
	int64_t wall_offset; /* the least of the recordings', or 0 if none has dates */
};

/* 0 or -ENOMEM. */
int program_starts__observe(struct program_starts *starts, const struct event *event);
void program_starts__add_clock(struct program_starts *starts, int64_t wall_offset);

/*
 * A date before which no process whose stacks have code from @file had started its program, in
 * nanoseconds since 1970, or 0 if there is no such date here. @profile has roots of KEY_PROCESS.
 */
int64_t program_starts__earliest(const struct program_starts *starts, const struct profile *profile,
				 const char *file);

void program_starts__release(struct program_starts *starts);
