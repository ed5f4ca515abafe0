/* How a user call chain ends, and the copy of a stack from which one is made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* perf.data stores these numbers. */
enum chain_end {
	CHAIN_UNSTATED, /* the kernel followed frame pointers, or there is no user chain */
	CHAIN_WHOLE, /* it reaches the thread's root */
	CHAIN_NO_UNWIND_INFO,
	CHAIN_COPY_TOO_SHORT,
	CHAIN_PAGE_ABSENT,
	CHAIN_MAPS_UNCERTAIN,
	CHAIN_DEPTH_LIMIT,
	CHAIN_RECORDER_BEHIND,
	CHAIN_CODE_CHANGED,
	CHAIN_FRAMES_ON_HEAP,
	CHAIN_ENDS,
};

static inline bool chain_end__is_truncated(enum chain_end end)
{
	return end > CHAIN_WHOLE;
}

/* A word for scripts, such as "depth_limit", and a phrase for people. */
const char *chain_end__key(enum chain_end end);
const char *chain_end__text(enum chain_end end);

/* Bytes of the thread's memory. A size of 0 stands for a page that was not present. */
struct stack_region {
	uint64_t address;
	uint32_t size;
	const char *bytes;
};

struct stack_copy {
	const struct stack_region *regions;
	uint32_t count;
	enum chain_end shortfall; /* why a walk that needs other bytes ends */
	struct stack_region code; /* from the sampled instruction on; may be empty */
	uint64_t initial_sp; /* with which the program started, or 0 */
	uint64_t goroutine_sp; /* where Go left the goroutine's stack for the thread's, or 0 */
};
