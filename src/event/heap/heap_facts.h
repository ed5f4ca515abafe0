/* What the preloaded library, the BPF program, the recorder and readers agree on. */
#pragma once

#include <linux/types.h>

#define HEAP_LIBRARY "libsynthtrace-heap.so"
/* The mean number of bytes from one sample to the next. The library reads it as it starts. */
#define HEAP_DISTANCE_VARIABLE "SYNTHTRACE_HEAP_BYTES"
#define HEAP_DISTANCE_DEFAULT (512U << 10)
#define HEAP_DISTANCE_MAX (1U << 30)

/*
 * The library signals with an munmap of no bytes, which fails at once. Every seccomp filter that
 * lets malloc work allows that call. Its six arguments are:
 *
 *	HEAP_SIGNAL | thinning << 8 | enum heap_action, 0, address, size, caller,
 *	serial << 32 | distance
 */
#define HEAP_SIGNAL 0x686561700000ULL
#define HEAP_SIGNAL_MASK (~0xffffULL)
#define HEAP_THINNING_MAX 24

enum heap_action {
	HEAP_ALLOCATE = 1,
	HEAP_ALLOCATE_UNTRACKED, /* its release will not be signalled */
	HEAP_MAP,
	HEAP_FREE, /* from here on, they carry no stack */
	HEAP_UNMAP, /* any range */
	HEAP_EXITING, /* the program begins to take itself apart */
};

/*
 * A sampled block has a heap-allocated sample, and later one more with the same stack: heap-freed,
 * or else heap-live or heap-uncertain. In all, the peer is the address. The later one has this
 * detail.
 */
struct heap_lifetime {
	__u64 allocated; /* the time */
	/* The thread that did it, which may have exited or been renamed since. */
	char comm[16];
	__u32 tid;
	__u32 unused;
};

/* The flags of heap-live and heap-uncertain. With neither, the recording ended. */
#define HEAP_PROCESS_ENDED 0x1 /* by an exit or an exec */
#define HEAP_CONTINUED 0x2 /* a file or an interval ended, and the next has the block too */
