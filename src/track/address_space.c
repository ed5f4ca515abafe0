#include "track/address_space.h"

#include <string.h>

#include "base/macros.h"
#include "bpf/messages.h"
#include "track/tracker.h"

static const struct maps *maps_of(const struct address_space *space)
{
	return process__maps(space->process, MODEL_NOW);
}

/* /proc and BPF know a file's other details to different depths, so those do not count. */
static bool same_image(const struct image *a, const struct image *b)
{
	return a == b ||
	       (a->info.kind == b->info.kind && a->info.file.inode == b->info.file.inode &&
		a->info.code.has_alias == b->info.code.has_alias &&
		(!a->info.code.has_alias || a->info.code.version == b->info.code.version) &&
		build_id__equal(&a->info.build_id, &b->info.build_id) && !strcmp(a->name, b->name));
}

/* Page for page: the kernel splits and merges mappings without changing what they show. */
static bool is_recorded(const struct address_space *space, const struct mapping *wanted)
{
	for (uint64_t at = wanted->start; at < wanted->end;) {
		const struct mapping *old = maps__find(maps_of(space), at);

		if (!old || old->prot != wanted->prot || old->flags != wanted->flags ||
		    !same_image(old->image, wanted->image) ||
		    mapping__clip(*old, at, old->end).offset !=
			    mapping__clip(*wanted, at, wanted->end).offset)
			return false;
		at = old->end;
	}
	return true;
}

static int map(const struct address_space *space, uint32_t tid, struct mapping mapping)
{
	if (is_recorded(space, &mapping))
		return 0;
	return tracker__emit(space->tracker,
			     (struct event){EVENT_MAP, .pid = space->pid, tid, .map = mapping});
}

/*
 * Leaves nothing recorded where @now is; its image is NULL if nothing is there. One event for each
 * old mapping, never one across several: quipper depends on that.
 */
static int unmap(const struct address_space *space, uint32_t tid, struct mapping now,
		 bool only_uncertain)
{
	struct event event = {.type = EVENT_UNMAP, .pid = space->pid, .tid = tid};
	const struct mapping *old;
	int ret = 0;

	for (uint64_t at = now.start; !ret && at < now.end; at = event.unmap.now.end) {
		old = maps__next(maps_of(space), at);
		if (!old || old->start >= now.end ||
		    (only_uncertain && !maps__uncertain(maps_of(space))))
			break;
		event.unmap.now = mapping__clip(now, MAX(old->start, at), old->end);
		if (!only_uncertain || old->image->info.kind == IMAGE_UNCERTAIN)
			ret = tracker__emit(space->tracker, event);
	}
	return ret;
}

static struct mapping hole(uint64_t start, uint64_t end)
{
	return (struct mapping){.start = start, .end = end};
}

int address_space__apply(struct address_space *space, uint32_t tid, struct snapshot snapshot)
{
	uint64_t start = snapshot.range.start, end = snapshot.range.end, reached = start;
	const struct mapping *maps = snapshot.maps;
	/* An uncertain range spans the gaps too. Left in place, it would cost an unmap for each. */
	int ret = unmap(space, tid, hole(start, end), true);

	for (size_t i = 0; !ret && i < snapshot.count && maps[i].start < end; i++)
		if (snapshot.program >= start && snapshot.program < end && snapshot.program &&
		    mapping__holds(&maps[i], snapshot.program) &&
		    tracker__records(space->tracker, &maps[i]))
			ret = map(space, tid, mapping__clip(maps[i], start, end));
	for (size_t i = 0; !ret && i < snapshot.count && maps[i].start < end; i++) {
		struct mapping now = mapping__clip(maps[i], start, end);

		if (now.start >= now.end)
			continue;
		ret = unmap(space, tid, hole(reached, now.start), false);
		if (!ret)
			ret = tracker__records(space->tracker, &now)
				      ? map(space, tid, now)
				      : unmap(space, tid, now, false);
		reached = now.end;
	}
	return ret ?: unmap(space, tid, hole(reached, end), false);
}

/*
 * The first part of @range that one record can replace, or an empty range. That is all the mappings
 * that lie wholly within it, or else a part of a single one: quipper drops the whole of a mapping
 * that a record covers only at one end, unless the record lies within it.
 */
static struct address_range first_run(const struct maps *maps, struct address_range range)
{
	const struct mapping *first = maps__next(maps, range.start);
	const struct mapping *last = maps__previous(maps, range.end);

	if (range.start >= range.end || !first || first->start >= range.end)
		return (struct address_range){0};
	if (first->start < range.start || first->end >= range.end)
		return (struct address_range){MAX(first->start, range.start),
					      MIN(first->end, range.end)};
	if (last->end > range.end)
		last = maps__previous(maps, last->start);
	return (struct address_range){first->start, last->end};
}

int address_space__mark_uncertain(struct address_space *space, struct address_range range)
{
	struct mapping mark = {.flags = MAP_PRIVATE, .image = space->tracker->uncertain};
	struct address_range run;
	int ret = 0;

	range.end = MIN(range.end, SPACE_END);
	while (!ret && (run = first_run(maps_of(space), range)).end) {
		mark.start = run.start;
		mark.end = range.start = run.end;
		ret = map(space, space->pid, mark);
	}
	return ret;
}

int address_space__clear(struct address_space *space)
{
	/* [vsyscall] goes apart, so that no record reaches across the kernel's addresses. */
	const struct address_range halves[] = {{0, SPACE_END}, {SPACE_END, UINT64_MAX}};
	struct event event = {.type = EVENT_UNMAP, .pid = space->pid, .tid = space->pid};
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(halves) && !ret; i++) {
		struct address_range run = first_run(maps_of(space), halves[i]);

		event.unmap = (struct unmap_event){hole(run.start, run.end), .by_exec = true};
		ret = run.end ? tracker__emit(space->tracker, event) : 0;
	}
	return ret;
}

bool address_space__is_shared_with(const struct address_space *space,
				   const struct address_space *other)
{
	const struct address_space *at = space;

	while (at != other && at->next != space)
		at = at->next;
	return at == other;
}

int address_space__share(struct address_space *space, struct address_space *other)
{
	struct tracker *tracker = space->tracker;
	struct address_space *next = space->next;
	uint64_t until;

	if (address_space__is_shared_with(other, space))
		return 0;
	space->next = other->next;
	other->next = next;
	until = MAX(rescan__lossy_until(tracker, space->pid),
		    rescan__lossy_until(tracker, other->pid));
	if (tracker->time < until)
		return rescan__after_loss(tracker, space->pid, until);
	/* A scan of either that is under way has missed the other's changes. */
	if (!rescan__is_requested(tracker, space->pid) &&
	    !rescan__is_requested(tracker, other->pid))
		return 0;
	return rescan__request(tracker, space->pid) ?: rescan__request(tracker, other->pid);
}

void address_space__unshare(struct address_space *space)
{
	struct address_space *before = space;

	while (before->next != space)
		before = before->next;
	before->next = space->next;
	space->next = space;
}
