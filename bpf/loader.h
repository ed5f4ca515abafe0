/* The programs that the loader runs itself: the greeting at the start, and the seed's iterators. */
#pragma once

#include "tasks.h"

static __always_inline void read_time_offsets(struct task_struct *task)
{
	struct time_namespace *ns = NULL;

	if (!bpf_core_field_exists(ns->offsets))
		return;
	ns = BPF_CORE_READ(task, nsproxy, time_ns);
	shared.monotonic_offset = TIME_OF(ns, offsets.monotonic);
	shared.boottime_offset = TIME_OF(ns, offsets.boottime);
}

/* Learns the tracer's namespaces and root. It runs before any hook is attached. */
SEC("raw_tp")
int hello(void *ctx)
{
	struct task_struct *task = CURRENT_TASK;
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u64 level = BPF_CORE_READ(pid, level);
	struct upid *upid = (void *)&pid->numbers[0] + level * bpf_core_field_size(pid->numbers[0]);

	shared.pid_level = level;
	shared.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	shared.root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt);
	shared.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	read_time_offsets(task);
	return 0;
}

/* A global function takes no pointer that the verifier knows the type of. This copy has none. */
static __always_inline struct task_struct *untyped(struct task_struct *task)
{
	struct task_struct *copy = NULL;

	bpf_probe_read_kernel(&copy, sizeof(void *), &task);
	return copy;
}

SEC("iter/task")
int list_tasks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct task_message message;
	__u32 pid;

	if (!task)
		return 0;
	pid = pid_of(task);
	if (!traced_as(pid))
		return 0;
	describe_task(&message, MESSAGE_TASK, task, pid, tid_of(untyped(task)));
	message.head.flags = (task->flags & PF_EXITING ? TASK_EXITING : 0) |
			     (task->flags & PF_KTHREAD ? TASK_NO_SPACE : 0);
	bpf_seq_write(ctx->meta->seq, &message, sizeof(message));
	return 0;
}

/* The iterator moves between CPUs, so what it carries from one mapping to the next is here. */
struct {
	__u64 task, file;
	__u32 pid;
	bool done;
} listed;

static __always_inline int climb_step(__u32 walker)
{
	struct walk *w = walk_of(walker);

	if (!w)
		return WALK_FAILED;
	return w->dentry ? climb_path(walker) : WALK_DONE;
}

REPEAT(climb_50_steps, climb_step, 50)
REPEAT(climb_to_root, climb_50_steps, 50)

/* Writes the process's id in 8 bytes and then an entry, or only ~id if it could not be read. */
SEC("iter/task_vma")
int list_mappings(struct bpf_iter__task_vma *ctx)
{
	struct vm_area_struct *vma = ctx->vma;
	struct task_struct *task = ctx->task;
	struct walk *w;
	__u64 size, id;

	if (!task || !vma) {
		listed.done = true;
		return 0;
	}
	if (!(settings.data_maps || (vma->vm_flags & VM_EXEC)) || task->pid != task->tgid)
		return 0;
	w = walk_of(WALKER_LOADER);
	if (!w)
		return 0;
	if (listed.task != (__u64)task) {
		listed.task = (__u64)task;
		listed.file = 0;
		listed.pid = pid_of(task);
	}
	if (w->task != task)
		look_from(w, task);
	w->last_file = (void *)listed.file;
	w->size = 0;
	w->needs_file = false;
	w->dentry = NULL;
	id = listed.pid;
	add_entry(w, vma, vma->vm_flags, vma->vm_start, vma->vm_end);
	if (w->needs_file && (describe_file(WALKER_LOADER) != WALK_ON ||
			      climb_to_root(WALKER_LOADER) != WALK_DONE)) {
		id = ~id;
		w->size = 0;
		w->last_file = NULL;
	}
	size = w->size;
	KEEP(size);
	/* If the kernel's buffer is full, it drops both writes and comes back with this mapping. */
	if (size <= sizeof(w->entries) && !bpf_seq_write(ctx->meta->seq, &id, sizeof(id)) &&
	    !bpf_seq_write(ctx->meta->seq, w->entries, size))
		listed.file = (__u64)w->last_file;
	return 0;
}
