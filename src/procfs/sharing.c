#include "procfs/sharing.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

bool procfs__share_space(uint32_t pid, uint32_t other)
{
	return !syscall(SYS_kcmp, pid, other, KCMP_VM, 0, 0);
}

void procfs__find_sharers(struct scan *scan)
{
	for (size_t i = 0; i < scan->processes.count; i++) {
		struct scanned_process *process = &scan->processes.items[i];
		const struct scanned_process *parent = scan__find(scan, process->ppid);

		process->in_parents_space =
			process->start_stack &&
			(!parent || parent->start_stack == process->start_stack) &&
			procfs__share_space(process->pid, process->ppid);
	}
}
