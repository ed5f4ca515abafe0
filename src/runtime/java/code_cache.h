/* Finds the blob of HotSpot's code cache that holds an address: a compiled method, or stubs. */
#pragma once

#include "runtime/java/jvm.h"

enum blob_kind {
	BLOB_COMPILED,
	BLOB_NATIVE_WRAPPER, /* calls a native method, and keeps a frame pointer */
	BLOB_STUBS,
	BLOB_GLUE, /* leads from a call to its target, and makes no frame */
	BLOB_DEOPTIMIZER,
	BLOB_REDIRECTING, /* rewrites its return address, for an exception or a safepoint */
	BLOB_UPCALL, /* native code calls it */
	BLOB_CONTINUATION_STUBS,
};

struct jvm_range {
	uint64_t start, size;
};

/* What a blob's header says. No two blobs at one address say the same, unless they are stubs. */
struct blob_header {
	uint64_t start, end;
	uint64_t name;
	uint64_t code;
	uint64_t frame_size; /* in bytes, with the return address; 0 if it is not known */

	/* Of a compiled method, and else 0. */
	uint64_t compile_id;
	uint64_t verified_entry, frame_complete;
	uint64_t stubs; /* its last part, through which some of its calls pass */
	uint64_t deopt_handlers[2]; /* a deoptimized frame returns to one of these */
	uint64_t original_pc; /* and keeps its true address this far above its stack pointer */
	struct jvm_range points, scopes, metadata;
};

struct code_blob {
	struct blob_header header;
	enum blob_kind kind;
	struct validity validity;
	struct blob_scopes *scopes; /* read once a sample is shown to be in it */
};

struct blob_place {
	uint64_t start;
	struct code_blob *blob;
};

/*
 * The blob that holds @address, or else the last one that did, or NULL. It lasts until the next
 * call. *@proven says whether it is the one that a sample at @time found there.
 */
struct code_blob *code_cache__find(struct jvm *jvm, uint64_t address, uint64_t time, bool *proven);

/* Whether a proven blob is still there, and so was during all reads so far. */
bool code_cache__still_holds(const struct jvm *jvm, const struct code_blob *blob);

void code_cache__forget(struct jvm *jvm);
