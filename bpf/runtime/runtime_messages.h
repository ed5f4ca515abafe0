/* What the recorder and the hooks of all runtimes share. */
#pragma once

#include <linux/types.h>

#include "src/event/language.h"

#define BLOB_ROOM (192 << 10) /* for what a hook copies for one sample */
#define RUNTIME_ENTRIES_MAX 8192

/* What a sample says of the bytes that a runtime's hook added to it. */
struct blob_head {
	__u32 size; /* 0 if there are none */
	__u32 language;
	__u32 serial; /* of the entry that the hook went by, or 0 */
};

enum tls_kind {
	TLS_FIXED, /* the block lies at ->offset from the thread pointer */
	TLS_OFFSET, /* and further by what ->slot holds */
	TLS_MODULE, /* ->slot holds its index in the thread's vector */
	TLS_DESCRIPTOR, /* ->slot holds an offset, or else a pointer to the index */
};

/* The way to a binary's thread-local variables. */
struct thread_locals {
	__u64 slot;
	__s64 offset;
	__u32 size;
	__u8 kind, vector_step;
	__s16 vector_at; /* from the thread pointer */
};

struct runtime_key {
	__u32 pid, language;
};

/*
 * What a runtime's hook must be told of one process. After an exec it is wrong until the recorder
 * has caught up, so the recorder drops a blob whose serial is not that of the sample's generation.
 */
struct runtime_entry {
	__u32 serial, unused;
	__u64 data[31]; /* each runtime has its own struct here */
};
