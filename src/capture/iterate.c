#include "capture/iterate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/crew.h"
#include "base/ids.h"
#include "base/io.h"
#include "base/macros.h"
#include "procfs/seed.h"
#include "procfs/sharing.h"

#define READ_SIZE (64U << 10)
#define FEW_PROCESSES 16

struct iteration {
	struct programs *programs;
	struct decoder *decoder;
	const struct scan_request *request;
	struct scan *scan;
	struct table kernel_threads; /* by pid */
	struct scanned_process *current;
	struct buffer tasks, mappings; /* as the iterators wrote them */
	bool side_by_side;
	struct decoded_file files[LISTED_FILES];
};

static int by_process(const void *left, const void *right)
{
	const struct message *a = left, *b = right;

	return COMPARE(a->pid, b->pid)
		       ?: COMPARE(a->tid != a->pid, b->tid != b->pid) ?: COMPARE(a->tid, b->tid);
}

/* An iterator that has passed a million objects without a word asks to be called again. */
static ssize_t read_more(int fd, struct buffer *bytes)
{
	void *end = buffer__reserve(bytes, READ_SIZE);
	ssize_t count;

	if (!end)
		return -ENOMEM;
	do
		count = read(fd, end, READ_SIZE);
	while (count < 0 && (errno == EAGAIN || errno == EINTR));
	if (count < 0)
		return -errno;
	bytes->size += (size_t)count;
	return count;
}

static int add_task(struct iteration *it, const struct task_message *message)
{
	__typeof__(it->scan->processes) *processes = &it->scan->processes;
	struct scanned_process *process =
		processes->count ? &processes->items[processes->count - 1] : NULL;
	struct scanned_thread thread = {.tid = message->head.tid};
	bool exiting = message->head.flags & TASK_EXITING;
	struct task_change task;

	decoder__task(it->decoder, message, &task);
	if (!process || process->pid != message->head.pid) {
		struct scanned_process next = {
			.pid = message->head.pid,
			.ppid = task.ppid,
			.leader_gone = exiting || thread.tid != message->head.pid,
			.in_parents_space = message->head.flags & TASK_IN_PARENTS_SPACE,
			.began = message->head.time + (uint64_t)it->decoder->monotonic_offset,
			.start_ticks = task.start_ticks,
			.start_code = task.start_code,
			.start_stack = task.start_stack,
		};

		memcpy(next.comm, task.comm, COMM_SIZE);
		if (array__reserve(processes, 1) || !processes->items)
			return -ENOMEM;
		process = &processes->items[processes->count++];
		*process = next;
		if ((message->head.flags & TASK_NO_SPACE) &&
		    table__put(&it->kernel_threads, process->pid, it))
			return -ENOMEM;
	}
	/* A thread of a later program than the leader showed is left to the hooks. */
	if (thread.tid == process->pid || exiting || task.start_stack != process->start_stack)
		return 0;
	memcpy(thread.comm, task.comm, COMM_SIZE);
	return array__push(&process->threads, thread);
}

static int list_tasks(struct iteration *it)
{
	int fd = programs__list_tasks(it->programs), ret = 0;
	const struct scan_request *request = it->request;
	const struct task_message *tasks;
	struct table wanted = {0};
	ssize_t count = fd;

	while (fd >= 0 && (count = read_more(fd, &it->tasks)) > 0)
		;
	io__close(&fd);
	if (count < 0)
		return (int)count;
	tasks = (const void *)it->tasks.data;
	count = (ssize_t)(it->tasks.size / sizeof(*tasks));
	qsort(it->tasks.data, (size_t)count, sizeof(*tasks), by_process);
	for (size_t i = 0; i < request->pid_count && !ret; i++)
		ret = table__put(&wanted, request->pids[i], it);
	for (ssize_t i = 0; i < count && !ret; i++)
		if (!request->pids || table__get(&wanted, tasks[i].head.pid))
			ret = add_task(it, &tasks[i]);
	table__release(&wanted);
	return ret;
}

/* Takes one of the mapping iterator's records. */
static int add_mapping(struct iteration *it, struct input *input)
{
	const struct listed_mapping *head = (const void *)input->at;
	struct mapping mapping;
	struct input entry;
	int ret = 0;

	if (input->left < sizeof(*head))
		return -EAGAIN;
	entry = (struct input){input->at + sizeof(*head), input->left - sizeof(*head)};
	if (!head->failed)
		ret = decoder__entry(it->decoder, &entry, &it->files[head->slot % LISTED_FILES],
				     &mapping);
	if (ret)
		return ret;
	*input = entry;
	if (!it->current || it->current->pid != head->pid)
		it->current = scan__find(it->scan, head->pid);
	if (!it->current)
		return 0;
	if (!head->failed)
		return scanned_process__add_map(it->current, &mapping);
	it->current->maps_denied = true;
	return 0;
}

