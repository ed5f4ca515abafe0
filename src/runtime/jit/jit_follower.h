/*
 * The job that reads one program's perf map and jitdump as they grow. It notes in a JIT log when
 * each line appeared, and keeps that log in the cache.
 */
#pragma once

#include "base/trust.h"
#include "binary/file_job.h"
#include "runtime/jit/jit_filter.h"
#include "runtime/jit/jit_program.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map_copy.h"

/* What a run of the job is to know. It is set before each. */
struct jit_request {
	uint64_t until; /* as in struct generation */
	struct image *dump; /* the job holds a reference */
	size_t log_limit;
	address_list sampled; /* under sudo; it only grows, and the job may reorder it */
	bool may_hold; /* files can stay open until the next run */
	bool stores_now;
	bool seeded_too; /* a later file of the recording has the program in its seed */
};

struct jit_follower {
	struct job job;
	struct jit_request request;

	/* These are not for the job's thread. */
	struct jit_program *program; /* this and ->seeded_from hold their generations */
	size_t counted; /* how much of the log is in the total of struct jit_maps */
	uint64_t switched; /* as in struct jit_maps, when the job was last told of it */
	struct table seen; /* under sudo, the sampled addresses, also those of its forks */
	address_list unsent; /* those that the job has yet to be told of */
	struct jit_program *seeded_from; /* under sudo, that of ->seed_parent */

	/* The results of a run. */
	struct buffer log;
	uint64_t polled; /* the log has all that was in the files at this time */
	uint64_t listed_until; /* and the lines of all code that had been made by this one */
	uint64_t grew; /* when the log last did */
	uint32_t seed_parent; /* the process that forked it before the recording, or 0 */
	bool complete; /* the program has ended, and nothing more is to be done */
	bool full; /* the log has reached its limit */
	bool private; /* the owner may not read its files, and gets only the sampled names */
	uint64_t store_due;

	/* The rest is the job's own. */
	struct job_context *jobs;
	uint64_t run_id; /* 0 if nothing is to be kept */
	uint32_t pid, inner_pid;
	uint64_t since, started, start_ticks;
	struct process_users users;
	bool begun, native, has_names, stale;
	size_t stored_size, stored_addresses;

	/* O_PATH descriptors, by which the files outlast their container. */
	int tmp_fd, map_fd, dump_fd;
	struct stat map; /* as it was when last read */
	off_t map_read; /* up to the end of a line */
	char map_tail[256]; /* the bytes before that, which show whether it was written anew */
	bool mid_line, rewritten;
	bool buffers; /* its writer has stopped in mid-line */
	bool inherited; /* the lines that are being read may be an earlier process's */
	enum jit_runtime runtime;
	struct perf_map_copy copy;
	struct jitdump dump;
};

/* Ready to be submitted, once ->request is set. NULL without memory. */
struct jit_follower *jit_follower__new(struct job_context *jobs, struct jit_program *program,
				       uint64_t run_id);
