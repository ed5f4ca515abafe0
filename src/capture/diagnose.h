/* Why tracing does not work here, and the cure: for a failed start and for `check` alike. */
#pragma once

#include "base/error.h"
#include "capture/host.h"

/*
 * Call this when loading BPF or opening a perf event has failed with @code, a negative errno.
 * Sets one line with the cause and the cure, or else "@step: " and the system's words, so @step
 * reads like "cannot load the BPF programs". Returns @code.
 */
int diagnose__start_failure(int code, const char *step, struct error *err);

/* The same, from facts already gathered. */
int diagnose__explain(const struct host *host, int code, const char *step, struct error *err);

/* Returns 0 if @path holds BTF, raw or in an ELF file; else a negative errno, described in @err. */
int diagnose__btf_file(const char *path, struct error *err);

/* Those that stop a start come first, the most basic of them leading. */
enum obstacle {
	OBSTACLE_USER_NAMESPACE,
	OBSTACLE_CAPABILITIES,
	OBSTACLE_BPF_REFUSED,
	OBSTACLE_LOCKDOWN,
	OBSTACLE_OLD_KERNEL,
	OBSTACLE_NO_BTF,
	OBSTACLE_PARANOID,
	OBSTACLE_PERF_REFUSED,
	OBSTACLE_MEMLOCK,
	OBSTACLE_HIDEPID,
	OBSTACLE_OTHER_USERS,
	OBSTACLE_MAPPED_FILES,
	OBSTACLE_KERNEL_ADDRESSES,
	OBSTACLE_COUNT
};

struct finding {
	char cause[200];
	const char *cure;
};

/* Whether @obstacle stands on @host; if so, fills in @finding. */
bool diagnose__find(const struct host *host, enum obstacle obstacle, struct finding *finding);
