/*
 * Java's frames are on the machine's stack, and their names are read later. So the hook copies only
 * the counters that tell whether those names still hold: see src/runtime/java/validity.h. Its entry
 * has their addresses, or 0, and its blob has their values.
 */
#pragma once

#include <linux/types.h>

#define FREE_COUNTERS_MAX 3

struct java_counters {
	__u64 methods[FREE_COUNTERS_MAX], code[FREE_COUNTERS_MAX];
	__u64 time; /* at which they had those values, or 0 for the sample's own */
};
