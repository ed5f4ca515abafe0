/*
 * What is known of the JIT code of one generation of a process, which is the time for which one
 * perf map or jitdump can be true.
 */
#pragma once

#include "model/model.h"

/* Whose code it probably is, for advice. */
enum jit_runtime {
	RUNTIME_OTHER,
	RUNTIME_NODE,
	RUNTIME_JAVA,
	JIT_RUNTIMES,
};

struct jit_program {
	struct generation_state state;
	struct generation *generation; /* which owns this */
	struct image *dump; /* the jitdump that it mapped, or NULL */
	enum jit_runtime runtime;
	bool has_jit_code;
	struct jit_follower *follower; /* in a live run, while its files are followed */
	_Atomic(struct generation_state *) names; /* once an address has been looked up */
};

/* Takes the events in order. Returns 1 if this one gave its generation JIT code, 0 or -ENOMEM. */
int jit_program__observe(const struct event *event);

/* NULL unless @generation, which may be NULL, has had JIT code. */
struct jit_program *jit_program__of(const struct generation *generation);
/* The same for the process that had @pid when the recording began. */
struct jit_program *jit_program__of_seed(const struct model *model, uint32_t pid);

/* The one whose JIT code it got by a fork during the recording, or NULL. */
static inline struct jit_program *jit_program__parent(const struct jit_program *program)
{
	return jit_program__of(program->generation->parent);
}

/*
 * Whether the perf map at @fd may begin with the lines of an earlier process, since it was made
 * before the date @started and @runtime is not known to empty it first.
 */
bool jit_runtime__may_inherit_map(enum jit_runtime runtime, int fd, int64_t started);

/* When the file was made, in nanoseconds since 1970, or else when it was last written. */
int64_t jit_file__made_at(int fd);

/* Whether the mapping holds code that is not known to come from an ELF file. */
bool mapping__may_hold_jit_code(const struct mapping *mapping);
