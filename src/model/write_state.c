/* What is alive in a model, as the events that would build it again. */
#include "model/tasks.h"

static int write_maps(const struct process *process, struct sink *sink, struct error *err)
{
	struct event event = {.type = EVENT_MAP, .pid = process->pid.id};
	const struct mapping *mapping;
	int ret = 0;

	event.tid = event.pid == KERNEL_PID ? 0 : event.pid;
	/* Readers take the first map for the program's own, or for the kernel's. */
	for (int first = 1; first >= 0; first--) {
		maps__for_each(process->version.maps, mapping) {
			event.map = *mapping;
			if (!ret &&
			    (mapping->image == process->generation.record->program) == first)
				ret = sink__write(sink, &event, err);
		}
	}
	return ret;
}

static int write_thread(const struct thread *thread, struct sink *sink, struct error *err)
{
	const struct process *process = thread->process;
	uint32_t pid = process->pid.id, tid = thread->pid.id;
	uint32_t parent = tid == pid ? process->ppid : pid;
	struct event fork = {EVENT_FORK, .pid = pid, tid,
			     .task = {parent, parent, .no_maps = tid == pid}};
	struct event comm = {EVENT_COMM, .pid = pid, tid, .comm.name = thread->name.text};
	struct event args = {EVENT_ARGS, .pid = pid, tid, .args = process->generation.record->args};
	int ret = sink__write(sink, &fork, err) ?: sink__write(sink, &comm, err);

	if (!ret && tid == pid && args.args)
		ret = sink__write(sink, &args, err);
	return ret || tid != pid ? ret : write_maps(process, sink, err);
}

int model__write_state(const struct model *model, struct sink *sink, struct error *err)
{
	const struct process *kernel = model__process(model, KERNEL_PID, MODEL_NOW);
	int ret = kernel ? write_maps(kernel, sink, err) : 0;

	for (const struct process *process = model->first; process; process = process->next) {
		const struct thread *thread = NULL;

		while (!ret && process != kernel &&
		       (thread = process__next_thread(process, thread)))
			ret = write_thread(thread, sink, err);
	}
	return ret;
}
