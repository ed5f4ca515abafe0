/* Applies events to the model. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "model/tasks.h"

struct model *model__new_extended(enum model_memory memory, size_t extra)
{
	struct model *model = malloc(sizeof(*model));

	if (model)
		*model = (struct model){.history = memory == MODEL_HISTORY, .extra_size = extra};
	return model;
}

struct model *model__new(enum model_memory memory)
{
	return model__new_extended(memory, 0);
}

void *process__extra(const struct process *process)
{
	return (void *)process->extra;
}

struct generation_state **process__state(const struct process *process)
{
	return &process->generation.record->runtimes;
}

static void release_thread(struct thread *thread)
{
	free(thread->pid.past.items);
	free(thread->past_names.items);
}

static void release_generation(struct generation *generation)
{
	if (generation->runtimes)
		generation->runtimes->release(generation->runtimes);
	generation->runtimes = NULL;
	generation__put(generation);
}

static struct generation *new_generation(uint32_t pid)
{
	struct generation *generation = malloc(sizeof(*generation));

	if (generation)
		*generation = (struct generation){pid, .refs = 1, .until = STILL_RUNNING};
	return generation;
}

static void free_process(struct model *model, struct process *process)
{
	for (struct thread *thread = process->leader.next, *next; thread != &process->leader;
	     thread = next) {
		next = thread->next;
		release_thread(thread);
		free(thread);
	}
	release_thread(&process->leader);
	for (size_t i = 0; i < process->past_versions.count; i++)
		maps__put(&model->pool, process->past_versions.items[i].maps);
	maps__put(&model->pool, process->version.maps);
	for (size_t i = 0; i < process->past_generations.count; i++)
		release_generation(process->past_generations.items[i].record);
	release_generation(process->generation.record);
	free(process->past_versions.items);
	free(process->past_generations.items);
	free(process->pid.past.items);
	free(process);
}

void model__free(struct model *model)
{
	if (!model)
		return;
	for (struct process *process = model->first, *next; process; process = next) {
		next = process->next;
		free_process(model, process);
	}
	maps_pool__release(&model->pool);
	table__release(&model->processes);
	table__release(&model->threads);
	free(model);
}

static bool is_leader(const struct thread *thread)
{
	return thread == &thread->process->leader;
}

/* In MODEL_PRESENT this frees the thread, which must not be a leader. */
static void end_thread(struct model *model, struct thread *thread)
{
	struct process *process = thread->process;

	if (pid_lifetime__has_ended(&thread->pid))
		return;
	thread->pid.life.end = model->now;
	if (!--process->living) {
		process->pid.life.end = model->now;
		process->generation.record->until = model->latest;
	}
	if (model->history)
		return;
	table__remove(&model->threads, thread->pid.id);
	thread->prev->next = thread->next;
	thread->next->prev = thread->prev;
	free(thread);
}

/* From the newest back, so that the threads of earlier generations are not visited again. */
static void end_other_threads(struct model *model, struct process *process)
{
	size_t leaders = !pid_lifetime__has_ended(&process->leader.pid);

	for (struct thread *thread = process->leader.prev, *prev; process->living > leaders;
	     thread = prev) {
		prev = thread->prev;
		end_thread(model, thread);
	}
}

static void remove_process(struct model *model, struct process *process)
{
	*(process->prev ? &process->prev->next : &model->first) = process->next;
	*(process->next ? &process->next->prev : &model->last) = process->prev;
	free_process(model, process);
}

static void end_process(struct model *model, struct process *process)
{
	end_other_threads(model, process);
	if (model->history) {
		end_thread(model, &process->leader);
		return;
	}
	process->generation.record->until = model->latest;
	table__remove(&model->threads, process->pid.id);
	table__remove(&model->processes, process->pid.id);
	remove_process(model, process);
}

