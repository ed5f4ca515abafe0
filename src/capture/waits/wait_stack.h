/* Reads the user stack of a thread that is waiting, without stopping it. */
#pragma once

#include "base/buffer.h"
#include "bpf/waits/wait_messages.h"
#include "event/sink.h"

/*
 * Replaces @message by the sample that the programs would have sent for that stack. Returns 0, or a
 * negative errno if nothing could be read. It waits for as long as a page fault in the thread
 * would. @entries are its process's, with a serial of 0 where it has none.
 */
int wait_stack__read(const struct runtime_entry entries[static LANGUAGES],
		     const struct stack_request *request, const struct recording_info *info,
		     struct buffer *message);
