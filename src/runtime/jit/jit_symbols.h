/* Names for JIT code, from perf maps and jitdumps: those that the recorder kept, or the files. */
#pragma once

#include "base/array.h"
#include "runtime/jit/jit_program.h"
#include "symbols/symbolizer.h"

struct jit_symbols {
	const struct lookup_config *config;
	const struct model *model; /* whose generations are asked about; set it before that */
	/*
	 * Only in a live run: the follower of @program, after a bounded wait for it to read what
	 * was written by @time. NULL if there is none, or if it is still at work.
	 */
	const struct jit_follower *(*catch_up)(struct jit_symbols *jits,
					       const struct jit_program *program, uint64_t time);

	/* From the history of a recording. */
	uint64_t run_id; /* as in jit_log__id(), or 0 */
	ARRAY(struct generation *) with_code; /* counted */
	/* A stack has had JavaScript frames, so Node needs no flag. Any thread may set it. */
	atomic_bool has_javascript;
};

/* Pass it a recording's history, in order. 0 or -ENOMEM. */
int jit_symbols__observe(struct jit_symbols *jits, const struct event *event);

/*
 * Takes @location as the symbolizer has left it, and names it if it is in JIT code. In a file, it
 * keeps the reason that it has unless the JIT lists the address. Without @jits, it is only marked
 * as transient. Any number of threads may ask at once, except in a live run. 0 or -ENOMEM.
 */
int jit_symbols__resolve(struct jit_symbols *jits, const struct generation *generation,
			 uint64_t time, const struct mapping *mapping, uint64_t address,
			 struct location *location);

/* After the last question: tells of bad lines in perf maps, and how to get names from a JIT. */
void jit_symbols__warn(const struct jit_symbols *jits, const struct notifier *notifier);

void jit_symbols__release(struct jit_symbols *jits);
