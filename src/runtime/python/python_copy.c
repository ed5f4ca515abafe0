#include "runtime/python/python_copy.h"

#include "bpf/runtime/python/python_walk.h"

struct remote_walk {
	struct python_walk walk;
	char *copy;
};

static _Thread_local struct remote_walk *current;

static __always_inline struct python_walk *python_walk(void)
{
	return &current->walk;
}

static __always_inline void *copy_end(struct python_walk *w, __u64 size)
{
	return size <= BLOB_ROOM - PYTHON_TABLE_MAX ? current->copy + size : NULL;
}

uint32_t python_copy__append(struct buffer *out, const struct waiting_thread *thread,
			     const struct runtime_entry *entry)
{
	struct remote_walk remote = {.copy = buffer__reserve(out, BLOB_ROOM)};
	uint32_t size;

	if (!remote.copy)
		return 0;
	walked_thread = (pid_t)thread->tid;
	current = &remote;
	size = copy_python_stack(&remote.walk, thread->thread_pointer, entry, BLOB_ROOM);
	current = NULL;
	out->size += size;
	return size;
}
