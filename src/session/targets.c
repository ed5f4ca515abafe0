#include "session/targets.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "procfs/children.h"
#include "procfs/seed.h"
#include "session/cgroups.h"
#include "track/process_table.h"

static int find_leader(uint32_t id, const char *what, uint32_t *pid, struct error *err)
{
	int ret = procfs__leader_of(id, pid);

	if (ret == -ESRCH)
		return error__set(err, ret, "no such %s: '%u'", what, id);
	if (ret == -EACCES)
		return error__set(
			err, ret,
			"/proc hides the %s '%u' from this user; CAP_SYS_PTRACE would show it",
			what, id);
	return ret ? error__system(err, ret, "cannot read the %s '%u'", what, id) : 0;
}

/* -G and -u trace whichever processes belong to the cgroup or the user at the time. */
static bool is_by_membership(const struct targets *targets)
{
	return targets->config->cgroup || targets->config->by_user;
}

int targets__find(struct targets *targets, const struct targets_config *config, uint32_t command,
		  struct error *err)
{
	uint32_t pid;
	int ret = 0;

	*targets = (struct targets){.config = config, .all = config->all};
	targets->start_ticks = clock__read(CLOCK_BOOTTIME) / clock__ns_per_tick();
	for (size_t i = 0; i < config->pids.count && !ret; i++) {
		ret = find_leader(config->pids.items[i], "process", &pid, err);
		ret = ret ?: array__push(&targets->processes, pid);
	}
	ids__sort(&targets->processes);
	for (size_t i = 0; i < config->tids.count && !ret; i++) {
		struct target_thread thread = {.tid = config->tids.items[i]};

		ret = find_leader(thread.tid, "thread", &thread.pid, err);
		if (!ret && !ids__contain(&targets->processes, thread.pid))
			ret = array__push(&targets->threads, thread);
	}
	if (!ret && config->cgroup)
		ret = cgroups__find(config->cgroup, &targets->cgroup_path, &targets->cgroup_id,
				    err);
	if (!config->all && !is_by_membership(targets) && !config->pids.count &&
	    !config->tids.count)
		targets->command = command;
	return ret;
}

static bool has_thread(const struct targets *targets, uint32_t pid, uint32_t tid)
{
	for (size_t i = 0; i < targets->threads.count; i++)
		if (targets->threads.items[i].pid == pid &&
		    (!tid || targets->threads.items[i].tid == tid))
			return true;
	return false;
}

static int scan_pids(struct targets *targets, id_list *pids, bool full_rescan, struct scan *scan,
		     struct error *err)
{
	struct scan_request request = targets->request;
	int ret;

	ids__sort(pids);
	if (!(full_rescan && targets->all)) {
		if (!pids->count)
			return 0;
		request.pids = pids->items;
		request.pid_count = pids->count;
	}
	ret = capture__scan(targets->capture, &request, scan, err);
	/* Of a process that -t names, only the leader and those threads are recorded. */
	for (size_t i = 0; i < scan->processes.count; i++) {
		struct scanned_process *process = &scan->processes.items[i];
		size_t kept = 0;

		if (!has_thread(targets, process->pid, 0))
			continue;
		for (size_t t = 0; t < process->threads.count; t++)
			if (has_thread(targets, process->pid, process->threads.items[t].tid))
				process->threads.items[kept++] = process->threads.items[t];
		process->threads.count = kept;
	}
	return ret;
}

/* Traces a process and adds it to @pids. One beyond the pid_max of the start stays lost. */
static int take_in(struct targets *targets, uint32_t pid, id_list *pids)
{
	int ret = capture__trace(targets->capture, pid, TRACE_PROCESS);

	return ret == -ERANGE ? 0 : ret ?: array__push(pids, pid);
}

/* By name each time, as it may have been made again. Leaves *@id alone if there is none now. */
static int list_cgroup(const char *name, uint64_t *id, id_list *members)
{
	int fd = cgroups__open(name, id, &(struct error){0});
	int ret = fd >= 0 ? cgroups__list_processes(fd, members) : 0;

	io__close(&fd);
	return ret;
}

