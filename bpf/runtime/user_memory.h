/*
 * Reads the memory of the thread whose stack is copied. A runtime's walk is written once on this:
 * its hook runs it, and so does the recorder, for a thread that is waiting.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#ifdef __bpf__

#include "bpf/common.h"

#define NO_UNROLL _Pragma("nounroll")

/* On failure, @into holds zeros. */
static __always_inline bool read_memory(void *into, __u64 size, __u64 address)
{
	return !bpf_probe_read_user(into, size, (void *)address);
}

#else

#include <string.h>

#include "src/base/process_memory.h"

#define VERIFIED_ONCE static
#define KEEP(value) (void)(value)
#define NO_UNROLL

/* Set it before a walk, whose functions take no pointers, since those of BPF cannot. */
static _Thread_local __u32 walked_thread;

static __always_inline bool read_memory(void *into, __u64 size, __u64 address)
{
	if (!process_memory__read(walked_thread, address, into, size))
		return true;
	memset(into, 0, size);
	return false;
}

#endif

static __always_inline __u64 read_word(__u64 address)
{
	__u64 value;

	read_memory(&value, sizeof(value), address);
	return value;
}
