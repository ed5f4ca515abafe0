/*
 * Jobs on a mapped file. It may be on a remote file system, one that a server answers for (FUSE or
 * NFS), and that hangs when the server does.
 */
#pragma once

#include "base/clock.h"
#include "base/pool.h"
#include "binary/job_context.h"

enum lane {
	LANE_READ = 1,
	LANE_COPY,
	LANE_BIG_COPY,
	LANE_LOAD,
	LANE_MEMORY,
	LANE_VDSO,
	LANE_PERF_MAP,
	LANE_NAMES,
	LANE_CACHE,
};

static inline uint64_t lane__of(enum lane kind, uint32_t major, uint32_t minor)
{
	return (uint64_t)kind << 56 | (uint64_t)major << 32 | minor;
}

/* The first member of its job. */
struct file_job {
	struct job job;
	struct job_context *jobs;
	struct mapping_ref ref; /* holds its image, which may be NULL if ->job.run is replaced */
	void (*work)(void *job); /* is run through remote__call() */
	void (*release)(void *job); /* frees what the rest of the job holds; may be NULL */
};

/* A job of @size bytes, the rest of them zero, ready to be submitted. NULL without memory. */
void *file_job__new(size_t size, struct job_context *jobs, enum lane lane, struct mapping_ref ref,
		    void (*work)(void *job), void (*release)(void *job));

/* How long a live run waits for the files of each kind. */
struct file_waits {
	struct wait_budget local, remote;
};

#define FILE_WAITS                                                     \
	((struct file_waits){{.most = 3 * NS_PER_SEC, .percent = 100}, \
			     {.most = NS_PER_SEC, .percent = 20}})

/* Returns whether @job, which is a file_job's, is done. */
bool file_job__wait(struct pool *pool, struct job *job, struct file_waits *waits);

/* Does not touch the file system itself. */
bool remote__holds(const struct file_id *file);

/*
 * Calls @work, which is about to touch @file. A thread whose request a FUSE server has taken cannot
 * even be killed, and would keep the tracer from exiting. So for a remote file, @work runs in a
 * process of its own, which shares this thread's memory but none of its descriptors.
 */
void remote__call(const struct file_id *file, void (*work)(void *context), void *context);
