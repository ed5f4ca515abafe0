#include "runtime/python/python_copy.h"

#include <string.h>
#include <sys/uio.h>

#define VERIFIED_ONCE static
#define KEEP(value) (void)(value)
#define NO_UNROLL

#include "bpf/runtime/python/python_walk.h"

struct remote_walk {
	struct python_walk walk;
	pid_t tid;
	char *copy;
};

/* The walk's functions take no pointer to it, since those of BPF cannot. */
static _Thread_local struct remote_walk *current;

static __always_inline struct python_walk *python_walk(void)
{
	return &current->walk;
}

static __always_inline void *copy_end(struct python_walk *w, __u64 size)
{
	return size <= BLOB_ROOM - PYTHON_TABLE_MAX ? current->copy + size : NULL;
}

static __always_inline bool read_memory(void *into, __u64 size, __u64 address)
{
	struct iovec local = {into, size}, remote = {(void *)(uintptr_t)address, size};

	if (process_vm_readv(current->tid, &local, 1, &remote, 1, 0) == (ssize_t)size)
		return true;
	memset(into, 0, size);
	return false;
}

uint32_t python_copy__append(struct buffer *out, uint32_t tid, uint64_t thread_pointer,
			     const struct runtime_entry *entry)
{
	struct remote_walk remote = {.tid = (pid_t)tid, .copy = buffer__reserve(out, BLOB_ROOM)};
	uint32_t size;

	if (!remote.copy)
		return 0;
	current = &remote;
	size = copy_python_stack(&remote.walk, thread_pointer, BLOB_ROOM);
	current = NULL;
	out->size += size;
	return size;
}
