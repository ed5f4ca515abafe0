/*
 * What is known of one program's JIT code, as a run of records. The recorder keeps a log in the
 * cache, a live run reads it as it grows, and a report makes one from a perf map or a jitdump.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "event/image.h"

/* A file's times come from a clock that lags by up to a tick, and by more on a busy machine. */
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

/* Times are those of the recording. A reader skips the types that it does not know. */
enum jit_record_type {
	JIT_STARTED = 1, /* the program began at ->from */
	JIT_FORKED, /* at ->from, from the process whose PID is ->to */
	JIT_LINES, /* lines of a perf map, which were written after ->from and by ->to */
	JIT_LOADED, /* a struct jit_code and a name: code that was made between ->from and ->to */
	JIT_MOVED, /* a struct jit_code, with the same times */
	JIT_DUMP_READ, /* the jitdump's records after ->to may be missing */
	JIT_MAP_READ, /* the same for the perf map; STILL_RUNNING here means that none is missing */
	JIT_STALE, /* there was a perf map, but it was older than the program */
};

struct jit_record {
	uint32_t type;
	uint32_t size; /* of the bytes that follow, which are not padded */
	uint64_t from, to;
};

struct jit_code {
	uint64_t start, size;
	uint64_t index; /* the compiler's number for this code, which a move keeps */
};

static inline void jit_log__append(struct buffer *log, struct jit_record record, const void *bytes)
{
	buffer__append(log, &record, sizeof(record));
	if (record.size)
		buffer__append(log, bytes, record.size);
}

/*
 * The ID of a log in the cache. @run_id is a random number that the recorder writes as the inode
 * generation of every anonymous mapping, and @since is as in struct generation.
 */
static inline struct build_id jit_log__id(uint64_t run_id, uint32_t pid, uint64_t since)
{
	struct build_id id = {.size = sizeof(pid) + sizeof(since) + sizeof(run_id)};

	__builtin_memcpy(id.bytes, &pid, sizeof(pid));
	__builtin_memcpy(id.bytes + sizeof(pid), &since, sizeof(since));
	__builtin_memcpy(id.bytes + sizeof(pid) + sizeof(since), &run_id, sizeof(run_id));
	return id;
}

/* The time by which a file was last written. @wall_offset turns such a time into the file's. */
static inline uint64_t jit_log__written_by(const struct stat *file, int64_t wall_offset)
{
	/* Some file systems keep only whole seconds. */
	uint64_t slack = file->st_mtim.tv_nsec ? FILE_TIME_SLACK_NS : NS_PER_SEC;
	int64_t time =
		(int64_t)((uint64_t)clock__stamp(file->st_mtim) + slack - (uint64_t)wall_offset);

	return time > 0 ? (uint64_t)time : 0;
}