/* The id has a new owner, so the old one has gone, even if nothing said so. */
static void vacate_id(struct model *model, uint32_t id)
{
	struct thread *thread = table__get(&model->threads, id);

	if (thread && is_leader(thread))
		end_process(model, thread->process);
	else if (thread)
		end_thread(model, thread);
}

static int claim_id(struct table *table, struct pid_lifetime *owner)
{
	struct pid_lifetime *old = table__get(table, owner->id);

	if (old) {
		if (array__push(&old->past, ((struct past_owner){old->life.start, old})))
			return -ENOMEM;
		owner->past = old->past;
		memset(&old->past, 0, sizeof(old->past));
	}
	return table__put(table, owner->id, owner);
}

/* A task that no FORK announced was there all along, unless its id was another's. */
static struct pid_lifetime new_lifetime(const struct model *model, uint32_t id, bool forked)
{
	bool known = forked || table__get(&model->threads, id);

	return (struct pid_lifetime){.id = id, .life = {known ? model->now : SEED_TIME, MODEL_NOW}};
}

static struct process *add_process(struct model *model, uint32_t pid, bool forked)
{
	struct process *process = calloc(1, sizeof(*process) + model->extra_size);
	struct generation *generation = process ? new_generation(pid) : NULL;
	struct thread *leader;

	if (!generation) {
		free(process);
		return NULL;
	}
	vacate_id(model, pid);
	leader = &process->leader;
	process->pid = leader->pid = new_lifetime(model, pid, forked);
	process->version.since = process->generation.since = process->pid.life.start;
	process->generation.record = generation;
	generation->since = forked ? model->latest : process->pid.life.start;
	leader->name.since = process->pid.life.start;
	leader->process = process;
	leader->prev = leader->next = leader;
	process->living = 1;
	process->index = model->process_count++;
	process->prev = model->last;
	*(model->last ? &model->last->next : &model->first) = process;
	model->last = process;
	if (claim_id(&model->processes, &process->pid) || claim_id(&model->threads, &leader->pid))
		return NULL;
	return process;
}

static void count_living_thread(struct process *process)
{
	process->living++;
	process->pid.life.end = MODEL_NOW;
	process->generation.record->until = STILL_RUNNING;
}

static struct thread *add_thread(struct model *model, struct process *process, uint32_t tid,
				 bool forked)
{
	struct thread *thread = calloc(1, sizeof(*thread));

	if (!thread)
		return NULL;
	vacate_id(model, tid);
	thread->pid = new_lifetime(model, tid, forked);
	thread->pid.life.start = MAX(thread->pid.life.start, process->pid.life.start);
	thread->name.since = thread->pid.life.start;
	thread->process = process;
	thread->prev = process->leader.prev;
	thread->next = &process->leader;
	thread->prev->next = thread->next->prev = thread;
	count_living_thread(process);
	return claim_id(&model->threads, &thread->pid) ? NULL : thread;
}

/*
 * The process in which thread @actor did something. If that thread is known to have gone with all
 * the others, the pid has been reused unseen, and its new owner inherits nothing.
 */
static struct process *acting_process(struct model *model, uint32_t pid, uint32_t actor)
{
	struct process *process = table__get(&model->processes, pid);

	if (process && pid_lifetime__has_ended(&process->pid)) {
		const struct thread *thread = table__get(&model->threads, actor);

		if ((thread && thread->process == process) ||
		    table__get(&model->threads, pid) != &process->leader)
			process = NULL;
	}
	return process ? process : add_process(model, pid, false);
}

/* Makes the current version one that may be changed without touching the past. */
static int begin_version(struct model *model, struct process *process)
{
	if (process->version.since == model->now)
		return 0;
	if (array__push(&process->past_versions, process->version))
		return -ENOMEM;
	maps__get(process->version.maps);
	process->version.since = model->now;
	return 0;
}

