/*
 * What one thread was held up by. The path goes back in time from the end of a span: at a wait it
 * moves to the thread that ended the wait, and at a thread's start to its parent.
 */
#pragma once

#include "profile/waits/wait_graph.h"

enum step_kind {
	STEP_RUNNING, /* on a CPU, or in waits that were not recorded one by one */
	STEP_RUNNABLE,
	STEP_BLOCKED, /* until something other than a traced thread ended the wait */
	STEP_UNBORN, /* a process that is not traced had yet to start the thread */
};

struct path_step {
	enum step_kind kind;
	uint32_t pid, tid;
	uint64_t start, end;
	const struct thread *thread; /* NULL if the recording does not describe it */
	const struct wait *wait; /* of STEP_RUNNABLE and STEP_BLOCKED */
};

/* Some of the path's time, with the stack that the thread had in it. */
struct path_share {
	const struct stack *stack; /* NULL if no sample tells */
	uint64_t time; /* when that was */
	uint64_t length;
	uint32_t step;
	bool off_cpu, runnable;
};

/* The steps, and again the shares, add up to the span. Zero is empty. */
struct critical_path {
	ARRAY(struct path_step) steps; /* in order of time, without gaps */
	ARRAY(struct path_share) shares; /* by step */
	uint64_t from, to;
	uint32_t tid; /* the thread that was held up */
};

/* The main thread of the one process that all others descend from, or 0. */
uint32_t critical_path__default_thread(const struct wait_graph *graph);

/*
 * Finds the path of thread @tid, in as much of the time from @from to @to as was recorded before
 * the thread's end. 0, -ESRCH if there is no such thread by then, or -ENOMEM.
 */
int critical_path__find(struct critical_path *path, const struct wait_graph *graph, uint32_t tid,
			uint64_t from, uint64_t to);
void critical_path__release(struct critical_path *path);

/* The name of a step's thread at @time. */
const char *path_step__comm(const struct path_step *step, uint64_t time);

/*
 * Fills the empty @profile with the path's stacks, and prepares it as wall time. Unless @timeline
 * is NULL, that and the profile's log get their times. 0 or -ENOMEM.
 */
int critical_path__profile(const struct critical_path *path, const struct wait_graph *graph,
			   struct profile *profile, struct timeline *timeline);
