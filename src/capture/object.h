/* Opens the BPF object and loads it into the kernel, as quickly as libbpf can be made to. */
#pragma once

#include "capture/config.h"

struct parallel_load;
struct synthtrace_bpf;

/* All come from one source. The last has further maps, which are found by name. */
enum object_kind {
	OBJECT_PLAIN,
	OBJECT_KERNEL_ITERATOR,
	OBJECT_RUNTIMES,
};

/* Sets up an object that is open and not yet loaded. 0 or a negative errno. */
typedef int (*configure_fn)(struct synthtrace_bpf *skel, void *context);

/* *@skel must be destroyed, and @loads released, on failure too. */
int object__load(const struct capture_config *config, enum object_kind kind, configure_fn configure,
		 void *context, struct synthtrace_bpf **skel, struct parallel_load *loads);

/* Lets libbpf print to stderr, or silences it. */
void object__set_verbose(bool verbose);
