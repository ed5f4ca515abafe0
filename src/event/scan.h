/*
 * Processes as they were found by looking, in /proc or with BPF iterators, rather than by hearing
 * of each change. The seed and the repair after a loss both start from a scan.
 */
#pragma once

#include "base/array.h"
#include "event/event.h"

struct scanned_thread {
	uint32_t tid;
	char comm[COMM_SIZE];
};

struct scanned_process {
	uint32_t pid, ppid;
	char comm[COMM_SIZE]; /* the leader's */
	bool leader_gone; /* it has exited, and other threads go on */
	bool in_parents_space; /* by vfork or CLONE_VM */
	bool maps_denied; /* the maps could not be read for lack of privilege */
	bool delivered; /* the request's ->deliver has had it */
	uint64_t start_ticks; /* field 22 of /proc/PID/stat */
	uint64_t start_code, start_stack; /* fields 26 and 28: they tell one exec from the next */
	uint64_t began, ended; /* when the reading did, on CLOCK_MONOTONIC */
	ARRAY(struct scanned_thread) threads; /* all but the leader, by tid */
	ARRAY(struct mapping) maps; /* by address, disjoint; each holds a reference to its image */
};

/* Living processes, kernel threads among them, by pid. One that has wholly exited is left out. */
struct scan {
	ARRAY(struct scanned_process) processes;
};

struct scan_request {
	const uint32_t *pids; /* thread-group ids, distinct; NULL for all */
	size_t pid_count;
	bool data_maps; /* every mapping, not only the executable ones */
	unsigned int workers; /* at least 1 */

	/*
	 * May be NULL. A scan of all may call it, in the caller's thread, with processes that are
	 * complete while it still reads others. It returns 0 or a negative errno, which ends the
	 * scan.
	 */
	int (*deliver)(void *context, const struct scanned_process *processes, size_t count);
	void *context;
};

/* Appends a mapping, in place of what it overlaps at the end of the list. 0 or -ENOMEM. */
int scanned_process__add_map(struct scanned_process *process, const struct mapping *mapping);

/* NULL if it is not there. */
struct scanned_process *scan__find(const struct scan *scan, uint32_t pid);

void scanned_process__release(struct scanned_process *process);
void scan__release(struct scan *scan);
