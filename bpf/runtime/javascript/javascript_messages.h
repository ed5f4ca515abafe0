/* What a sample carries of a thread's JavaScript frames. Nothing in it is to be trusted. */
#pragma once

#include "bpf/runtime/runtime_messages.h"

#define V8_TEXT_MAX 1024 /* bytes of a name or a path; one of this size may have been cut */
#define V8_PRINT_WORDS 4

/* A word is a pointer if its lowest bit is set. Otherwise its upper half is a small integer. */
#define V8_IS_POINTER(word) (((word)&0xff00000000000007ULL) == 1 && (word) > 0xffff)
#define V8_IS_SMALL(word) (!(__u32)(word))
#define V8_SMALL(word) ((__s32)((word) >> 32))

/* Words below the frame pointer, in every version. */
#define V8_FRAME_CONTEXT 1 /* or a marker, in a frame that is not JavaScript's */
#define V8_FRAME_FUNCTION 2
#define V8_FRAME_BYTECODE 4
#define V8_FRAME_BYTECODE_OFFSET 5

/* The hook's entry: offsets in V8's objects, and the numbers of their types. */
struct v8_layout {
	__u16 function_shared;
	__u16 shared_name, shared_script, shared_literal_id;
	__u16 scope_flags, scope_locals;
	__u16 scope_start; /* 0 where it follows the names */
	__u16 shared_type, scope_type, script_type, debug_info_type;
} __attribute__((aligned(8))); /* so that a hook copies it in few steps, on little stack */

/*
 * Tells one function from all others in its thread. Addresses are reused, but V8 never gives the
 * number of a script twice. A function that is moved gets another identity.
 */
struct v8_identity {
	__u64 shared; /* its SharedFunctionInfo */
	__u64 name; /* that one's name or ScopeInfo, which tells built-in functions apart */
	__s32 script_id; /* 0 if it is built in */
	__s32 literal_id; /* within the script */
};

/* A blob is a row of these, by address. Some are only the remains of calls that have ended. */
struct v8_frame {
	__u64 frame_pointer;
	struct v8_identity identity;
	/* Where its callee returns, and v8_code_print() of the code up to there. Or 0. */
	__u64 pc, print;
	/* Of the struct v8_description that follows. 0 if this CPU has sent that lately. */
	__u64 description_size;
};

/* Followed by pieces of text. */
struct v8_description {
	__u64 script; /* or 0 */
	__s64 start; /* the position in the script's source */
};

enum v8_text {
	V8_NAME,
	V8_FILE,
	V8_TEXTS
};

/* Followed by its characters, padded to a multiple of 8 bytes. */
struct v8_piece {
	__u16 text; /* enum v8_text */
	__u16 width; /* 1 for Latin-1, 2 for UTF-16, or 0 if the rest could not be read */
	__u32 size; /* in bytes */
};

static inline __u64 v8_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static inline __u64 v8_identity_hash(const struct v8_identity *identity, __u64 seed)
{
	return v8_mix(v8_mix(v8_mix(seed, identity->shared), identity->name),
		      (__u64)(__u32)identity->script_id << 32 | (__u32)identity->literal_id);
}

/* Never 0. */
static inline __u64 v8_code_print(const __u64 *code)
{
	return v8_mix(v8_mix(v8_mix(v8_mix(1, code[0]), code[1]), code[2]), code[3]) | 1;
}
