#include "runtime/java/java_frames.h"

#include "base/macros.h"
#include "runtime/java/blob_scopes.h"
#include "runtime/java/java_method.h"
#include "runtime/java/stack_moves.h"

#define MONITORS_SIZE_MAX 65536

bool java_frames__load(struct java_walk *walk, uint64_t base, int slot, uint64_t *value)
{
	if (base % WORD)
		return false;
	if (thread_state__load(walk->state, base + (uint64_t)(int64_t)slot * WORD, value))
		return true;
	walk->end = walk->state->missed;
	return false;
}

bool java_frames__caller(struct java_walk *walk, uint64_t end, struct frame_position *caller)
{
	caller->sp = end;
	if (!java_frames__load(walk, end, -1, &caller->pc))
		return false;
	if (walk->jvm->is_arm64)
		caller->pc &= ADDRESS_MASK;
	return java_frames__load(walk, end, -2, &caller->fp);
}

/*
 * Its locals extend the caller's frame, so it notes where that began. On arm64 it may instead lie
 * in the unused part of an interpreted caller's.
 */
bool java_frames__interpreted_caller(struct java_walk *walk, uint64_t fp,
				     struct frame_position *caller)
{
	uint64_t sender_sp;

	if (!java_frames__caller(walk, fp + 2 * WORD, caller) ||
	    !java_frames__load(walk, fp, SLOT_SENDER_SP, &sender_sp))
		return false;
	caller->sp = MAX(caller->sp, sender_sp);
	return true;
}

int java_frames__last_slot(const struct jvm *jvm)
{
	return jvm->version == JVM_OLDEST ? -8 : (jvm->is_arm64 ? -10 : -9);
}

/* The last word says where the monitors that follow it end: from JDK 22, in words from @fp. */
bool java_frames__is_interpreted(struct java_walk *walk, uint64_t sp, uint64_t fp)
{
	int slot = java_frames__last_slot(walk->jvm);
	uint64_t last = fp + (uint64_t)(int64_t)slot * WORD, monitors_end;

	if (last < sp || last > fp || !java_frames__load(walk, fp, slot, &monitors_end))
		return false;
	if ((int64_t)monitors_end < 0)
		monitors_end = fp + monitors_end * WORD;
	return last - monitors_end < MONITORS_SIZE_MAX;
}

bool java_frames__add(struct java_walk *walk, const struct script_function *function, uint32_t line)
{
	if (walk->count == walk->limit) {
		walk->end = CHAIN_DEPTH_LIMIT;
		return false;
	}
	walk->frames[walk->count++] = (struct java_frame){function, line};
	return true;
}

bool java_frames__add_interpreted(struct java_walk *walk, uint64_t fp, uint64_t bytecode)
{
	const struct java_method *method;
	uint64_t address;

	if (!java_frames__load(walk, fp, SLOT_METHOD, &address) ||
	    (!bytecode &&
	     !java_frames__load(walk, fp, java_frames__last_slot(walk->jvm) + 1, &bytecode)))
		return false;
	method = java_method__find(walk->jvm, address, walk->time);
	if (!method)
		return java_frames__add(walk, NULL, 0);
	/* During a collection, JDK 8 keeps the bytecode's index there. */
	return java_frames__add(walk, method->function,
				java_method__line(method, bytecode <= UINT16_MAX
								  ? bytecode
								  : bytecode - method->bytecodes));
}

bool java_frames__add_blob(struct java_walk *walk, struct code_blob *blob, bool proven, uint64_t pc,
			   bool interrupted, bool *described)
{
	struct inline_scope *scope = NULL;

	*described = true;
	if (proven)
		scope = blob_scopes__find(walk->jvm, blob, pc, walk->time, interrupted, described);
	if (!scope)
		return java_frames__add(walk, NULL, 0);
	for (; scope; scope = inline_scope__outer(scope))
		if (!(inline_scope__name(scope, walk->jvm, walk->time)
			      ? java_frames__add(walk, scope->function, scope->index_or_line)
			      : java_frames__add(walk, NULL, 0)))
			return false;
	return true;
}

