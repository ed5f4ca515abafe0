#include "track/rescan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "track/process_table.h"

void pending_rescan__reset(struct pending_rescan *rescan)
{
	free(rescan->newer_ranges.items);
	table__release(&rescan->newer_threads);
	*rescan = (struct pending_rescan){.pid = rescan->pid, .lossy_until = rescan->lossy_until};
}

static void free_pending(struct pending_rescan *rescan)
{
	if (rescan)
		pending_rescan__reset(rescan);
	free(rescan);
}

static struct pending_rescan *find(const struct tracker *tracker, uint32_t pid)
{
	return table__get(&tracker->rescans.pending, pid);
}

/* Asks for a scan that begins after @time. NULL without memory. */
static struct pending_rescan *request(struct tracker *tracker, uint32_t pid, uint64_t time)
{
	struct pending_rescan *rescan = find(tracker, pid);

	if (!rescan) {
		rescan = calloc(1, sizeof(*rescan));
		if (!rescan || table__put(&tracker->rescans.pending, pid, rescan)) {
			free(rescan);
			return NULL;
		}
		rescan->pid = pid;
	}
	if (time >= tracker->rescans.began)
		pending_rescan__reset(rescan);
	return rescan;
}

int rescan__request(struct tracker *tracker, uint32_t pid)
{
	return request(tracker, pid, tracker->time) ? 0 : -ENOMEM;
}

static int mark_and_request(struct tracker *tracker, uint32_t pid, uint64_t until)
{
	struct tracked_process *process = process_table__find(tracker, pid);
	struct pending_rescan *rescan = request(tracker, pid, until);

	if (!rescan)
		return -ENOMEM;
	rescan->lossy_until = MAX(rescan->lossy_until, until);
	return process ? address_space__mark_uncertain(&process->space, WHOLE_SPACE) : 0;
}

int rescan__after_loss(struct tracker *tracker, uint32_t pid, uint64_t until)
{
	struct tracked_process *process = process_table__find(tracker, pid);
	struct address_space *sharer;
	int ret = mark_and_request(tracker, pid, until);

	/*
	 * What was lost may be an exec, so they no longer count as sharing until that is seen anew.
	 */
	while (!ret && process && (sharer = process->space.next) != &process->space) {
		address_space__unshare(sharer);
		ret = mark_and_request(tracker, sharer->pid, until);
	}
	return ret;
}

int rescan__all_after_loss(struct tracker *tracker, uint64_t until)
{
	struct tracked_process *process = NULL;
	struct pending_rescan *rescan;
	int ret = 0;

	tracker->rescans.lossy_until = MAX(tracker->rescans.lossy_until, until);
	tracker->rescans.full = true;
	table__for_each(&tracker->rescans.pending, rescan)
		pending_rescan__reset(rescan);
	while (!ret && (process = process_table__next(tracker, process)))
		ret = rescan__after_loss(tracker, process->pid, until);
	return ret;
}

uint64_t rescan__lossy_until(const struct tracker *tracker, uint32_t pid)
{
	const struct pending_rescan *rescan = find(tracker, pid);

	return MAX(tracker->rescans.lossy_until, rescan ? rescan->lossy_until : 0);
}

bool rescan__is_requested(const struct tracker *tracker, uint32_t pid)
{
	return find(tracker, pid);
}

bool rescan__is_pending(const struct tracker *tracker)
{
	return tracker->rescans.pending.count || tracker->rescans.full;
}

void rescan__cancel(struct tracker *tracker, uint32_t pid)
{
	if (tracker->time >= rescan__lossy_until(tracker, pid))
		free_pending(table__remove(&tracker->rescans.pending, pid));
}

static struct pending_rescan *being_scanned(const struct tracker *tracker, uint32_t pid)
{
	struct pending_rescan *rescan = find(tracker, pid);

	return rescan && rescan->scanned && tracker->time >= tracker->rescans.began ? rescan : NULL;
}

int rescan__note_range(struct tracker *tracker, uint32_t pid, struct address_range range)
{
	struct pending_rescan *rescan = being_scanned(tracker, pid);

	return rescan ? array__push(&rescan->newer_ranges, range) : 0;
}

int rescan__note_thread(struct tracker *tracker, uint32_t pid, uint32_t tid)
{
	struct pending_rescan *rescan = being_scanned(tracker, pid);

	return rescan ? table__put(&rescan->newer_threads, tid, rescan) : 0;
}

int rescan__list(const struct tracker *tracker, id_list *pids)
{
	const struct pending_rescan *rescan;
	int ret = 0;

	table__for_each(&tracker->rescans.pending, rescan)
		ret = ret ?: array__push(pids, rescan->pid);
	return ret;
}

