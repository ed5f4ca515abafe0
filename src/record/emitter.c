#include "record/emitter.h"

#include <linux/perf_event.h>

static int write_event(struct emitter *emitter, const struct event *event)
{
	return emitter->sink->ops->write(emitter->sink, event, emitter->err);
}

int emitter__send(struct emitter *emitter, struct event *event)
{
	event->time = emitter->time;
	event->cpu = emitter->cpu;
	emitter->counts[event->type]++;
	/* A sink may ask the model about the event's task, so that must exist when it is written.
	 */
	if (event->type == EVENT_EXIT)
		return write_event(emitter, event) ?: model__apply(emitter->model, event);
	return model__apply(emitter->model, event) ?: write_event(emitter, event);
}

int emitter__fork(struct emitter *emitter, uint32_t pid, uint32_t tid, struct task_event parent)
{
	struct event event = {.type = EVENT_FORK, .pid = pid, .tid = tid, .task = parent};

	return emitter__send(emitter, &event);
}

int emitter__comm(struct emitter *emitter, uint32_t pid, uint32_t tid, const char *name, bool exec)
{
	struct event event = {.type = EVENT_COMM, .pid = pid, .tid = tid, .comm = {name, exec}};

	return emitter__send(emitter, &event);
}

int emitter__exit(struct emitter *emitter, uint32_t pid, uint32_t tid, uint32_t ppid)
{
	struct event event = {
		.type = EVENT_EXIT, .pid = pid, .tid = tid, .task = {.ppid = ppid, .ptid = ppid}};

	return emitter__send(emitter, &event);
}

int emitter__map(struct emitter *emitter, uint32_t pid, uint32_t tid, const struct mapping *mapping)
{
	struct event event = {.type = EVENT_MAP, .pid = pid, .tid = tid, .map = *mapping};

	return emitter__send(emitter, &event);
}

static int note_hits(struct emitter *emitter, uint32_t pid, const uint64_t *frames, size_t depth)
{
	const struct process *process =
		depth ? model__process(emitter->model, pid, MODEL_NOW) : NULL;
	const struct maps *maps = process ? process__maps(process, MODEL_NOW) : NULL;
	const struct mapping *mapping = NULL;
	int ret = 0;

	for (size_t i = 0; i < depth && !ret; i++) {
		if (mapping && frames[i] >= mapping->start && frames[i] < mapping->end)
			continue;
		mapping = maps__find(maps, frames[i]);
		if (mapping && (mapping->prot & PROT_EXEC))
			ret = binaries__hit(emitter->binaries, pid, mapping);
		if (ret > 0)
			ret = emitter__send(emitter, &(struct event){.type = EVENT_BINARY,
								     .pid = pid,
								     .tid = pid,
								     .binary = mapping->image});
	}
	return ret;
}

/* Return addresses are among a stack's words, but only an unwinder could say which. */
static int note_stack_hits(struct emitter *emitter, uint32_t pid, const struct sample_event *sample)
{
	const uint32_t *halves = sample->stack;
	int ret;

	ret = note_hits(emitter, pid, sample->regs,
			(size_t)__builtin_popcountll(sample->regs_mask));
	if (sample->regs_abi != PERF_SAMPLE_REGS_ABI_32) {
		if (ret)
			return ret;
		return note_hits(emitter, pid, sample->stack,
				 sample->stack_size / sizeof(uint64_t));
	}
	for (size_t i = 0; i < sample->stack_size / sizeof(*halves) && !ret; i++)
		ret = note_hits(emitter, pid, &(uint64_t){halves[i]}, 1);
	return ret;
}

/*
 * In code without frame pointers, the kernel follows whatever the register holds, and can take any
 * eight bytes for a caller: a piece of an argument or of the environment, say. Cut the chain there.
 */
static uint32_t plausible_depth(const struct emitter *emitter, uint32_t pid,
				const struct sample_event *sample)
{
	const struct process *process = model__process(emitter->model, pid, MODEL_NOW);
	const struct maps *maps = process ? process__maps(process, MODEL_NOW) : NULL;
	const struct mapping *mapping = NULL;

	for (uint32_t depth = 1; depth < sample->user_depth; depth++) {
		/* A call may be a mapping's last instruction. */
		uint64_t call = sample->user_frames[depth] - 1;

		if (!mapping || call < mapping->start || call >= mapping->end)
			mapping = maps__find(maps, call);
		if (!mapping ||
		    !((mapping->prot & PROT_EXEC) || mapping->image->info.kind == IMAGE_UNCERTAIN))
			return depth;
	}
	return sample->user_depth;
}

int emitter__sample(struct emitter *emitter, uint32_t pid, uint32_t tid,
		    const struct sample_event *sample)
{
	struct event event = {.type = EVENT_SAMPLE, .pid = pid, .tid = tid, .sample = *sample};
	int ret;

	event.sample.user_depth = plausible_depth(emitter, pid, sample);
	ret = note_hits(emitter, KERNEL_PID, sample->kernel_frames, sample->kernel_depth);
	ret = ret ?: note_hits(emitter, pid, sample->user_frames, event.sample.user_depth);
	if (!ret && !(sample->in_kernel ? sample->kernel_depth : sample->user_depth))
		ret = note_hits(emitter, sample->in_kernel ? KERNEL_PID : pid, &sample->ip, 1);
	if (!ret && sample->regs)
		ret = note_stack_hits(emitter, pid, sample);
	return ret ?: emitter__send(emitter, &event);
}

static int restate_maps(struct emitter *emitter, const struct process *process)
{
	const struct image *program = process__generation(process, 0)->program;
	struct event event = {.type = EVENT_MAP, .pid = process__pid(process)};
	const struct mapping *mapping;
	int ret = 0;

	event.tid = event.pid == KERNEL_PID ? 0 : event.pid;
	/* Readers take the first map for the program's own, or for the kernel's. */
	for (int first = 1; first >= 0; first--) {
		maps__for_each(process__maps(process, MODEL_NOW), mapping) {
			event.map = *mapping;
			if (!ret && (mapping->image == program) == first)
				ret = write_event(emitter, &event);
		}
	}
	return ret;
}

static int restate_thread(struct emitter *emitter, const struct thread *thread)
{
	const struct process *process = thread__process(thread);
	struct event event = {
		.type = EVENT_FORK, .pid = process__pid(process), .tid = thread__tid(thread)};
	uint32_t parent = event.tid == event.pid ? process__ppid(process) : event.pid;
	int ret;

	event.task = (struct task_event){parent, parent, .no_maps = event.tid == event.pid};
	ret = write_event(emitter, &event);
	event.type = EVENT_COMM;
	event.comm = (struct comm_event){.name = thread__comm(thread, MODEL_NOW)};
	ret = ret ?: write_event(emitter, &event);
	return ret || event.tid != event.pid ? ret : restate_maps(emitter, process);
}

int emitter__restate(struct emitter *emitter)
{
	const struct process *process = model__process(emitter->model, KERNEL_PID, MODEL_NOW);
	int ret = process ? restate_maps(emitter, process) : 0;

	binaries__forget_hits(emitter->binaries);
	for (process = NULL; !ret && (process = model__next_process(emitter->model, process));) {
		const struct thread *thread = NULL;

		while (!ret && process__pid(process) != KERNEL_PID &&
		       (thread = process__next_thread(process, thread)))
			ret = restate_thread(emitter, thread);
	}
	return ret;
}
