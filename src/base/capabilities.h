#pragma once

#include <linux/capability.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The calling thread's, a bit for each. All of them if the kernel will not say. */
static inline uint64_t capabilities__effective(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	if (syscall(SYS_capget, &header, sets))
		return UINT64_MAX;
	return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}