static int rename_thread(struct model *model, struct thread *thread, const char *text)
{
	struct name name = {.since = model->now};

	memcpy(name.text, text, strnlen(text, COMM_SIZE - 1));
	if (!strcmp(name.text, thread->name.text))
		return 0;
	if (thread->name.since != model->now && array__push(&thread->past_names, thread->name))
		return -ENOMEM;
	thread->name = name;
	return 0;
}

static int set_args(struct process *process, const char *args)
{
	free(process->generation.record->args);
	process->generation.record->args = args ? strdup(args) : NULL;
	return args && !process->generation.record->args ? -ENOMEM : 0;
}

static int fork_process(struct model *model, const struct event *event, const char *name)
{
	struct process *process = add_process(model, event->pid, true);
	const struct process *parent = table__get(&model->processes, event->task.ppid);

	if (!process)
		return -ENOMEM;
	process->ppid = event->task.ppid;
	if (parent && !event->task.no_maps && !pid_lifetime__has_ended(&parent->pid)) {
		process->version.maps = maps__get(parent->version.maps);
		process->generation.record->program =
			image__get(parent->generation.record->program);
		if (parent != process && set_args(process, parent->generation.record->args))
			return -ENOMEM;
	}
	return rename_thread(model, &process->leader, name);
}

static int apply_fork(struct model *model, const struct event *event)
{
	const struct thread *parent = table__get(&model->threads, event->task.ptid);
	struct name name = parent ? parent->name : (struct name){0};
	struct process *process;
	struct thread *thread;

	if (event->pid == event->tid)
		return fork_process(model, event, name.text);
	process = acting_process(model, event->pid, event->task.ptid);
	thread = process ? add_thread(model, process, event->tid, true) : NULL;
	return thread ? rename_thread(model, thread, name.text) : -ENOMEM;
}

static int begin_generation(struct model *model, struct process *process)
{
	struct generation *next = new_generation(process->pid.id);

	if (!next || begin_version(model, process) ||
	    (model->history && array__push(&process->past_generations, process->generation))) {
		free(next);
		return -ENOMEM;
	}
	process->generation.record->until = next->since = model->latest;
	next->by_exec = true;
	if (!model->history)
		release_generation(process->generation.record);
	process->generation = (struct held_generation){model->now, next};
	maps__put(&model->pool, process->version.maps);
	process->version.maps = NULL;

	/* A thread that execs takes the leader's id, after the leader's EXIT if it is another. */
	if (pid_lifetime__has_ended(&process->leader.pid)) {
		process->leader.pid.life.end = MODEL_NOW;
		count_living_thread(process);
	}
	end_other_threads(model, process);
	return 0;
}

static int apply_comm(struct model *model, const struct event *event)
{
	struct process *process = acting_process(model, event->pid, event->tid);
	struct thread *thread;

	if (!process || (event->comm.exec && begin_generation(model, process)))
		return -ENOMEM;
	if (event->comm.exec || event->tid == event->pid)
		return rename_thread(model, &process->leader, event->comm.name);
	thread = table__get(&model->threads, event->tid);
	if (!thread || thread->process != process || pid_lifetime__has_ended(&thread->pid))
		thread = add_thread(model, process, event->tid, false);
	return thread ? rename_thread(model, thread, event->comm.name) : -ENOMEM;
}

static int apply_exit(struct model *model, const struct event *event)
{
	struct thread *thread = table__get(&model->threads, event->tid);

	if (!thread || thread->process->pid.id != event->pid)
		return 0;
	if (is_leader(thread) && !model->history)
		end_process(model, thread->process);
	else
		end_thread(model, thread);
	return 0;
}

static int apply_map(struct model *model, const struct event *event)
{
	struct process *process = acting_process(model, event->pid, event->tid);
	const struct mapping *mapping = &event->map;

	if (!process || begin_version(model, process))
		return -ENOMEM;
	if (mapping->start >= mapping->end)
		return 0;
	if (!process->generation.record->program && (mapping->prot & PROT_EXEC) && mapping->image &&
	    image__has_offsets(mapping->image))
		process->generation.record->program = image__get(mapping->image);
	return maps__replace(&model->pool, &process->version.maps, mapping->start, mapping->end,
			     mapping);
}

