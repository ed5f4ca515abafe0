/*
 * What a language's runtime implements, in src/runtime/KEY, to put its frames among the native
 * ones. It defines KEY_runtime for its row of event/language.h. Only the recorder's main thread
 * calls the operations, unless one says otherwise.
 */
#pragma once

#include "base/buffer.h"
#include "binary/store.h"
#include "bpf/runtime/runtime_messages.h"
#include "elf/byte_reader.h"
#include "unwind/unwinder.h"

#define RUNTIME_REFUSAL_SIZE 256

struct runtime_set;

/* What a probe found in one build of a runtime. It is counted, so it outlasts the binary's parts.
 */
struct runtime_build {
	const struct runtime *runtime;
	void *data;
	/* Why it gets native stacks only: a sentence that goes on from "process 7 ". Or "". */
	char refusal[RUNTIME_REFUSAL_SIZE];
	atomic_uint refs;
};

/* A build as one process has it. */
struct mapped_runtime {
	struct runtime_build *build; /* NULL if the binary is no runtime, or cannot be read */
	uint64_t bias; /* turns an address of the process into the binary's own */
};

/* A runtime in one generation of one process. It lasts until its last sample has been unwound. */
struct runtime_process {
	struct runtime_set *set;
	uint32_t pid;
	struct mapped_runtime mapped;
	struct mapping mapping; /* of its code */
	bool ended; /* it has exited or called exec, so the PID leads to other memory */
	void *state; /* the runtime's */
	struct runtime_entry entry; /* the runtime fills in ->data, and publishes it */
	uint32_t parent_serial; /* of the entry that it was forked with, or 0 */
	/* As a build's. The runtime may set it at any time, and is then called no more. */
	char refusal[RUNTIME_REFUSAL_SIZE];
};

/* Gives ->entry to the hook, from now on. */
void runtime_process__publish(struct runtime_process *process);

/* A script frame, and which native frame runs it. */
struct placed_frame {
	const struct script_function *function;
	uint32_t line;
	/* It lies inside that native frame, or outside all if this is the depth. */
	uint32_t position;
	bool replaces; /* that frame is the runtime's own, and is not shown */
};

/* One sample, while its runtime gives it frames. */
struct runtime_sample {
	struct runtime_set *set;
	const struct event *event;
	struct runtime_process *process; /* NULL only in ->decode(), for a hook without an entry */
	struct byte_reader blob; /* what this runtime's hook copied; may be empty */
	int error; /* -ENOMEM, once something below has failed */
	ARRAY(struct placed_frame) frames;

	/* For ->decode(): the native chain. It may cut that short, and then says why. */
	const uint64_t *addresses, *stack_pointers;
	uint32_t depth;
	enum chain_end end;
};

/*
 * The one function with this description. It lasts until the batch ends, unless you take a
 * reference. NULL without memory.
 */
const struct script_function *runtime_sample__function(struct runtime_sample *sample,
						       const struct script_function_info *info);

/* The same, outside a sample. */
const struct script_function *runtime_process__function(struct runtime_process *process,
							const struct script_function_info *info);

/* Adds the next frame outwards. Its function may be NULL after a failure. */
void runtime_sample__add(struct runtime_sample *sample, struct placed_frame frame);

/* Marks one more native frame as the runtime's own. Script frames come before it. */
void runtime_sample__hide(struct runtime_sample *sample, uint32_t position);

/* The runtime in one of the sample's mappings, until the batch ends. 0 or -ENOMEM. */
int runtime_sample__probe(struct runtime_sample *sample, const struct mapping *mapping,
			  struct mapped_runtime *found);

struct waiting_thread {
	uint32_t tid;
	uint64_t thread_pointer;
	uint64_t sp, stack_end; /* of the part that a sample copies */
};

struct runtime {
	enum language language;
	/*
	 * The names of the files that usually hold it, up to a NULL; "x*" is any that starts so.
	 * They only say when to start looking. A process's own program is probed whatever its name.
	 */
	const char *const *file_names;
	const char *symbol; /* only a binary that exports this is probed */
	bool has_hook; /* in bpf/runtime/hooks.h */

	/*
	 * Once for each build, in any thread. Sets ->data if the binary is this runtime, and then
	 * ->refusal if it cannot be read. 0 or -ENOMEM.
	 */
	int (*probe)(const struct build_files *files, struct runtime_build *build);
	void (*free_build)(void *data);

	/*
	 * The rest may be NULL. A runtime with a hook is attached as soon as it is mapped or
	 * forked, and so may not have started yet. Another is attached at its first sample. 0 or
	 * -ENOMEM.
	 */
	int (*attach)(struct runtime_process *process);
	void (*detach)(struct runtime_process *process); /* also after a failed attach */

	/* Is offered each frame of a walk. What it adds has the position @cursor->index. */
	enum unwind_step (*step)(struct runtime_sample *sample, struct unwind_cursor *cursor);
	/* It declines all frames in files, so other threads may take walks that meet no others. */
	bool steps_only_in_generated_code;
	/* After the walk, turns a blob into frames. A corrupt one adds none. */
	void (*decode)(struct runtime_sample *sample);

	/*
	 * In another thread, appends to @out what the hook would have copied of a thread that is
	 * waiting, and returns its size, a multiple of 8. @entry is NULL unless one was published.
	 */
	uint32_t (*copy_waiting)(struct buffer *out, const struct waiting_thread *thread,
				 const struct runtime_entry *entry);
};

/* By language. LANGUAGE_OTHER has none. */
extern const struct runtime *const runtimes[LANGUAGES];

#define DECLARE_RUNTIME(constant, key, ...) extern const struct runtime key##_runtime;
FOR_EACH_LANGUAGE(DECLARE_RUNTIME)

/* For each language with a bit in @mask. */
#define for_each_runtime(runtime, mask)                                               \
	for (int language_ = LANGUAGE_OTHER + 1; language_ < LANGUAGES; language_++)  \
		if (!((mask) >> language_ & 1) || !((runtime) = runtimes[language_])) \
			continue;                                                     \
		else