static int add_members(struct targets *targets, id_list *pids, uint64_t *cgroup_id)
{
	const struct targets_config *config = targets->config;
	id_list members = {0};
	int ret = 0;

	if (config->cgroup)
		ret = list_cgroup(targets->cgroup_path.data, cgroup_id, &members);
	else if (config->by_user)
		ret = procfs__list_by_user(config->uid, &members);
	for (size_t i = 0; i < members.count && !ret; i++)
		ret = take_in(targets, members.items[i], pids);
	free(members.items);
	return ret;
}

/*
 * A target that lives in its parent's space changes with it, so the parent's maps are traced too.
 * Returns 1 if there is such a parent that was not scanned.
 */
static int add_vm_parents(struct targets *targets, const struct scan *scan, id_list *pids)
{
	size_t before = pids->count;
	int ret = 0;

	for (size_t i = 0; i < scan->processes.count && !ret; i++) {
		const struct scanned_process *process = &scan->processes.items[i];
		struct target_thread parent = {process->ppid, process->ppid, .ended = true};

		if (!process->in_parents_space || !parent.pid || scan__find(scan, parent.pid) ||
		    has_thread(targets, parent.pid, 0))
			continue;
		ret = capture__trace(targets->capture, parent.pid, TRACE_SPACE);
		ret = ret ?: array__push(&targets->threads, parent);
		ret = ret ?: array__push(pids, parent.pid);
	}
	return ret ?: pids->count > before;
}

/*
 * Each generation is traced before its children are listed, so a child that is born meanwhile is
 * either listed or seen by the fork hook. The tracer is left out, or the run would never end.
 */
static int add_running_descendants(struct targets *targets, id_list *pids)
{
	id_list children = {0};
	size_t known;
	int ret;

	do {
		ids__sort(pids);
		known = pids->count;
		children.count = 0;
		ret = procfs__list_children(pids, &children);
		for (size_t i = 0; i < children.count && !ret; i++)
			if (children.items[i] != (uint32_t)getpid())
				ret = take_in(targets, children.items[i], pids);
		ids__sort(pids);
	} while (!ret && pids->count > known);
	free(children.items);
	return ret;
}

int targets__seed(struct targets *targets, struct capture *capture,
		  const struct scan_request *request, struct scan *scan, struct error *err)
{
	uint64_t cgroup_id = 0;
	id_list pids = {0};
	int ret;

	targets->capture = capture;
	targets->request = *request;
	ret = add_members(targets, &pids, &cgroup_id);
	/* The hooks follow it only if they saw it go. */
	if (!ret && cgroup_id != targets->cgroup_id) {
		free(pids.items);
		return error__set(
			err, -ENOENT,
			"the cgroup '%s' was removed while the run was starting; try again",
			targets->config->cgroup);
	}
	for (size_t i = 0; i < targets->processes.count && !ret; i++) {
		ret = capture__trace(capture, targets->processes.items[i], TRACE_PROCESS);
		ret = ret ?: array__push(&pids, targets->processes.items[i]);
	}
	if (!ret && targets->config->descendants)
		ret = add_running_descendants(targets, &pids);
	for (size_t i = 0; i < targets->threads.count && !ret; i++) {
		const struct target_thread *thread = &targets->threads.items[i];

		ret = capture__trace(capture, thread->pid, TRACE_SPACE);
		ret = ret ?: capture__trace(capture, thread->tid, TRACE_THREAD);
		ret = ret ?: array__push(&pids, thread->pid);
	}
	if (!ret && targets->command) {
		ret = capture__trace(capture, targets->command, TRACE_FROM_EXEC);
		ret = ret ?: array__push(&pids, targets->command);
	}
	ret = ret ?: scan_pids(targets, &pids, true, scan, err);
	while (!ret && !targets->all && (ret = add_vm_parents(targets, scan, &pids)) > 0) {
		scan__release(scan);
		ret = scan_pids(targets, &pids, true, scan, err);
	}
	free(pids.items);
	targets->request.deliver = NULL;
	if (!ret && targets->command && scan->processes.count) {
		/* Until its exec it is a copy of the tracer, whose maps are of no interest. */
		__typeof__(scan->processes.items->maps) *maps = &scan->processes.items->maps;

		while (maps->count)
			image__put(maps->items[--maps->count].image);
	}
	return ret ? error__system(err, ret, "cannot trace the targets") : 0;
}

