/* Answers from the model. Nothing here writes, so any number of threads may ask at once. */
#include <string.h>

#include "model/tasks.h"

/* How many of the values in an array began by @time. */
static size_t count_begun(const void *items, size_t count, size_t item_size, uint64_t time)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		uint64_t since;

		memcpy(&since, (const char *)items + middle * item_size, sizeof(since));
		if (since <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#define COUNT_BEGUN(past, time) count_begun((past).items, (past).count, sizeof(*(past).items), time)

/* The index of the value at @time: past.count for the current one. The first holds before it. */
#define INDEX_AT(current, past, time) \
	((current).since <= (time) ? (past).count : (COUNT_BEGUN(past, time) ?: 1) - 1)

static const struct pid_lifetime *holder(const struct table *table, uint32_t id, uint64_t time)
{
	const struct pid_lifetime *newest = table__get(table, id);
	size_t begun;

	if (!newest || newest->life.start <= time)
		return newest;
	begun = COUNT_BEGUN(newest->past, time);
	return begun ? newest->past.items[begun - 1].owner : NULL;
}

const struct process *model__process(const struct model *model, uint32_t pid, uint64_t time)
{
	return (const struct process *)holder(&model->processes, pid, time);
}

const struct thread *model__thread(const struct model *model, uint32_t tid, uint64_t time)
{
	return (const struct thread *)holder(&model->threads, tid, time);
}

const struct maps *model__maps(const struct model *model, uint32_t pid, uint64_t time)
{
	const struct process *process = model__process(model, pid, time);

	return process ? process__maps(process, time) : NULL;
}

const struct mapping *model__lookup(const struct model *model, uint32_t pid, uint64_t time,
				    uint64_t address)
{
	return maps__find(model__maps(model, pid, time), address);
}

void model__describe_sample(const struct model *model, struct event *event)
{
	const struct process *process = model__process(model, event->pid, event->time);
	const struct thread *thread = model__thread(model, event->tid, event->time);
	struct sample_event *sample = &event->sample;

	event->generation = process ? process__generation_of(process, event->time) : NULL;
	sample->maps = process ? process__maps(process, event->time) : NULL;
	sample->kernel_maps = model__maps(model, KERNEL_PID, event->time);
	sample->comm = thread ? thread__comm(thread, event->time) : NULL;
	sample->process_comm = process ? thread__comm(&process->leader, event->time) : NULL;
	sample->process_args = process ? event->generation->args : NULL;
}

static struct generation *running_generation(const struct model *model, uint32_t pid)
{
	const struct process *process = table__get(&model->processes, pid);

	return process && !pid_lifetime__has_ended(&process->pid) ? process->generation.record
								  : NULL;
}

void model__describe_change(const struct model *model, struct event *event)
{
	if (event->type == EVENT_FORK || event->type == EVENT_MAP)
		event->generation = running_generation(model, event->pid);
	if (event->type == EVENT_FORK && event->pid == event->tid && event->task.ppid != event->pid)
		event->task.parent = running_generation(model, event->task.ppid);
}

const struct process *model__next_process(const struct model *model, const struct process *after)
{
	return after ? after->next : model->first;
}

size_t model__process_count(const struct model *model)
{
	return model->process_count;
}

size_t process__index(const struct process *process)
{
	return process->index;
}

uint32_t process__pid(const struct process *process)
{
	return process->pid.id;
}

uint32_t process__ppid(const struct process *process)
{
	return process->ppid;
}

const struct maps *process__maps(const struct process *process, uint64_t time)
{
	size_t begun;

	if (process->version.since <= time)
		return process->version.maps;
	begun = COUNT_BEGUN(process->past_versions, time);
	return begun ? process->past_versions.items[begun - 1].maps : NULL;
}

struct lifetime process__lifetime(const struct process *process)
{
	return process->pid.life;
}

size_t process__generation_count(const struct process *process)
{
	return process->past_generations.count + 1;
}

static struct generation *generation_by_index(const struct process *process, size_t index)
{
	return index < process->past_generations.count
		       ? process->past_generations.items[index].record
		       : process->generation.record;
}

const struct generation *process__generation(const struct process *process, size_t index)
{
	return generation_by_index(process, index);
}

size_t process__generation_at(const struct process *process, uint64_t time)
{
	return INDEX_AT(process->generation, process->past_generations, time);
}

struct generation *process__generation_of(const struct process *process, uint64_t time)
{
	return generation_by_index(process, process__generation_at(process, time));
}

const char *process__args(const struct process *process, uint64_t time)
{
	return process__generation_of(process, time)->args;
}

const struct thread *process__next_thread(const struct process *process, const struct thread *after)
{
	if (!after)
		return &process->leader;
	return after->next == &process->leader ? NULL : after->next;
}

uint32_t thread__tid(const struct thread *thread)
{
	return thread->pid.id;
}

const struct process *thread__process(const struct thread *thread)
{
	return thread->process;
}

struct lifetime thread__lifetime(const struct thread *thread)
{
	return thread->pid.life;
}

const char *thread__comm(const struct thread *thread, uint64_t time)
{
	size_t index = INDEX_AT(thread->name, thread->past_names, time);

	return index < thread->past_names.count ? thread->past_names.items[index].text
						: thread->name.text;
}