static int apply_unmap(struct model *model, const struct event *event)
{
	struct process *process = table__get(&model->processes, event->pid);
	uint64_t start = event->unmap.now.start, end = event->unmap.now.end;
	const struct mapping *first = process ? maps__next(process->version.maps, start) : NULL;

	if (!first || first->start >= end || start >= end)
		return 0;
	if (begin_version(model, process))
		return -ENOMEM;
	return maps__replace(&model->pool, &process->version.maps, start, end, NULL);
}

static int apply_args(struct model *model, const struct event *event)
{
	struct process *process = table__get(&model->processes, event->pid);

	return process ? set_args(process, event->args) : 0;
}

int model__apply(struct model *model, const struct event *event)
{
	static int (*const apply[])(struct model * model, const struct event *event) = {
		[EVENT_FORK] = apply_fork, [EVENT_COMM] = apply_comm,	[EVENT_EXIT] = apply_exit,
		[EVENT_MAP] = apply_map,   [EVENT_UNMAP] = apply_unmap, [EVENT_ARGS] = apply_args,
	};

	if (event->type >= ARRAY_SIZE(apply) || !apply[event->type])
		return 0;
	model->latest = MAX(model->latest, MIN(event->time, MODEL_NOW - 1));
	if (model->history)
		model->now = model->latest;
	return apply[event->type](model, event);
}

static void forget_holder(struct table *table, const struct pid_lifetime *owner)
{
	struct pid_lifetime *newest = table__get(table, owner->id);
	size_t kept = 0;

	if (newest == owner)
		table__remove(table, owner->id);
	if (!newest || newest == owner)
		return;
	for (size_t i = 0; i < newest->past.count; i++)
		if (newest->past.items[i].owner != owner)
			newest->past.items[kept++] = newest->past.items[i];
	newest->past.count = kept;
}

/* Drops the past values that a later one had replaced before @time. @release is given each. */
#define FORGET_PAST(past, current, time, release)                                              \
	do {                                                                                   \
		size_t kept_ = 0;                                                              \
                                                                                               \
		for (size_t i_ = 0; i_ < (past).count; i_++) {                                 \
			__auto_type value = (past).items[i_];                                  \
                                                                                               \
			if ((i_ + 1 < (past).count ? (past).items[i_ + 1] : (current)).since < \
			    (time))                                                            \
				(release);                                                     \
			else                                                                   \
				(past).items[kept_++] = value;                                 \
		}                                                                              \
		(past).count = kept_;                                                          \
	} while (0)

static void forget_threads(struct model *model, struct process *process, uint64_t time)
{
	for (struct thread *thread = process->leader.next, *next; !is_leader(thread);
	     thread = next) {
		next = thread->next;
		FORGET_PAST(thread->past_names, thread->name, time, (void)0);
		if (thread->pid.life.end >= time)
			continue;
		forget_holder(&model->threads, &thread->pid);
		thread->prev->next = next;
		next->prev = thread->prev;
		release_thread(thread);
		free(thread);
	}
}

void model__forget(struct model *model, uint64_t time)
{
	for (struct process *process = model->first, *next; process; process = next) {
		const struct generation *first = process__generation(process, 0);

		next = process->next;
		forget_threads(model, process, time);
		FORGET_PAST(process->leader.past_names, process->leader.name, time, (void)0);
		FORGET_PAST(process->past_versions, process->version, time,
			    maps__put(&model->pool, value.maps));
		if (first->since == SEED_TIME && first->refs > 1)
			continue;
		FORGET_PAST(process->past_generations, process->generation, time,
			    release_generation(value.record));
		if (process->pid.life.end >= time)
			continue;
		forget_holder(&model->threads, &process->leader.pid);
		forget_holder(&model->processes, &process->pid);
		remove_process(model, process);
	}
}
