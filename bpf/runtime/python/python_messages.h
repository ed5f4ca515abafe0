/* The copy of a thread's Python stack that a sample carries. Nothing in it is to be trusted. */
#pragma once

#include "bpf/runtime/runtime_messages.h"

#define PYTHON_OLDEST 9 /* the minor versions of CPython 3 that can be read */
#define PYTHON_NEWEST 15
#define PYTHON_NEWEST_FREE_THREADED 14
#define PYTHON_FRAMES_MAX 1024
#define PYTHON_NAME_MAX 1024 /* bytes of a name or a path; one of this size may have been cut */
#define PYTHON_TABLE_MAX 32768

/* The ->data of an entry. Up to 3.14, the hook finds most frames without one. */
struct python_entry {
	struct thread_locals locals;
	__u32 next_interpreter, first_thread; /* in a PyInterpreterState */
};

/* Followed by the frames, innermost first. */
struct python_head {
	/* The types of the objects that were read. They show which binary was taken for Python. */
	__u64 code_type, string_type;
	__u32 minor;
	__u32 cut; /* there were more frames than room */
};

/* The code of a frame that only marks where C called the interpreter. */
#define PYTHON_NO_CODE 0xffff

/* Followed by a struct python_code if ->code is the first use of that number. */
struct python_frame {
	/* Of an entry: an address in the native frame of the loop that runs it. 0 before 3.11. */
	__u64 anchor;
	__s32 offset; /* of the current instruction, in bytes */
	__u16 code; /* counts from 0 in each sample */
	__u16 is_entry; /* it is the outermost of those that one call of the loop runs */
};

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINE_TABLE,
	PYTHON_PARTS,
};

/* Followed by its parts, each padded to a multiple of 8 bytes. */
struct python_code {
	__s32 first_line;
	__s32 first_offset; /* until it reaches this instruction, a frame is still being set up */
	struct {
		__u32 size; /* in bytes */
		__u32 width; /* of a character */
	} parts[PYTHON_PARTS];
};
