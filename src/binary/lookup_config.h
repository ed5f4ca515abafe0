/* Where a recording's files are looked for, and whether this machine is the one it was made on. */
#pragma once

#include <sys/types.h>

#include "binary/debuginfod.h"
#include "binary/digest_set.h"
#include "binary/lookup_places.h"
#include "elf/build_id.h"

#define DEFAULT_DEBUG_DIR "/usr/lib/debug"

struct proc_dir;

/* Zero gives the defaults. The strings must outlive the store. */
struct lookup_config {
	const char *cache_dir; /* perf's build-id cache: its buildid.dir, then ~/.debug */
	const char *caller_home; /* under sudo, whose caches to read too; not kept */
	uid_t caller_uid;
	const char *debug_dir; /* separate debug files: /usr/lib/debug */
	const char *system_root; /* what /proc and /sys of the running kernel are under: / */
	size_t memory_limit; /* for the parts of binaries that are not in use: 256 MiB */
	struct debuginfod *debuginfod; /* asked for what is not on this machine; may be NULL */
	struct lookup_observer observer;

	/* Not the caller's: the store fills these in. */
	bool live; /* the store is that of a live run */
	const struct proc_dir *container; /* in a live run's job: a process in another root */
	bool hurried; /* in a live run's job: samples wait for it, so no file is read in full */
	struct digest_set *digests; /* NULL in a live run */
	struct lookup_places places;
	const char *hostname, *kernel_release;
	int64_t recorded_at;
	int64_t written_at; /* by when the recording had ended, in nanoseconds since 1970 */
	int64_t wall_offset; /* turns its times into such dates; 0 if that is not known */
	bool monotonic; /* its times are those of CLOCK_MONOTONIC */
	uint64_t first_time, last_time; /* of the mappings made while recording */
};

/* The recording names its host, and that is not this one. */
bool lookup_config__other_host(const struct lookup_config *config);

/* The recording was made on this host, with this kernel release, since the last boot. */
bool lookup_config__same_boot(const struct lookup_config *config);
