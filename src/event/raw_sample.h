/* What a sample's user frames are made from. It lasts from a ring buffer or a file to the unwinder.
 */
#pragma once

#include "event/chain.h"
#include "event/language.h"

/* What a runtime's hook copied. Only that runtime can read it, and it trusts none of it. */
struct runtime_blob {
	enum language language;
	uint32_t serial; /* of the struct runtime_process that the hook went by, or 0 */
	uint32_t size; /* 0 if there is none */
	const void *bytes;
};

struct raw_sample {
	/* As in PERF_SAMPLE_REGS_USER and PERF_SAMPLE_STACK_USER. */
	uint32_t regs_abi; /* PERF_SAMPLE_REGS_ABI_* */
	uint32_t stack_size;
	uint64_t regs_mask;
	const uint64_t *regs; /* one for each bit of ->regs_mask */
	const void *stack;

	/* Only on the way to the recorder's own unwinder. */
	const struct stack_copy *stack_copy; /* in place of ->stack */
	struct runtime_blob blob;
};
