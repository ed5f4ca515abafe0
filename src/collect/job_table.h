/*
 * The collector's jobs on files. Any of them may hang, so the main thread never waits without a
 * limit, and takes a job's result only once it is done.
 */
#pragma once

#include "base/array.h"
#include "binary/file_job.h"

/* Takes the result of @job, unless that is not @done and has been given up. */
typedef void (*job_end_fn)(void *context, void *job, bool done);

struct background_job {
	struct file_job *job;
	job_end_fn end;
	void *context;
};

struct job_table {
	struct pool *pool;
	struct job_context *context;
	struct file_waits waits;
	ARRAY(struct background_job) background;
	ARRAY(struct file_job *) overdue; /* a wait for them ran out */
};

/* Takes over @context, also on failure. 0 or -ENOMEM; release the table either way. */
int job_table__init(struct job_table *table, struct job_context *context);
void job_table__release(struct job_table *table);

/* Starts a job that the caller waits for, and then drops. @job may be NULL only for the drop. */
void job_table__start(struct job_table *table, struct file_job *job);
void job_table__drop(struct job_table *table, struct file_job *job);

/* Starts a job that the table ends and drops. Takes over @job, which may be NULL. 0 or -ENOMEM. */
int job_table__start_background(struct job_table *table, struct file_job *job, job_end_fn end,
				void *context);

/*
 * Returns whether the job is done. Without a @budget, it waits as long as the job's file system
 * deserves, and not at all while an overdue job shows that to hang.
 */
bool job_table__wait(struct job_table *table, struct file_job *job, struct wait_budget *budget);
bool job_table__hangs(const struct job_table *table, const struct file_id *file);

/* Ends the background jobs that are done. */
void job_table__reap(struct job_table *table);

/*
 * Calls @end_batch, which may start more, until no background job is left. Gives up the rest once
 * they stop moving, or at the time @until.
 */
void job_table__drain(struct job_table *table, uint64_t until, void (*end_batch)(void *context),
		      void *context);
