/*
 * The binaries of a recording: which build each executable mapping really shows, and copies of the
 * sampled ones in perf's build-id cache. Called from one thread; files are touched only by others.
 */
#pragma once

#include <sys/types.h>

#include "collect/jit_maps.h"
#include "collect/copies.h"
#include "collect/identities.h"
#include "collect/moved_text.h"
#include "collect/sampled_names.h"
#include "collect/vdso.h"

struct collector_config {
	bool keep_copies;
	bool follow_perf_maps; /* those in containers, even without ->keep_copies */
	bool streamed; /* as in struct collector_state */
	const char *cache_dir; /* NULL: the owner's buildid.dir, or else ~/.debug */
	uint64_t cache_limit; /* bytes; 0 for the default */
	const char *debug_dir; /* this and the next are as in struct lookup_config */
	size_t memory_limit;
	uid_t uid; /* the owner: whoever ran sudo, or else the tracer's own user */
	gid_t gid;
	const struct model *model; /* the tracker's; only needed with JIT code */
	const struct notifier *notifier; /* used only from within the calls below */
	/*
	 * Asked every few milliseconds during a wait for a file. True ends the wait. May be NULL.
	 */
	bool (*stop_waiting)(void *context);
	void *stop_context;
};

struct collector_stats {
	uint64_t identified; /* files whose build-id was read */
	uint64_t unreachable; /* files that were gone or changed before they could be read */
	uint64_t copied, copied_bytes;
	uint64_t not_copied; /* sampled, but no copy could be kept */
};

struct collector {
	struct collector_state state;
	struct image *anon;
	const struct image *last_hit; /* needs nothing more, in ->last_pid */
	uint32_t last_pid;

	struct identities identities;
	struct moved_text moved_text;
	struct vdsos vdsos;
	struct copies copies;
	struct sampled_names names;
	struct jit_maps jit_maps;
};

struct collector *collector__new(const struct collector_config *config, struct error *err);

/* Starts reading the file behind a mapping as a source reported it, and returns at once. */
int collector__prefetch(struct collector *collector, uint32_t pid, const struct mapping *mapping);

/*
 * Turns mappings as a source reported them into mappings as they are recorded, in place: with a
 * build-id, as IMAGE_NAME_ANON for JIT code, and so on. @before is the space that they change. It
 * waits a bounded time for files not yet read. New images stay valid until collector__end_batch().
 * The same build under the same name and inode number gives the same image. 0 or -ENOMEM.
 */
int collector__identify(struct collector *collector, uint32_t pid, const struct maps *before,
			struct mapping *mappings, size_t count);

/*
 * A sample hit this recorded mapping (KERNEL_PID for the kernel's). Queues a copy. Returns 1 if it
 * has an ID for perf and this is its first hit in this file of the recording, else 0, or -ENOMEM.
 */
int collector__hit(struct collector *collector, uint32_t pid, const struct mapping *mapping);
void collector__next_file(struct collector *collector);

/* Called often: passes on warnings, and lets go of files that nothing maps any more. */
void collector__end_batch(struct collector *collector);

/* Waits for the copies, but not beyond the time @until. */
void collector__finish(struct collector *collector, uint64_t until, struct collector_stats *stats);
void collector__free(struct collector *collector);
