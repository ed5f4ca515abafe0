#include "procfs/origin.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/trust.h"
#include "procfs/task.h"

#define ANCESTORS_MAX 64

static int64_t date_of_start(const struct task_stat *task)
{
	return (int64_t)(clock__read(CLOCK_REALTIME) - clock__read(CLOCK_BOOTTIME) +
			 task->start_ticks * clock__ns_per_tick());
}

bool procfs__origin(uint32_t pid, int64_t alive_at, struct program_origin *origin, bool *exiting)
{
	int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	int dir_fd = procfs__open(proc, pid, ".");
	struct process_users users = {.real = UNKNOWN_USER};
	struct task_stat task;
	bool found;

	process_users__read(&users, dir_fd);
	io__close(&dir_fd);
	found = !procfs__stat(proc, pid, &task) && date_of_start(&task) <= alive_at;
	*origin = (struct program_origin){.user = found ? users.real : UNKNOWN_USER};
	*exiting = found && task.exiting;
	/* A forked worker has what its parent had read. A later start shows a reused number. */
	for (int i = 0; found && i < ANCESTORS_MAX && date_of_start(&task) <= alive_at; i++) {
		if (!task.never_execed)
			origin->started = date_of_start(&task);
		if (!task.never_execed || procfs__stat(proc, task.ppid, &task))
			break;
	}
	io__close(&proc);
	return found;
}

bool procfs__pids_are_unique(int64_t date)
{
	static const char forks_line[] = "\nprocesses ";
	int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct buffer text = {0};
	const char *at = io__read_file(proc, "stat", &text) ? NULL : strstr(text.data, forks_line);
	struct task_stat first;
	bool unique = at &&
		      strtol(at + strlen(forks_line), NULL, 10) <
			      io__read_number("/proc/sys/kernel/pid_max") &&
		      !procfs__stat(proc, 1, &first) && date_of_start(&first) <= date;

	buffer__release(&text);
	io__close(&proc);
	return unique;
}
