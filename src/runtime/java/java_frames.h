/* Steps through frames that have made a call, and so are complete. */
#pragma once

#include "runtime/java/code_cache.h"
#include "runtime/java/java_walk.h"

#define WORD 8
/* On arm64, the bits above may hold a signature. */
#define ADDRESS_MASK ((1ULL << 48) - 1)

/* Words from an interpreted frame's frame pointer. */
#define SLOT_SENDER_SP (-1)
#define SLOT_LAST_SP (-2)
#define SLOT_METHOD (-3)

/* What is known of how the walk came to a frame. */
enum frame_callee {
	CALLEE_JAVA,
	CALLEE_OTHER, /* a stub or native code, which may be called from anywhere */
};

/* Adds the frames from @at on. Returns true with the native caller in @at, or sets ->end. */
bool java_frames__follow(struct java_walk *walk, struct frame_position *at,
			 enum frame_callee callee, unsigned int *steps);

/* These return false if the walk has ended. */
bool java_frames__add(struct java_walk *walk, const struct script_function *function,
		      uint32_t line);
bool java_frames__add_interpreted(struct java_walk *walk, uint64_t fp, uint64_t bytecode);
bool java_frames__add_blob(struct java_walk *walk, struct code_blob *blob, bool proven, uint64_t pc,
			   bool interrupted, bool *described);

/* A word of the stack. If the copy lacks it, that is why the walk ends. */
bool java_frames__load(struct java_walk *walk, uint64_t base, int slot, uint64_t *value);

/* The caller of a frame that ends at @end, below which it has its frame pointer and return address.
 */
bool java_frames__caller(struct java_walk *walk, uint64_t end, struct frame_position *caller);
bool java_frames__interpreted_caller(struct java_walk *walk, uint64_t fp,
				     struct frame_position *caller);

/* The last of an interpreted frame's fixed words. */
int java_frames__last_slot(const struct jvm *jvm);

/* Whether a whole interpreted frame lies at @fp, as far as the stack itself tells. */
bool java_frames__is_interpreted(struct java_walk *walk, uint64_t sp, uint64_t fp);

/* Where a deoptimized frame really is. Any other stays as it is. */
bool java_frames__undo_deoptimization(struct java_walk *walk, const struct blob_header *header,
				      struct frame_position *at);

static inline bool jvm__in_interpreter(const struct jvm *jvm, uint64_t pc)
{
	return pc >= jvm->interpreter_start && pc < jvm->interpreter_end;
}
