/*
 * Reads a perf map or a jitdump at the time of a report. A PID is used again and again, so a file
 * counts only if it was written while the recorded program ran.
 */
#pragma once

#include "runtime/jit/jit_program.h"
#include "binary/lookup_config.h"
#include "binary/unknown_reason.h"

/*
 * Appends what the program's files hold to a JIT log. @started is when the program began, or 0 if
 * that is not known. Sets *@no_map to why there is no perf map, if there is none. 0 or -ENOMEM.
 */
int jit_files__read(const struct lookup_config *config, const struct jit_program *program,
		    uint64_t started, struct buffer *log, enum unknown_reason *no_map);
