/* Reads the names and times in a jit-PID.dump, the file that `perf inject --jit` takes. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* How far a file has been read. Zero is its start. */
struct jitdump {
	uint64_t at;
	uint64_t latest; /* the time of the last record */
	bool untimed; /* its clock is not the recording's; the caller may set this at the start */
	bool cut; /* the file goes on, but not with a whole record */
};

/* Readers find the file by this name among the mappings. It is no ELF file. */
bool jitdump__has_name(const char *path);

/*
 * Appends the records that are new to a JIT log, until that holds @limit bytes. Returns 0, or
 * -EBADMSG if the file is not a jitdump.
 */
int jitdump__read(struct jitdump *dump, int fd, struct buffer *log, size_t limit);
