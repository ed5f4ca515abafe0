/*
 * How perf.data holds script frames. Each function gets a range of addresses that no kernel uses,
 * and a frame is the address at its line's offset in that range. A KSYMBOL names the range for perf
 * and pprof, and a note has the rest. perf looks such an address up only in the kernel's context,
 * so a chain switches to that and back.
 */
#pragma once

#include "base/table.h"
#include "event/stack_frame.h"

#define SCRIPT_ADDRESSES (0xfeULL << 56)
#define SCRIPT_ADDRESSES_SIZE (1ULL << 56)
#define SCRIPT_LINES (1U << 20) /* the size of a function's range */
/* In place of line 0: converters drop a caller at the very start of its range. */
#define SCRIPT_NO_LINE (SCRIPT_LINES - 1)

static inline bool is_script_address(uint64_t address)
{
	return address - SCRIPT_ADDRESSES < SCRIPT_ADDRESSES_SIZE;
}

/* The ranges that a writer has given out. Zero is empty. */
struct script_addresses {
	struct table functions;
	uint64_t count;
	bool saw_kernel;
};

enum script_news {
	SCRIPT_KNOWN,
	SCRIPT_NEEDS_SYMBOL, /* perf does not have its KSYMBOL by this time */
	SCRIPT_NEW,
};

/* The address of a @frame that is sampled at @time, or 0 without memory. */
uint64_t script_addresses__assign(struct script_addresses *addresses,
				  const struct stack_frame *frame, uint64_t time,
				  enum script_news *news);
void script_addresses__end_sample(struct script_addresses *addresses, bool in_kernel);
void script_addresses__release(struct script_addresses *addresses);
