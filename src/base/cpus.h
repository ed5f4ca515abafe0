/* How many threads are worth starting. */
#pragma once

#include <sched.h>
#include <unistd.h>

#include "base/macros.h"

/* The CPUs that this process may run on: at least 1. */
static inline unsigned int cpus__usable(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return (unsigned int)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	return (unsigned int)CPU_COUNT(&cpus);
}
