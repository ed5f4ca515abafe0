/* What Python's hook and the recorder tell each other, beside frame_messages.h. */
#pragma once

#include "bpf/runtime/runtime_messages.h"

#define PYTHON_OLDEST 9 /* the minor versions of CPython 3 that can be read */
#define PYTHON_NEWEST 15
#define PYTHON_NEWEST_FREE_THREADED 14

/* The ->data of an entry. Up to 3.14, the hook finds most frames without one. */
struct python_entry {
	struct thread_locals locals;
	__u32 next_interpreter, first_thread; /* in a PyInterpreterState */
};

/* The types of the objects that were read, in a copy's head. They show which binary was taken for
 * Python. */
enum {
	PYTHON_CODE_TYPE,
	PYTHON_STRING_TYPE
};
