#include "track/tracker.h"

#include <errno.h>

#include "base/macros.h"
#include "bpf/messages.h"
#include "event/command_line.h"
#include "track/process_table.h"

#define PLACEHOLDER_NAME "[unknown]"

int tracker__init(struct tracker *tracker)
{
	tracker->model = model__new_extended(MODEL_PRESENT, sizeof(struct tracked_process));
	tracker->uncertain = image__new(
		&(struct image_info){.name = IMAGE_NAME_UNCERTAIN, .kind = IMAGE_UNCERTAIN});
	return tracker->model && tracker->uncertain ? 0 : -ENOMEM;
}

int tracker__emit(struct tracker *tracker, struct event event)
{
	event.time = tracker->time;
	event.cpu = tracker->cpu;
	tracker->counts[event.type]++;
	if (event.type == EVENT_SAMPLE)
		model__describe_sample(tracker->model, &event);
	else if (event.type == EVENT_LOST)
		*(event.lost.samples ? &tracker->lost_samples : &tracker->lost_changes) +=
			event.lost.count;
	if (model__apply(tracker->model, &event))
		return -ENOMEM;
	model__describe_change(tracker->model, &event);
	return sink__write(tracker->sink, &event, tracker->err);
}

static bool is_lossy(const struct tracker *tracker, uint32_t pid)
{
	return tracker->time < rescan__lossy_until(tracker, pid);
}

/* What a new process or program starts with is not to be trusted while changes are being lost. */
static int start_afresh(struct tracker *tracker, uint32_t pid)
{
	rescan__cancel(tracker, pid);
	return is_lossy(tracker, pid)
		       ? rescan__after_loss(tracker, pid, tracker->rescans.lossy_until)
		       : 0;
}

/* A hook has mentioned the thread, which may be new to us. */
static int meet_thread(struct tracked_process *process, uint32_t tid, uint32_t ptid,
		       const char *comm)
{
	if (tracked_process__has_thread(process, tid))
		return 0;
	return tracked_process__add_thread(process, tid, ptid, comm)
		       ?: rescan__note_thread(process->space.tracker, process->pid, tid);
}

static int fork_thread(struct tracked_process *process, const struct change *change)
{
	const struct task_change *task = &change->task;
	int ret = 0;

	if (task->ptid && task->ppid == change->pid &&
	    !tracked_process__has_thread(process, change->tid))
		ret = meet_thread(process, task->ptid, 0, task->comm);
	return ret ?: meet_thread(process, change->tid, task->ptid, task->comm);
}

static int fork_process(struct tracker *tracker, const struct change *change)
{
	const struct task_change *task = &change->task;
	struct tracked_process *child = process_table__find(tracker, change->pid), *parent;
	int ret = 0;

	parent = task->ppid != change->pid ? process_table__find(tracker, task->ppid) : NULL;
	if (child && child->identity.start_ticks >= task->start_ticks) {
		/* A scan saw it first, perhaps after an exec that is still to be reported. */
		if (parent && task->shares_space &&
		    child->identity.start_ticks == task->start_ticks)
			return address_space__share(&child->space, &parent->space);
		return 0;
	}
	if (parent && task->ptid && task->ptid != change->pid)
		ret = meet_thread(parent, task->ptid, 0, task->comm);
	if (!ret)
		ret = process_table__add(
			tracker, change->pid,
			(struct task_event){task->ppid, task->ptid, .no_maps = !parent}, task->comm,
			IDENTITY_OF(task), &child);
	ret = ret ?: start_afresh(tracker, change->pid);
	if (ret || !(task->shares_space || task->inherits_maps))
		return ret;

	/* No snapshot follows, so it knows what its parent knows. */
	if (parent && task->shares_space)
		return address_space__share(&child->space, &parent->space);
	return parent && !rescan__is_requested(tracker, parent->pid)
		       ? 0
		       : rescan__request(tracker, change->pid);
}

/* Whether the scan came after this exec. To act on it would end the new program's threads. */
static bool scan_shows(const struct tracked_process *process, const struct change *exec)
{
	return exec->time < process->scan_began ||
	       (exec->time < process->scan_ended &&
		process->identity.start_code == exec->task.start_code &&
		process->identity.start_stack == exec->task.start_stack);
}

static int emit_args(struct tracker *tracker, const struct change *exec)
{
	struct event event = {EVENT_ARGS, .pid = exec->pid, exec->pid};
	struct buffer line = {0};
	int ret;

	if (!exec->task.arguments_size)
		return 0;
	command_line__format(&line, exec->task.arguments, exec->task.arguments_size);
	event.args = buffer__string(&line);
	ret = buffer__status(&line) ?: tracker__emit(tracker, event);
	buffer__release(&line);
	return ret;
}