static int list_mappings_of(struct iteration *it, uint32_t pid)
{
	struct listing *listing = programs__listing(it->programs);
	int fd = programs__list_mappings(it->programs, pid);
	ssize_t count = 0;

	/* Before Linux 6.1 one process cannot be asked for. Without maps, it goes to /proc. */
	if (fd < 0)
		return pid ? 0 : fd;
	listing->task = listing->done = 0;
	while (!listing->done && (count = read_more(fd, &it->mappings)) > 0)
		;
	close(fd);
	return (int)MIN(count, 0);
}

static int list_mappings(struct iteration *it)
{
	const struct scan_request *request = it->request;
	int ret = 0;

	*programs__listing(it->programs) = (struct listing){0};
	if (!request->pids)
		return list_mappings_of(it, 0);
	for (size_t i = 0; i < request->pid_count && !ret; i++)
		if (it->side_by_side || scan__find(it->scan, request->pids[i]))
			ret = list_mappings_of(it, request->pids[i]);
	return ret;
}

static int list_half(void *it, size_t half, unsigned int worker)
{
	return half ? list_tasks(it) : list_mappings(it);
}

static int list_both(struct iteration *it)
{
	struct input input;
	struct crew *crew;
	int ret;

	/* Of many pids, most are usually gone, and the list of tasks tells which. */
	it->side_by_side = it->request->pid_count <= FEW_PROCESSES;
	if (it->side_by_side) {
		crew = crew__new(MIN(it->request->workers, 2));
		ret = crew ? crew__run(crew, 0, 2, list_half, it) : -ENOMEM;
		crew__free(crew);
	} else {
		ret = list_tasks(it) ?: list_mappings(it);
	}
	for (input = (struct input){it->mappings.data, it->mappings.size}; input.left && !ret;)
		ret = add_mapping(it, &input);
	return ret;
}

/* Dead leaders, processes in mid-exec and those that could not be named. */
static bool needs_procfs(const struct iteration *it, const struct scanned_process *process)
{
	if (process->leader_gone)
		return true;
	return !table__get(&it->kernel_threads, process->pid) &&
	       (process->maps_denied || !process->maps.count || !process->start_code);
}

static int complete(struct iteration *it, const struct mapping *gate, struct error *err)
{
	__typeof__(it->scan->processes) *processes = &it->scan->processes;
	struct scan_request request = *it->request;
	id_list pids = {0};
	struct scan rest = {0};
	size_t kept = 0;
	int ret = 0;

	for (size_t i = 0; i < processes->count && !ret; i++) {
		struct scanned_process *process = &processes->items[i];

		if (needs_procfs(it, process))
			ret = array__push(&pids, process->pid);
		else if (gate && process->start_stack > UINT32_MAX)
			ret = scanned_process__add_map(process, gate);
	}
	request.pids = pids.items;
	request.pid_count = pids.count;
	if (!ret && pids.count)
		ret = procfs__scan(&request, &rest, err);
	procfs__find_sharers(&rest);
	for (size_t i = 0, next = 0; i < processes->count && !ret; i++) {
		struct scanned_process process = processes->items[i], *again;

		if (next < pids.count && pids.items[next] == process.pid) {
			again = scan__find(&rest, pids.items[next++]);
			scanned_process__release(&process);
			if (!again)
				continue;
			process = *again;
			*again = (struct scanned_process){.pid = process.pid};
		}
		processes->items[kept++] = process;
	}
	if (!ret)
		processes->count = kept;
	scan__release(&rest);
	free(pids.items);
	return ret;
}

int iterate__scan(struct programs *programs, struct decoder *decoder, const struct mapping *gate,
		  const struct scan_request *request, struct scan *scan, struct error *err)
{
	struct iteration it = {
		.programs = programs, .decoder = decoder, .request = request, .scan = scan};
	uint64_t ended;
	int ret = list_both(&it) ?: complete(&it, gate, err);

	ended = clock__now();
	for (size_t i = 0; i < scan->processes.count; i++)
		scan->processes.items[i].ended = ended;
	table__release(&it.kernel_threads);
	buffer__release(&it.tasks);
	buffer__release(&it.mappings);
	if (!ret)
		return 0;
	scan__release(scan);
	return error__system(err, ret, "cannot read the BPF iterators");
}
