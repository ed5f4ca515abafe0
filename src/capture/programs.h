/* The BPF object in the kernel: loading, attaching, and the memory that it shares with us. */
#pragma once

#include "bpf/messages.h"
#include "capture/config.h"
#include "capture/ring.h"

struct bpf_program;
struct programs;

/* What is loaded. Whether the kernel accepts it is the test of what the kernel can do. */
struct variant {
	enum hooks hooks;
	bool iterators;
};

/* Loads the programs and learns the tracer's namespaces. *@programs is NULL on failure. */
int programs__load(const struct capture_config *config, struct variant variant,
		   struct programs **programs);
void programs__free(struct programs *programs);

/* Sends an exec message and a snapshot of the tracer's own space. Only before attaching. */
int programs__snapshot_self(struct programs *programs);

int programs__attach(struct programs *programs);

/* For a source of samples: its own programs, maps and globals. */
struct synthtrace_bpf *programs__skeleton(const struct programs *programs);
/*
 * Attaches one of those, which loses no change if it is missed. @tracepoint is NULL if its section
 * names that. One that @takes_stacks is loaded again with the hooks of runtimes, and replaced.
 */
int programs__attach_sampler(struct programs *programs, const struct bpf_program *program,
			     const char *tracepoint, bool takes_stacks);

/* The map of struct runtime_entry. It is made on first use, and before a runtime is loaded. */
int programs__make_runtime_entries(struct programs *programs);
/* NULL removes it. A process that finds no room gets no frames of that runtime. */
void programs__set_runtime_entry(struct programs *programs, struct runtime_key key,
				 const struct runtime_entry *entry);
/* For any thread. */
bool programs__find_runtime_entry(const struct programs *programs, struct runtime_key key,
				  struct runtime_entry *entry);

/*
 * Loads sampling programs that have the hook of each language with a bit in @wanted. Meanwhile,
 * other threads may call all but programs__use_runtimes() and programs__free().
 */
int programs__load_runtimes(struct programs *programs, uint32_t wanted);

/* Has those take the stacks of hooks, and programs__sampler_fd() give the one for samples. */
int programs__use_runtimes(struct programs *programs);

/* How often the kernel skipped a hook because it was already running on that CPU. */
uint64_t programs__missed(const struct programs *programs);

/* The time on the programs' clock, which knows of no time namespace. */
uint64_t programs__now(const struct programs *programs);

volatile struct shared_state *programs__shared(const struct programs *programs);
/* NULL past the last ring of samples. */
struct ring *programs__ring(struct programs *programs, enum stream stream);
int programs__sampler_fd(const struct programs *programs);

/* A descriptor to read all tasks from; or the mappings of @pid, 0 for all. Or a negative errno. */
int programs__list_tasks(const struct programs *programs);
int programs__list_mappings(const struct programs *programs, uint32_t pid);
int programs__iterate(const struct programs *programs, const struct bpf_program *iterator);
struct listing *programs__listing(const struct programs *programs);

/* A byte for each id below *@count. NULL if the map cannot be reached. */
volatile uint8_t *programs__traced(struct programs *programs, size_t *count);
volatile uint8_t *programs__rescan_marks(struct programs *programs, size_t *count);
