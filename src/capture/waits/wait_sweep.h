/*
 * The thread that reports waits while they last. A few times a second it lists them, reads the
 * stacks that the hooks have not copied, and makes the messages that a hook would send.
 */
#pragma once

#include "capture/batch.h"
#include "capture/programs.h"

struct wait_sweep;

int wait_sweep__new(struct programs *programs, const struct recording_info *info,
		    struct wait_sweep **made);

/* Time off the CPU counts from now. */
int wait_sweep__start(struct wait_sweep *sweep);

/* These are the operations of a struct sample_source. */
void wait_sweep__plan_cut(struct wait_sweep *sweep, uint64_t time);
void wait_sweep__take(struct wait_sweep *sweep, struct batch *batch);

/* Whether some thread's memory could not be read for lack of a privilege. */
bool wait_sweep__was_denied(struct wait_sweep *sweep);

/* Reports all waits up to now, and counts no more. It may be called again. */
void wait_sweep__stop(struct wait_sweep *sweep);

void wait_sweep__free(struct wait_sweep *sweep);