static int exec(struct tracker *tracker, struct tracked_process *process,
		const struct change *change)
{
	if (!scan_shows(process, change))
		return tracked_process__exec(process, change->task.comm, IDENTITY_OF(&change->task))
			       ?: emit_args(tracker, change) ?: start_afresh(tracker, change->pid);
	/* Another scan clears up after what the hooks reported of the old program. */
	process->leader_gone = false;
	address_space__unshare(&process->space);
	return rescan__request(tracker, change->pid);
}

/* A new thread, an exec, a rename or a join. Each announces its process, if that is new. */
static int change_task(struct tracker *tracker, const struct change *change)
{
	const struct task_change *task = &change->task;
	struct tracked_process *process =
		process_table__identify(tracker, change->pid, IDENTITY_OF(task));
	struct event rename = {EVENT_COMM, .pid = change->pid, change->tid,
			       .comm.name = task->comm};
	uint32_t ppid = change->type == CHANGE_FORK ? 0 : task->ppid;

	/* It concerns an earlier owner of the pid than the one which a scan found. */
	if (process && process->identity.start_ticks > task->start_ticks)
		return 0;
	if (!process || process->identity.start_ticks < task->start_ticks) {
		int ret = process_table__add(tracker, change->pid,
					     (struct task_event){ppid, ppid, .no_maps = true},
					     task->comm, IDENTITY_OF(task), &process);

		/* A join's maps follow, but only a scan finds those that share its space. */
		ret = ret ?: rescan__request(tracker, change->pid);
		if (ret)
			return ret;
	}
	if (change->type == CHANGE_FORK)
		return fork_thread(process, change);
	if (change->type == CHANGE_EXEC)
		return exec(tracker, process, change);
	if (change->type == CHANGE_RENAME && tracked_process__has_thread(process, change->tid))
		return tracker__emit(tracker, rename)
			       ?: rescan__note_thread(tracker, change->pid, change->tid);
	return meet_thread(process, change->tid, 0, task->comm);
}

static int exit_thread(struct tracker *tracker, const struct change *change)
{
	struct tracked_process *process = process_table__find(tracker, change->pid);
	int ret = 0;

	if (process && process->identity.start_ticks > change->task.start_ticks)
		return 0;
	/*
	 * Threads that exit together can report after the last of them, so no process is added
	 * here. But a scan that is under way may have found it, and must not bring it back.
	 */
	if (change->task.last)
		rescan__cancel(tracker, change->pid);
	if (process) {
		process->ppid = change->task.ppid;
		if (change->task.last)
			return tracked_process__end(process);
		ret = meet_thread(process, change->tid, 0, change->task.comm)
			      ?: tracked_process__end_thread(process, change->tid);
	}
	return ret ?: rescan__note_thread(tracker, change->pid, change->tid);
}

/* Only processes with one ancestor's stack can share a space, and the kernel says if they do. */
static int find_sharers(struct tracker *tracker, struct tracked_process *process)
{
	struct tracked_process *other = NULL;
	int ret = 0;

	process->space.sharers_unknown = false;
	while (!ret && tracker->share_space && (other = process_table__next(tracker, other)))
		if (other != process &&
		    other->identity.start_stack == process->identity.start_stack &&
		    tracker->share_space(process->pid, other->pid))
			ret = address_space__share(&process->space, &other->space);
	return ret;
}

/* Applies the change to one of the processes that share the space, if it can be trusted. */
static int apply_range(struct address_space *space, const struct change *change, bool trusted)
{
	const struct tracked_process *process = CONTAINER_OF(space, struct tracked_process, space);
	const struct range_change *range = &change->range;
	struct snapshot snapshot = {{range->start, range->end},
				    range->maps,
				    range->count,
				    process->identity.start_code};
	bool overtaken = range->unlocked_at && range->unlocked_at < space->unlocked_at;
	uint32_t tid = tracked_process__has_thread(process, change->tid) ? change->tid : space->pid;

	space->unlocked_at = MAX(space->unlocked_at, range->unlocked_at);
	if (!trusted || overtaken)
		return address_space__mark_uncertain(space, snapshot.range)
			       ?: rescan__request(space->tracker, space->pid);
	return address_space__apply(space, tid, snapshot)
		       ?: rescan__note_range(space->tracker, space->pid, snapshot.range);
}