int rescan__offer(struct tracker *tracker, struct scan *scan, uint64_t began, uint64_t ended,
		  bool full)
{
	struct rescans *all = &tracker->rescans;
	struct pending_rescan *rescan;

	scan__release(&all->scan);
	all->scan = *scan;
	*scan = (struct scan){0};
	all->began = began;
	all->ended = ended;
	all->full &= !full;
	for (size_t i = 0; i < all->scan.processes.count; i++)
		if (!request(tracker, all->scan.processes.items[i].pid, began))
			return -ENOMEM;
	table__for_each(&all->pending, rescan) {
		pending_rescan__reset(rescan);
		rescan->scanned = true;
	}
	return 0;
}

/*
 * After the whole scan is applied, as a parent may come after its child. In a rescan, each has
 * missed the other's changes during the scan, so both need another.
 */
static int link_sharers(struct tracker *tracker, const struct scan *scan, bool is_seed)
{
	int ret = 0;

	for (size_t i = 0; i < scan->processes.count && !ret; i++) {
		const struct scanned_process *found = &scan->processes.items[i];
		struct tracked_process *child = process_table__find(tracker, found->pid);
		struct tracked_process *parent = process_table__find(tracker, found->ppid);

		/* It may have gone on to an exec or its end since. */
		if (!found->in_parents_space || !child ||
		    child->identity.start_ticks != found->start_ticks ||
		    child->identity.start_stack != found->start_stack ||
		    !child->space.sharers_unknown ||
		    (parent && address_space__is_shared_with(&child->space, &parent->space)))
			continue;
		/* Until the parent's own rescan comes, its changes do not reach the child. */
		if (!parent || parent->identity.start_stack != found->start_stack) {
			if (find(tracker, found->ppid))
				ret = mark_and_request(tracker, child->pid, 0);
			continue;
		}
		if (!is_seed)
			ret = mark_and_request(tracker, child->pid, 0)
				      ?: mark_and_request(tracker, parent->pid, 0);
		ret = ret ?: address_space__share(&child->space, &parent->space);
	}
	return ret;
}

int tracker__seed_some(struct tracker *tracker, const struct scanned_process *processes,
		       size_t count)
{
	int ret = 0;

	for (size_t i = 0; i < count && !ret; i++)
		if (!processes[i].delivered)
			ret = process_table__apply_scan(tracker, &processes[i],
							&(struct pending_rescan){0});
	return ret;
}

int tracker__seed(struct tracker *tracker, const struct scan *scan)
{
	return tracker__seed_some(tracker, scan->processes.items, scan->processes.count)
		       ?: link_sharers(tracker, scan, true);
}

/*
 * If a missed fork or exec is about to wipe what the hooks reported during the scan, the scan alone
 * is not enough. Nor is one that caught the process in the middle of an exec.
 */
static int apply_rescan(struct tracker *tracker, const struct scanned_process *found,
			struct pending_rescan *rescan)
{
	const struct tracked_process *process = process_table__find(tracker, found->pid);
	bool same = process &&
		    !memcmp(&process->identity, &IDENTITY_OF(found), sizeof(process->identity));
	bool wiped = !same && (rescan->newer_ranges.count || rescan->newer_threads.count);
	bool in_exec = !found->start_code && found->maps.count && !found->maps_denied;
	int ret = in_exec ? 0 : process_table__apply_scan(tracker, found, rescan);

	pending_rescan__reset(rescan);
	if (wiped || in_exec)
		return ret ?: mark_and_request(tracker, found->pid, 0);
	tracker->repaired++;
	free_pending(table__remove(&tracker->rescans.pending, found->pid));
	return ret;
}

static bool drop_if_scanned(void *value, void *context)
{
	struct pending_rescan *rescan = value;
	bool scanned = rescan->scanned;

	if (scanned)
		free_pending(rescan);
	return scanned;
}

int rescan__catch_up(struct tracker *tracker, uint64_t time)
{
	struct rescans *all = &tracker->rescans;
	struct pending_rescan *rescan;
	int ret = 0;

	if (!all->ended || time < all->ended)
		return 0;
	tracker->time = MAX(tracker->time, all->ended);
	for (size_t i = 0; i < all->scan.processes.count && !ret; i++) {
		rescan = find(tracker, all->scan.processes.items[i].pid);
		if (rescan && rescan->scanned)
			ret = apply_rescan(tracker, &all->scan.processes.items[i], rescan);
	}
	/* A process that the scan did not find has gone, and its end was missed. */
	table__for_each(&all->pending, rescan) {
		struct tracked_process *process = process_table__find(tracker, rescan->pid);

		if (process && rescan->scanned && !ret)
			ret = tracked_process__end(process);
	}
	table__sweep(&all->pending, drop_if_scanned, NULL);
	ret = ret ?: link_sharers(tracker, &all->scan, false);
	if (!all->pending.count)
		table__release(&all->pending);
	scan__release(&all->scan);
	all->began = all->ended = 0;
	return ret;
}

void rescans__release(struct rescans *rescans)
{
	struct pending_rescan *rescan;

	table__for_each(&rescans->pending, rescan)
		free_pending(rescan);
	table__release(&rescans->pending);
	scan__release(&rescans->scan);
}