static int add_children(const struct scanned_process *process, id_list *pids)
{
	struct buffer text = {0};
	int ret = 0;

	for (size_t i = 0; i <= process->threads.count && !ret; i++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/%u/task/%u/children", process->pid,
			 i ? process->threads.items[i - 1].tid : process->pid);
		if (!io__read_file(AT_FDCWD, path, &text) &&
		    ids__parse(pids, text.data, 1) == -ENOMEM)
			ret = -ENOMEM;
	}
	buffer__release(&text);
	return ret;
}

/* If the fork hook itself was skipped, a child is not even marked as traced. Look for those. */
static int add_descendants(struct targets *targets, id_list *pids, struct error *err)
{
	struct scan_request request = {.workers = targets->request.workers};
	id_list generation = {0};
	bool traced = true;
	int ret = 0;

	for (uint32_t pid = 0; !ret && (pid = capture__next_traced(targets->capture, pid));)
		ret = array__push(&generation, pid);
	for (; generation.count && !ret; traced = false) {
		struct scan found = {0};

		request.pids = generation.items;
		request.pid_count = generation.count;
		ret = procfs__scan(&request, &found, err);
		generation.count = 0;
		for (size_t i = 0; i < found.processes.count && !ret; i++) {
			const struct scanned_process *process = &found.processes.items[i];

			if (!traced && (process->start_ticks <= targets->start_ticks ||
					capture__next_traced(targets->capture, process->pid - 1) ==
						process->pid))
				continue;
			ret = take_in(targets, process->pid, pids);
			ret = ret ?: add_children(process, &generation);
		}
		ids__sort(&generation);
		scan__release(&found);
	}
	free(generation.items);
	return ret;
}

int targets__rescan(struct targets *targets, id_list *pids, bool full_rescan, struct scan *scan,
		    struct error *err)
{
	int ret = 0;

	if (full_rescan && !targets->all)
		ret = is_by_membership(targets) ? add_members(targets, pids, &(uint64_t){0})
						: add_descendants(targets, pids, err);
	return ret ?: scan_pids(targets, pids, full_rescan, scan, err);
}

int targets__follow(struct targets *targets, const struct change *change)
{
	int ret = 0;

	if (change->type != CHANGE_EXIT && change->type != CHANGE_EXEC)
		return 0;
	for (size_t i = 0; i < targets->threads.count && !ret; i++) {
		struct target_thread *thread = &targets->threads.items[i];

		if (thread->pid != change->pid || thread->ended)
			continue;
		if (change->type == CHANGE_EXIT) {
			thread->ended = thread->tid == change->tid || change->task.last;
		} else if (thread->tid != thread->pid) {
			/* It outlived an exec, so it made it, and now has the leader's id. */
			thread->tid = thread->pid;
			ret = capture__trace(targets->capture, thread->tid, TRACE_THREAD);
		}
	}
	return ret;
}

bool targets__are_gone(const struct targets *targets, const struct tracker *tracker)
{
	const struct tracked_process *process;

	if (targets->all || is_by_membership(targets) || rescan__is_pending(tracker))
		return false;
	for (size_t i = 0; i < targets->threads.count; i++) {
		const struct target_thread *thread = &targets->threads.items[i];

		process = process_table__find(tracker, thread->pid);
		if (process && !thread->ended &&
		    tracked_process__has_thread(process, thread->tid) &&
		    !(thread->tid == thread->pid && process->leader_gone))
			return false;
	}
	for (process = NULL; (process = process_table__next(tracker, process));)
		if (!has_thread(targets, process->pid, 0))
			return false;
	return true;
}

void targets__release(struct targets *targets)
{
	buffer__release(&targets->cgroup_path);
	free(targets->processes.items);
	free(targets->threads.items);
}
