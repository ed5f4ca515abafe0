/*
 * The copy of an interpreter's frames that a sample carries: Python's, Ruby's or PHP's. Nothing in
 * it is to be trusted.
 */
#pragma once

#include "bpf/runtime/runtime_messages.h"

#define COPY_FRAMES_MAX 1024
#define COPY_NAME_MAX 1024 /* bytes of a name or a path; one of this size may have been cut */
#define COPY_PART_MAX 32768
#define ABOVE_GAP_MAX 16384 /* bytes of a thread's stack, with its thread-local variables */

/* Followed by the frames, innermost first. */
struct copy_head {
	/* For a hook that has no entry to go by: what it took the interpreter for. */
	__u64 types[2];
	/* Ruby's own stack, which may end a fiber's native stack or lie within a thread's. */
	__u64 gap_start, gap_end;
	__u32 version;
	__u32 cut; /* there were more frames than room */
};

/* The function of a frame that only marks where native code called the interpreter. */
#define NO_FUNCTION 0xffff

enum copied_frame_flags {
	FRAME_ENTRY = 1, /* it is the outermost of those that one call of the loop runs */
	FRAME_REVERSED = 2, /* a run of these comes outermost first */
};

/* Followed by a struct copied_function if ->function is the first use of that number. */
struct copied_frame {
	__u64 anchor; /* of an entry: an address in the native frame of its loop, or 0 */
	__s32 place; /* its line, or with a line table its instruction's offset */
	__u16 function; /* counts from 0 in each sample */
	__u16 flags;
};

enum function_part {
	PART_NAME,
	PART_FILE,
	PART_OWNER, /* the name of its class */
	PART_LINE_TABLE,
	FUNCTION_PARTS,
};

/* The width of a part that is not copied, since it equals the last of its kind that was. */
#define WIDTH_AS_BEFORE 0xffff
/*
 * The width of a part that is only its address, above its size. A hook cannot read a page that the
 * process has not touched, and a fork keeps no page of a file or of shared memory.
 */
#define WIDTH_ABSENT 0xfffe

enum copied_function_flags {
	FUNCTION_NATIVE = 1, /* no loop runs it, so its frames are no entries */
	FUNCTION_OF_CLASS = 2, /* it is called on its owner, not on an instance */
};

/* Followed by its parts, each padded to a multiple of 8 bytes. */
struct copied_function {
	__s32 first_line;
	__s32 first_place; /* with a line table: before this, a frame is still being set up */
	__u32 flags, unused;
	struct {
		__u16 size; /* in bytes; 0 if it could not be read */
		__u16 width; /* of a character; 0 if there is no such part */
	} parts[FUNCTION_PARTS];
};
