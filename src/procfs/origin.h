/* Who runs a process, and since when it can have read its program's files. */
#pragma once

#include "event/event.h"

/* Of the process that had @pid at the date @alive_at. False, and nothing known, if it has gone. */
bool procfs__origin(uint32_t pid, int64_t alive_at, struct program_origin *origin, bool *exiting);

/*
 * Whether a file made at @date that is named for a PID can only be of one process: our PID
 * namespace is older than the file, and its numbers have not come round since the boot.
 */
bool procfs__pids_are_unique(int64_t date);
