#include "profile/program_starts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/macros.h"
#include "procfs/origin.h"

/* Of the first program that a process is seen to start, or else of the one that it inherited. */
struct program_start {
	bool inherited;
	uint32_t pid; /* of the process that started it, as far as the recording goes back */
	uint64_t time; /* SEED_TIME if that was before the recording */
};

/* What is kept for a PID holds for every process that had it. */
static int add_origin(struct program_starts *starts, uint32_t pid, struct program_origin origin)
{
	struct program_origin *known = table__get(&starts->origins, pid);

	if (known) {
		known->started = MIN(known->started, origin.started);
		known->user = known->user == origin.user ? origin.user : UNKNOWN_USER;
		return 0;
	}
	known = malloc(sizeof(*known));
	if (!known || table__put(&starts->origins, pid, known)) {
		free(known);
		return -ENOMEM;
	}
	*known = origin;
	return 0;
}

int program_starts__observe(struct program_starts *starts, const struct event *event)
{
	const bool forks = event->type == EVENT_FORK && event->task.ppid != event->pid;
	const struct program_start *parent;
	struct program_start *start;

	if (event->type == EVENT_ORIGIN)
		return add_origin(starts, event->pid, event->origin);
	if (event->time == SEED_TIME || !(forks || (event->type == EVENT_COMM && event->comm.exec)))
		return 0;
	start = table__get(&starts->by_pid, event->pid);
	if (start && !start->inherited)
		return 0;
	if (!start &&
	    (!(start = malloc(sizeof(*start))) || table__put(&starts->by_pid, event->pid, start))) {
		free(start);
		return -ENOMEM;
	}
	*start = (struct program_start){forks, event->pid, forks ? SEED_TIME : event->time};
	parent = forks ? table__get(&starts->by_pid, event->task.ppid) : NULL;
	if (forks) {
		start->pid = parent ? parent->pid : event->task.ppid;
		start->time = parent ? parent->time : SEED_TIME;
	}
	return 0;
}

void program_starts__add_clock(struct program_starts *starts, int64_t wall_offset)
{
	if (wall_offset && (!starts->wall_offset || wall_offset < starts->wall_offset))
		starts->wall_offset = wall_offset;
}

/* What a recording does not say, /proc does while the process lives. */
static struct program_origin origin_of(const struct program_starts *starts, uint32_t pid,
				       int64_t recorded_at)
{
	const int64_t booted = (int64_t)(clock__read(CLOCK_REALTIME) - clock__read(CLOCK_BOOTTIME));
	const struct program_start *start = table__get(&starts->by_pid, pid);
	const struct program_origin *recorded = table__get(&starts->origins, pid);
	struct program_origin origin;

	if (recorded)
		origin = *recorded;
	else
		procfs__origin(start ? start->pid : pid, recorded_at, &origin, &(bool){false});
	if (!recorded && start)
		origin.user = UNKNOWN_USER;
	if (start && start->time != SEED_TIME && starts->wall_offset)
		origin.started = starts->wall_offset + (int64_t)start->time;
	if (!origin.started && booted < recorded_at)
		origin.started = booted;
	return origin;
}

/* The stack's process if it has code from @file, or else NULL. */
static struct frame *process_using(const struct profile *profile, const struct stack *stack,
				   const char *file)
{
	struct frame *process = NULL;

	for (size_t level = 0; level < stack->depth; level++) {
		struct frame *frame = profile->frames.items[stack->frames[level]];

		if (frame->key == KEY_PROCESS)
			process = frame;
		else if (!strcmp(frame->file, file))
			return process;
	}
	return NULL;
}

struct program_origin program_starts__origin(const struct program_starts *starts,
					     const struct profile *profile, const char *file)
{
	struct program_origin least = {profile->date, UNKNOWN_USER};
	struct table seen = {0};
	struct utsname here;

	if (profile->hosts.size && !uname(&here) && strcmp(profile->hosts.data, here.nodename) != 0)
		return (struct program_origin){.user = UNKNOWN_USER};
	for (size_t i = 0; i < profile->stacks.count; i++) {
		struct frame *process = process_using(profile, profile->stacks.items[i], file);
		struct program_origin origin;

		if (!process || table__get(&seen, process->id))
			continue;
		table__put(&seen, process->id, process);
		origin = origin_of(starts, process->id, profile->date);
		least.started = MIN(least.started, origin.started);
		least.user = MIN(least.user, origin.user);
	}
	table__release(&seen);
	return least;
}

void program_starts__release(struct program_starts *starts)
{
	table__free_all(&starts->by_pid);
	table__free_all(&starts->origins);
}
