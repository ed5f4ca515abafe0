#include "collect/job_table.h"

#include <stdlib.h>

#define IO_THREADS 24
#define PROMPT_NS (5 * NS_PER_MS)
#define LOCAL_STALL_NS (5 * NS_PER_SEC)
#define REMOTE_STALL_NS NS_PER_SEC
#define DRAIN_NS (30 * NS_PER_SEC)

static const struct file_id *file_of(const struct file_job *job)
{
	return &job->ref.mapping.image->info.file;
}

int job_table__init(struct job_table *table, struct job_context *context)
{
	*table = (struct job_table){context ? pool__new(1 + IO_THREADS, 0) : NULL, context,
				    .waits = FILE_WAITS};
	if (!table->pool) {
		job_context__free(context);
		return -ENOMEM;
	}
	pool__on_release(table->pool, job_context__free, context);
	return 0;
}

void job_table__release(struct job_table *table)
{
	for (size_t i = 0; i < table->background.count; i++)
		job_table__drop(table, table->background.items[i].job);
	free(table->background.items);
	free(table->overdue.items);
	pool__free(table->pool);
}

void job_table__start(struct job_table *table, struct file_job *job)
{
	job->jobs = table->context;
	pool__submit(table->pool, &job->job);
}

void job_table__drop(struct job_table *table, struct file_job *job)
{
	for (size_t i = table->overdue.count; i--;)
		if (table->overdue.items[i] == job)
			table->overdue.items[i] = table->overdue.items[--table->overdue.count];
	if (job)
		pool__drop(table->pool, &job->job);
}

int job_table__start_background(struct job_table *table, struct file_job *job, job_end_fn end,
				void *context)
{
	if (!job)
		return -ENOMEM;
	if (array__push(&table->background, ((struct background_job){job, end, context}))) {
		job->job.free(&job->job);
		return -ENOMEM;
	}
	job_table__start(table, job);
	return 0;
}

bool job_table__hangs(const struct job_table *table, const struct file_id *file)
{
	for (size_t i = 0; i < table->overdue.count; i++) {
		struct file_job *late = table->overdue.items[i];

		if (file_of(late)->major == file->major && file_of(late)->minor == file->minor &&
		    !job__done(&late->job))
			return true;
	}
	return false;
}

bool job_table__wait(struct job_table *table, struct file_job *job, struct wait_budget *budget)
{
	if (budget)
		return pool__wait_within(table->pool, &job->job, budget);
	if (job__done(&job->job) || job_table__hangs(table, file_of(job)))
		return job__done(&job->job);
	if (pool__wait(table->pool, &job->job, PROMPT_NS) ||
	    file_job__wait(table->pool, &job->job, &table->waits))
		return true;
	/* Without memory, the next job on that device is waited for again. */
	array__push(&table->overdue, job);
	return false;
}

static void end_job(struct job_table *table, size_t at, bool done)
{
	const struct background_job ended = table->background.items[at];

	table->background.items[at] = table->background.items[--table->background.count];
	ended.end(ended.context, ended.job, done);
	job_table__drop(table, ended.job);
}

void job_table__reap(struct job_table *table)
{
	for (size_t i = 0; i < table->background.count;)
		if (job__done(&table->background.items[i].job->job))
			end_job(table, i, true);
		else
			i++;
}

static uint64_t longest_stall(const struct job_table *table)
{
	for (size_t i = 0; i < table->background.count; i++)
		if (!remote__holds(file_of(table->background.items[i].job)))
			return LOCAL_STALL_NS;
	return REMOTE_STALL_NS;
}

void job_table__drain(struct job_table *table, uint64_t until, void (*end_batch)(void *context),
		      void *context)
{
	uint64_t began = clock__now(), now = began, moved = began, progress = 0;

	for (end_batch(context); table->background.count; end_batch(context)) {
		bool done;
		uint64_t seen;

		if (now > began &&
		    (now >= until || now - began > DRAIN_NS ||
		     (now - moved > REMOTE_STALL_NS && now - moved > longest_stall(table))))
			break;
		done = pool__wait(table->pool, &table->background.items->job->job, 20 * NS_PER_MS);
		seen = atomic_load(&table->context->progress);
		now = clock__now();
		if (done || seen != progress)
			moved = now;
		progress = seen;
	}
	while (table->background.count)
		end_job(table, 0, false);
}