bool java_frames__undo_deoptimization(struct java_walk *walk, const struct blob_header *header,
				      struct frame_position *at)
{
	uint64_t original;

	if (at->pc != header->deopt_handlers[0] && at->pc != header->deopt_handlers[1])
		return true;
	if (!java_frames__load(walk, at->sp + header->original_pc, 0, &original))
		return false;
	at->pc = original;
	return original > header->code && original < header->end;
}

static bool step_interpreted(struct java_walk *walk, struct frame_position *at)
{
	return java_frames__is_interpreted(walk, at->sp, at->fp) &&
	       java_frames__add_interpreted(walk, at->fp, 0) &&
	       java_frames__interpreted_caller(walk, at->fp, at);
}

/* Compiled code pushes the arguments of a few stubs, and pops them after the call. */
static uint64_t pushed_for_call(const struct jvm *jvm, uint64_t pc)
{
	char bytes[CODE_AHEAD];
	struct stack_region code = {
		pc, (uint32_t)jvm_memory__read_some(&jvm->memory, pc, bytes, sizeof(bytes)), bytes};

	return (uint64_t)stack_moves__find(&code, jvm->is_arm64, false).pushed;
}

static bool step_blob(struct java_walk *walk, struct code_blob *blob, bool proven,
		      struct frame_position *at, enum frame_callee callee)
{
	uint64_t size = blob->header.frame_size;
	uint32_t count = walk->count;
	bool described;

	if (blob->kind == BLOB_GLUE || blob->kind == BLOB_DEOPTIMIZER ||
	    (callee == CALLEE_JAVA && !blob->header.compile_id && blob->kind != BLOB_UPCALL) ||
	    !java_frames__undo_deoptimization(walk, &blob->header, at) ||
	    !java_frames__add_blob(walk, blob, proven, at->pc, false, &described))
		return false;
	/* Every call of a Java method is described, so this is no return address. */
	if (blob->kind == BLOB_COMPILED && callee == CALLEE_JAVA && !described) {
		walk->count = count;
		return false;
	}
	if (blob->kind == BLOB_COMPILED && !described)
		size += pushed_for_call(walk->jvm, at->pc);
	if (size && blob->kind != BLOB_NATIVE_WRAPPER && blob->kind != BLOB_UPCALL)
		return java_frames__caller(walk, at->sp + size, at);
	return at->fp >= at->sp && java_frames__caller(walk, at->fp + 2 * WORD, at);
}

bool java_frames__follow(struct java_walk *walk, struct frame_position *at,
			 enum frame_callee callee, unsigned int *steps)
{
	struct jvm *jvm = walk->jvm;

	walk->end = CHAIN_NO_UNWIND_INFO;
	for (*steps = 0; at->pc != jvm->call_stub_return; ++*steps) {
		struct code_blob *blob;
		bool proven;

		if (jvm__in_interpreter(jvm, at->pc)) {
			if (!step_interpreted(walk, at))
				return false;
			callee = CALLEE_JAVA;
			continue;
		}
		if (!jvm__code_heap(jvm, at->pc))
			return false;
		blob = code_cache__find(jvm, at->pc, walk->time, &proven);
		if (!blob || !proven)
			walk->end = CHAIN_CODE_CHANGED;
		/* The rest of a virtual thread's frames are in the Java heap until it returns. */
		if (blob && blob->kind == BLOB_CONTINUATION_STUBS && callee == CALLEE_JAVA) {
			walk->end = CHAIN_FRAMES_ON_HEAP;
			return false;
		}
		if (!blob || !step_blob(walk, blob, proven, at, callee))
			return false;
		if (blob->kind == BLOB_UPCALL)
			return true;
		callee = blob->header.compile_id ? CALLEE_JAVA : CALLEE_OTHER;
	}
	return at->fp > at->sp && java_frames__caller(walk, at->fp + 2 * WORD, at) &&
	       !jvm__code_heap(jvm, at->pc);
}
