/* Reads a traced process's memory from the recorder. @pid may be that of any thread. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <sys/uio.h>

/* Up to the first page that is missing. Returns how many bytes, or a negative errno. */
static inline ssize_t process_memory__read_some(uint32_t pid, uint64_t address, void *into,
						size_t size)
{
	struct iovec local = {into, size}, remote = {(void *)(uintptr_t)address, size};
	ssize_t count = process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0);

	return count < 0 ? -errno : count;
}

/* All @size bytes. Returns 0 or an errno. */
static inline int process_memory__read(uint32_t pid, uint64_t address, void *into, size_t size)
{
	ssize_t count = process_memory__read_some(pid, address, into, size);

	return count < 0 ? (int)-count : (count == (ssize_t)size ? 0 : EFAULT);
}
