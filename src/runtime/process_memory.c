#include "runtime/process_memory.h"

#include <errno.h>
#include <sys/uio.h>

int process_memory__read(uint32_t pid, uint64_t address, void *into, size_t size)
{
	struct iovec local = {into, size}, remote = {(void *)(uintptr_t)address, size};
	ssize_t count = process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0);

	return count < 0 ? errno : (count == (ssize_t)size ? 0 : EFAULT);
}
