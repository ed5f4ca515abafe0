/* One process at one time: what `maps` and `lookup` are asked about, and `tree` starts from. */
#pragma once

#include "cli/option.h"
#include "report/input.h"

struct process_query {
	bool has_pid, has_time;
	uint32_t pid; /* may be a thread's */
	uint64_t time;
	const struct process *process; /* set by process_query__find() */
};

/* The command line of a subcommand that asks about one process. */
struct query_command {
	struct input input;
	struct process_query process;
};

/* -p and --at. Their field is the whole query. */
option_take_fn process_query__take_pid, process_query__take_time;

/*
 * Finds the process, or says why not and returns EXIT_FAILURE. Without a time, it is the id's last
 * owner, and ->time is its last moment.
 */
int process_query__find(struct process_query *query, const struct reader *reader);

/* Tells the user what may make the process's maps differ from what they expect. */
void process_query__caution(const struct process_query *query, const struct reader *reader);
