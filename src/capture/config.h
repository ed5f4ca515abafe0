/* What a capture traces and samples, and by which means. */
#pragma once

#include "base/error.h"
#include "base/ids.h"
#include "event/sink.h"

/* From the best down. Each is tried only if those before it do not work. */
enum hooks {
	HOOKS_AUTO,
	HOOKS_EXACT, /* at the release of mmap_lock */
	HOOKS_PORTABLE, /* at the return of each system call */
	HOOKS_KERNEL_ITERATOR, /* the same, for a kernel whose tree we cannot read ourselves */
	HOOKS_PROC, /* the same, but /proc is read after each change */
};

enum seed_source {
	SEED_AUTO,
	SEED_PROC,
	SEED_ITER,
};

#define RING_SIZE_MIN (32U << 10)
#define RING_SIZE_MAX (1U << 30)

struct heap_config {
	uint64_t distance; /* --heap=BYTES, or 0 */
	const char *library; /* its path, for messages */
	bool preloaded; /* the command gets it */
	bool wide; /* the targets are not listed, and most of them are expected to lack it */
};

struct capture_config {
	struct recording_info info;
	struct heap_config heap;
	id_list cpus; /* those to sample, sorted; none for all */
	uint64_t delay_ns; /* from the start of the recording to that of its samples */
	bool unhurried; /* wake less often, at the price of some short-lived programs' files */
	bool trace_all;
	bool arguments; /* --args */
	uint64_t cgroup; /* the id of a cgroup to trace, or 0 */
	bool by_user;
	uint32_t uid; /* the real user ID to trace */
	uint64_t ring_size; /* rounded up to a power of two; 0 for the default */
	enum hooks hooks;
	enum seed_source seed;
	const char *btf_path; /* NULL: the kernel's own */
	bool verbose; /* let libbpf print, the verifier's log among it */
	const struct notifier *notifier;
};
