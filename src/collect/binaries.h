/*
 * The binaries of a recording: which build each executable mapping really shows, and copies of the
 * sampled ones in perf's build-id cache. Called from one thread; files are touched only by others.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "event/event.h"
#include "model/maps.h"

struct binaries;
struct binary_store;

struct binaries_config {
	bool keep_copies;
	bool follow_perf_maps; /* those in containers, even without ->keep_copies */
	const char *cache_dir; /* NULL: the owner's buildid.dir, or else ~/.debug */
	uint64_t cache_limit; /* bytes; 0 for the default */
	const char *debug_dir; /* this and the next are as in struct lookup_config */
	size_t memory_limit;
	uid_t uid; /* the owner: whoever ran sudo, or else the tracer's own user */
	gid_t gid;
	const struct notifier *notifier; /* used only from within the calls below */
	/*
	 * Asked every few milliseconds during a wait for a file. True ends the wait. May be NULL.
	 */
	bool (*stop_waiting)(void *context);
	void *stop_context;
};

struct binaries_stats {
	uint64_t identified; /* files whose build-id was read */
	uint64_t unreachable; /* files that were gone or changed before they could be read */
	uint64_t copied, copied_bytes;
	uint64_t not_copied; /* sampled, but no copy could be kept */
};

struct binaries *binaries__new(const struct binaries_config *config, struct error *err);

/* For the symbols and unwind tables of a live run. binaries__tidy() ends its batches. */
struct binary_store *binaries__store(struct binaries *binaries);

/* Starts reading the file behind a mapping as a source reported it, and returns at once. */
int binaries__prefetch(struct binaries *binaries, uint32_t pid, const struct mapping *mapping);

/*
 * Turns mappings as a source reported them into mappings as they are recorded, in place: with a
 * build-id, as IMAGE_NAME_ANON for JIT code, and so on. @before is the space that they change. It
 * waits a bounded time for files not yet read. New images stay valid until binaries__tidy(). The
 * same build under the same name and inode number gives the same image. 0 or -ENOMEM.
 */
int binaries__identify(struct binaries *binaries, uint32_t pid, const struct maps *before,
		       struct mapping *mappings, size_t count);

/* Takes each recorded event that is no sample, to know whose JIT code is hit. 0 or -ENOMEM. */
int binaries__observe(struct binaries *binaries, const struct event *event);

/*
 * A sample hit this recorded mapping (KERNEL_PID for the kernel's). Queues a copy. Returns 1 if it
 * has a build-id and this is its first hit since binaries__forget_hits(), else 0, or -ENOMEM.
 */
int binaries__hit(struct binaries *binaries, uint32_t pid, const struct mapping *mapping);
/* Under sudo, has the name of the kernel function at @address kept. 0 or -ENOMEM. */
int binaries__hit_kernel(struct binaries *binaries, const struct mapping *mapping, uint64_t address,
			 bool return_address);
void binaries__forget_hits(struct binaries *binaries);

/*
 * Looks again, for a bounded time, at the files without a build-id that were hit since the last
 * call. Each one that its path no longer leads to, unchanged, is passed to @list with the id that
 * no file has, for the build-id table. Returns 0, -ENOMEM, or the first failure of @list.
 */
int binaries__list_changed(struct binaries *binaries,
			   int (*list)(void *context, struct image *image), void *context);

/*
 * Passes to @list, with its digest, each sampled binary whose code has been read since the last
 * call. With @wait, it waits a bounded time for the others. Returns as the last.
 */
int binaries__list_digests(struct binaries *binaries, bool wait,
			   int (*list)(void *context, struct image *image), void *context);

/* Called often: passes on warnings, and lets go of files that nothing maps any more. */
void binaries__tidy(struct binaries *binaries);

/* Waits for the copies, but not beyond the time @until. */
void binaries__finish(struct binaries *binaries, uint64_t until, struct binaries_stats *stats);
void binaries__free(struct binaries *binaries);