static int change_range(struct tracker *tracker, const struct change *change)
{
	const struct range_change *range = &change->range;
	struct tracked_process *process = process_table__find(tracker, change->pid);
	struct tracked_process *owner =
		range->owner ? process_table__find(tracker, range->owner) : NULL;
	struct snapshot vsyscall = {{SPACE_END, UINT64_MAX}, .maps = tracker->vsyscall};
	/* The changes of a sharer that is not yet known would not reach this process. */
	bool trusted = !range->unread && (owner || !range->owner);
	int ret = process ? 0 : rescan__request(tracker, change->pid);
	struct address_space *space;

	process = process ?: owner;
	if (!ret && owner)
		ret = address_space__share(&process->space, &owner->space);
	if (!ret && process && range->maybe_shared && process->space.sharers_unknown)
		ret = find_sharers(tracker, process);
	if (ret || !process)
		return ret;
	if (is_lossy(tracker, process->pid))
		return rescan__after_loss(tracker, process->pid, tracker->rescans.lossy_until);
	space = &process->space;
	do
		ret = apply_range(space, change, trusted);
	while (!ret && (space = space->next) != &process->space);
	if (ret || range->end != SPACE_END)
		return ret;
	vsyscall.count = tracker->vsyscall && process->identity.start_stack > UINT32_MAX;
	return address_space__apply(space, process->pid, vsyscall);
}

/*
 * A task whose fork was lost. perf keeps the maps of the id's last owner until a FORK wipes them,
 * so where there was one, a FORK must come before the first sample. Otherwise that waits for a
 * later change or the rescan, which know the parent.
 */
static int add_placeholder(struct tracker *tracker, uint32_t pid, uint32_t tid)
{
	struct tracked_process *process = process_table__find(tracker, pid);
	int ret = 0;

	if (!process_table__had_id(tracker, tid) &&
	    (process || !process_table__had_id(tracker, pid)))
		return rescan__is_requested(tracker, pid) ? 0 : rescan__request(tracker, pid);
	if (!process) {
		ret = process_table__add(tracker, pid, (struct task_event){.no_maps = true},
					 PLACEHOLDER_NAME, (struct process_identity){0}, &process);
		if (ret)
			return ret;
		process->placeholder = true;
	}
	if (tid != pid)
		ret = tracked_process__add_thread(process, tid, 0, PLACEHOLDER_NAME);
	return ret ?: rescan__request(tracker, pid);
}

static int sample(struct tracker *tracker, const struct change *change)
{
	const struct tracked_process *process = process_table__find(tracker, change->pid);
	bool known = process && tracked_process__has_thread(process, change->tid);
	struct event event = {EVENT_SAMPLE, .pid = change->pid, change->tid,
			      .sample = change->sample.event};
	int ret = 0;

	/* After its EXIT, no reader can be relied on to look in the right maps. */
	if (!known && change->sample.untracked) {
		event.sample.depth = event.sample.kernel_depth;
		event.sample.raw = NULL;
	} else if (!known && change->tid) { /* the idle task, 0, has no FORK and no maps */
		ret = add_placeholder(tracker, change->pid, change->tid);
	}
	return ret ?: tracker__emit(tracker, event);
}

int tracker__change(struct tracker *tracker, const struct change *change)
{
	int ret = rescan__catch_up(tracker, change->time);

	if (ret)
		return ret;
	tracker->time = MAX(tracker->time, change->time);
	tracker->cpu = change->cpu;
	switch (change->type) {
	case CHANGE_FORK:
		return change->pid == change->tid ? fork_process(tracker, change)
						  : change_task(tracker, change);
	case CHANGE_EXEC:
	case CHANGE_RENAME:
	case CHANGE_JOIN:
		return change_task(tracker, change);
	case CHANGE_EXIT:
		return exit_thread(tracker, change);
	case CHANGE_RANGE:
		return change_range(tracker, change);
	case CHANGE_SAMPLE:
		return sample(tracker, change);
	case CHANGE_LOST:
		return tracker__emit(tracker,
				     (struct event){.type = EVENT_LOST, .lost = change->lost});
	case CHANGE_RESCAN:
		return change->rescan.all
			       ? rescan__all_after_loss(tracker, change->rescan.until)
			       : rescan__after_loss(tracker, change->pid, change->rescan.until);
	default:
		return 0;
	}
}

void tracker__release(struct tracker *tracker)
{
	rescans__release(&tracker->rescans);
	model__free(tracker->model);
	buffer__release(&tracker->used_ids);
	image__put(tracker->uncertain);
}
