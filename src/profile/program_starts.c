#include "profile/program_starts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "procfs/task.h"

#define ANCESTORS_MAX 64

/* Of the first program that a process is seen to start, or else of the one that it inherited. */
struct program_start {
	bool inherited;
	uint32_t pid; /* of the process that started it, as far as the recording goes back */
	uint64_t time; /* SEED_TIME if that was before the recording */
};

int program_starts__observe(struct program_starts *starts, const struct event *event)
{
	const bool forks = event->type == EVENT_FORK && event->task.ppid != event->pid;
	const struct program_start *parent;
	struct program_start *start;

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

/* A recording does not say how old a process was, but /proc does while it lives. */
static int64_t start_by_proc(uint32_t pid, int64_t alive_at)
{
	const int64_t booted = (int64_t)(clock__read(CLOCK_REALTIME) - clock__read(CLOCK_BOOTTIME));
	int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct task_stat task = {.never_execed = true, .ppid = pid};
	int64_t started = booted;

	/* A forked worker has what its parent had read. */
	for (int i = 0; task.never_execed; i++) {
		if (i == ANCESTORS_MAX || procfs__stat(proc, task.ppid, &task))
			break;
		started = booted + (int64_t)(task.start_ticks * clock__ns_per_tick());
		if (started > alive_at) { /* another process has the number now */
			task.never_execed = true;
			break;
		}
	}
	io__close(&proc);
	if (!task.never_execed)
		return started;
	return booted < alive_at ? booted : 0;
}

static int64_t start_of(const struct program_starts *starts, uint32_t pid, int64_t recorded_at)
{
	const struct program_start *start = table__get(&starts->by_pid, pid);

	if (start && start->time != SEED_TIME && starts->wall_offset)
		return starts->wall_offset + (int64_t)start->time;
	return start_by_proc(start ? start->pid : pid, recorded_at);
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

int64_t program_starts__earliest(const struct program_starts *starts, const struct profile *profile,
				 const char *file)
{
	int64_t earliest = profile->date;
	struct table seen = {0};
	struct utsname here;

	if (profile->hosts.size && !uname(&here) && strcmp(profile->hosts.data, here.nodename) != 0)
		return 0;
	for (size_t i = 0; earliest && i < profile->stacks.count; i++) {
		struct frame *process = process_using(profile, profile->stacks.items[i], file);
		int64_t started;

		if (!process || table__get(&seen, process->id))
			continue;
		table__put(&seen, process->id, process);
		started = start_of(starts, process->id, profile->date);
		earliest = MIN(earliest, started);
	}
	table__release(&seen);
	return earliest;
}

void program_starts__release(struct program_starts *starts)
{
	table__free_all(&starts->by_pid);
}
