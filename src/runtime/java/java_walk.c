/*
 * The first frame is the hard one, since it may be half built or half gone. Each kind of code has
 * a few places where its caller can be. They are tried in order, and one is taken only if the
 * frames from there on make sense.
 */
#include "runtime/java/java_walk.h"

#include "base/macros.h"
#include "runtime/java/java_frames.h"
#include "runtime/java/stack_moves.h"
#include "unwind/infer.h"
#include "unwind/step.h"

#define STUB_CODE_AHEAD 768
#define CONFIRMING_STEPS 3
#define STUB_FRAME_MAX 8192
/* Less than any compiled frame with its return address. */
#define NO_FRAME_BETWEEN 32

#define ARM64_LOAD_LAST_SP 0xf85f03a0 /* ldur of any register from [x29, #-16] */

/* The registers of HotSpot's interpreter, by DWARF's numbers. */
enum interpreter_register {
	X86_64_RAX = 0, /* the return address, while a frame is built */
	X86_64_RBX = 3, /* the caller's stack pointer, while a frame is removed */
	X86_64_R13 = 13, /* that while it is built, then the bytecode, then the return address */
	ARM64_OLD_SENDER_SP = 13,
	ARM64_SENDER_SP = 19, /* from JDK 20 */
	ARM64_ESP = 20, /* the caller's stack pointer, while a frame is removed */
	ARM64_BYTECODE = 22,
};

struct first_frame {
	struct java_walk *walk;
	struct frame_position at;
	bool interrupted;
	struct stack_region code; /* from ->at.pc on */
	char own_code[STUB_CODE_AHEAD];

	enum frame_callee kind; /* what it is to its caller */
	enum chain_end end; /* why no caller was taken */
	bool reached_native; /* with ->caller */
	struct frame_position caller;
};

static uint64_t register_of(const struct first_frame *first, unsigned int number)
{
	uint64_t value = 0;

	thread_state__get(first->walk->state, number, &value);
	return value;
}

static uint64_t word_at(const struct first_frame *first, uint64_t base, int slot)
{
	uint64_t value = 0;

	java_frames__load(first->walk, base, slot, &value);
	return value;
}

/* Returns whether @caller is taken, with all frames from there on. */
static bool try_caller(struct first_frame *first, struct frame_position caller)
{
	struct java_walk *walk = first->walk;
	uint32_t count = walk->count;
	unsigned int steps;

	if (caller.sp < first->at.sp || !jvm__code_heap(walk->jvm, caller.pc))
		return false;
	first->reached_native = java_frames__follow(walk, &caller, first->kind, &steps);
	first->caller = caller;
	if (first->reached_native || walk->end == CHAIN_FRAMES_ON_HEAP ||
	    walk->end == CHAIN_DEPTH_LIMIT ||
	    (steps >= CONFIRMING_STEPS && walk->end != CHAIN_NO_UNWIND_INFO))
		return true;
	if (first->end == CHAIN_NO_UNWIND_INFO)
		first->end = walk->end;
	walk->count = count;
	return false;
}

static bool try_return(struct first_frame *first, uint64_t pc, uint64_t sp)
{
	return try_caller(first, (struct frame_position){pc, sp, first->at.fp});
}

static bool try_frame_end(struct first_frame *first, uint64_t end)
{
	struct frame_position caller;

	return java_frames__caller(first->walk, end, &caller) && try_caller(first, caller);
}

/* What is where a call leaves its return address. */
static uint64_t entry_return(const struct first_frame *first)
{
	if (first->walk->jvm->is_arm64)
		return first->interrupted ? register_of(first, ARM64_LR) & ADDRESS_MASK : 0;
	return word_at(first, first->at.sp, 0);
}

static bool try_no_frame(struct first_frame *first)
{
	return try_return(first, entry_return(first),
			  first->at.sp + (first->walk->jvm->is_arm64 ? 0 : WORD));
}

/* Where the next instructions lead to a return, they tell exactly what is left of the frame. */
static bool try_instructions(struct first_frame *first, const struct blob_header *header)
{
	bool is_stub = !header->compile_id;
	struct machine_code code = {(const uint8_t *)first->code.bytes, first->code.size, is_stub};
	const struct machine *machine = first->walk->machine;
	struct thread_state state = *first->walk->state;
	struct frame_position caller = {0};
	struct unwind_rules rules = {0};

	(first->walk->jvm->is_arm64 ? infer__arm64 : infer__x86_64)(&code, 0, first->interrupted,
								    &rules);
	if (rules.layout != LAYOUT_RULES || rules.signal ||
	    !step__by_rules(machine, NULL, &rules, first->interrupted, &state, &caller.pc))
		return false;
	caller.sp = state.registers[machine->stack_pointer];
	thread_state__get(&state, machine->frame_pointer, &caller.fp);
	/* The VM calls a few stubs itself. */
	if (is_stub && !header->frame_size && !jvm__code_heap(first->walk->jvm, caller.pc) &&
	    caller.sp >= first->at.sp) {
		first->caller = caller;
		return first->reached_native = true;
	}
	return try_caller(first, caller);
}

static bool try_between_arm64(struct first_frame *first, bool in_adapter)
{
	const struct jvm *jvm = first->walk->jvm;
	uint64_t link = entry_return(first);
	bool is_old = jvm->version < 20;

	/* The interpreter's own calls set it too. Where a method returns, it first loads last_sp.
	 */
	if (jvm__in_interpreter(jvm, link) &&
	    (jvm_memory__number(&jvm->memory, link, 4) & ~31U) != ARM64_LOAD_LAST_SP)
		return false;
	return (in_adapter && try_no_frame(first)) ||
	       try_return(first, link,
			  register_of(first, is_old ? ARM64_OLD_SENDER_SP : ARM64_SENDER_SP)) ||
	       try_return(first, link, register_of(first, ARM64_ESP)) || try_no_frame(first);
}

static bool try_between_x86_64(struct first_frame *first, bool in_adapter)
{
	uint64_t pushed = entry_return(first), popped = register_of(first, X86_64_RAX);
	uint64_t r13 = register_of(first, X86_64_R13), rbx = register_of(first, X86_64_RBX);

	/* An adapter that calls the VM keeps its own stack pointer in r13. */
	if (in_adapter && !first->interrupted)
		return try_return(first, word_at(first, r13, 0), r13 + WORD);
	if (in_adapter)
		return try_no_frame(first) || try_return(first, pushed, r13) ||
		       try_return(first, popped, first->at.sp) || try_return(first, popped, r13);
	return try_return(first, pushed, r13) || try_return(first, pushed, rbx) ||
	       try_return(first, r13, rbx) || try_return(first, popped, r13);
}

/* Between two methods, in the interpreter or an adapter. The time goes to the caller. */
static bool try_between_frames(struct first_frame *first)
{
	const struct jvm *jvm = first->walk->jvm;

	return (jvm->is_arm64 ? try_between_arm64
			      : try_between_x86_64)(first, !jvm__in_interpreter(jvm, first->at.pc));
}

/* The new frame has its frame pointer, but not all of its fixed words yet. */
static bool try_half_built(struct first_frame *first)
{
	const struct jvm *jvm = first->walk->jvm;
	uint64_t fixed = (uint64_t)-java_frames__last_slot(jvm) * WORD, fp = first->at.fp;
	struct frame_position caller;

	if (jvm->is_arm64 || fp - first->at.sp > fixed ||
	    !java_frames__caller(first->walk, fp + 2 * WORD, &caller))
		return false;
	caller.sp = fp == first->at.sp ? register_of(first, X86_64_R13)
				       : word_at(first, fp, SLOT_SENDER_SP);
	return try_caller(first, caller);
}

static bool leave_interpreter(struct first_frame *first)
{
	struct java_walk *walk = first->walk;
	uint64_t sp = first->at.sp, fp = first->at.fp, last_sp, bytecode = 0;
	struct frame_position caller;

	first->kind = CALLEE_JAVA;
	if (!java_frames__is_interpreted(walk, sp, fp))
		return try_half_built(first) || try_between_frames(first);
	/* This is set while the frame calls Java code, so the frame may be far up the stack. */
	last_sp = word_at(first, fp, SLOT_LAST_SP);
	if (last_sp) {
		last_sp = (int64_t)last_sp < 0 ? fp + last_sp * WORD : last_sp;
		return try_between_frames(first) || ((last_sp - sp < NO_FRAME_BETWEEN ||
						      word_at(first, sp, -1) == first->at.pc) &&
						     try_caller(first, first->at));
	}
	if (first->interrupted)
		bytecode = register_of(first, walk->jvm->is_arm64 ? ARM64_BYTECODE : X86_64_R13);
	if (!java_frames__add_interpreted(walk, fp, bytecode))
		return true;
	return java_frames__interpreted_caller(walk, fp, &caller) && try_caller(first, caller);
}

static bool leave_prologue(struct first_frame *first, const struct blob_header *header)
{
	struct stack_region rest = first->code;
	bool is_arm64 = first->walk->jvm->is_arm64;
	struct stack_moves moves;
	uint64_t end;

	rest.size = (uint32_t)MIN(rest.size, header->frame_complete - first->at.pc);
	moves = stack_moves__find(&rest, is_arm64, true);
	end = first->at.sp + (uint64_t)moves.last + header->frame_size;
	if (is_arm64 && moves.saves_frame_pointer)
		return try_return(first, entry_return(first), end);
	if (is_arm64 || first->at.fp == end - 2 * WORD)
		return try_frame_end(first, end);
	return try_return(first, word_at(first, end, -1), end);
}

static bool leave_compiled(struct first_frame *first, const struct blob_header *header)
{
	uint64_t link = entry_return(first), sp;
	struct stack_moves moves;

	first->kind = CALLEE_JAVA;
	if (!header->frame_size || first->at.pc <= header->verified_entry)
		return try_no_frame(first);
	if (first->interrupted && first->at.pc < header->frame_complete)
		return leave_prologue(first, header);
	if (try_instructions(first, header))
		return true;
	/* A few instructions, such as a collector's barriers, push registers for a moment. */
	moves = stack_moves__find(&first->code, first->walk->jvm->is_arm64, false);
	sp = first->at.sp + (uint64_t)moves.pushed;
	/* It has taken its return address back, and is about to pass on an exception. */
	if (first->walk->jvm->is_arm64 && jvm__code_heap(first->walk->jvm, link) &&
	    (link < header->start || link >= header->end) &&
	    link != (word_at(first, sp + header->frame_size, -1) & ADDRESS_MASK) &&
	    try_return(first, link, sp))
		return true;
	return try_frame_end(first, sp + header->frame_size);
}

/*
 * Code without a frame leaves the frame pointer to that of an interpreted frame further out. The
 * barrier at a method's entry pushes one word before it makes its frame.
 */
static bool try_frame_pointer(struct first_frame *first)
{
	uint64_t fp = first->at.fp;

	return fp - first->at.sp < STUB_FRAME_MAX &&
	       !java_frames__is_interpreted(first->walk, first->at.sp, fp) &&
	       (try_frame_end(first, fp + 2 * WORD) ||
		try_caller(first, (struct frame_position){word_at(first, fp, 2), fp + 3 * WORD,
							  word_at(first, fp, 0)}));
}

/* The hook copies the instructions only where the sample was taken. */
static void find_instructions(struct first_frame *first, const struct blob_header *header,
			      uint32_t most)
{
	uint64_t pc = first->at.pc;
	uint32_t size = (uint32_t)MIN(most, header->end - pc);

	first->code = first->walk->state->stack->code;
	if (first->code.address == pc && first->code.size >= size)
		return;
	if (jvm_memory__read(&first->walk->jvm->memory, pc, first->own_code, size))
		first->code = (struct stack_region){pc, size, first->own_code};
	else if (first->code.address != pc)
		first->code.size = 0;
}

static bool leave_stub(struct first_frame *first, const struct blob_header *header)
{
	uint64_t size = header->frame_size;

	if (!first->interrupted)
		return (size && try_frame_end(first, first->at.sp + size)) ||
		       try_frame_pointer(first);
	if (first->at.pc == header->code)
		return try_no_frame(first);
	if (try_instructions(first, header) || try_frame_pointer(first) ||
	    (size && try_frame_end(first, first->at.sp + size)))
		return true;
	find_instructions(first, header, STUB_CODE_AHEAD);
	return try_instructions(first, header);
}

static bool leave_blob(struct first_frame *first)
{
	struct java_walk *walk = first->walk;
	bool proven, described;
	struct code_blob *blob = code_cache__find(walk->jvm, first->at.pc, walk->time, &proven);
	struct blob_header header;
	enum blob_kind kind;

	if (!proven)
		first->end = CHAIN_CODE_CHANGED;
	if (!blob)
		return !java_frames__add(walk, NULL, 0);
	/* Each try may read other blobs in this one's place. */
	header = blob->header;
	kind = blob->kind;
	/* The method has made a call, and so is its own caller here. */
	if (first->interrupted && kind == BLOB_COMPILED && first->at.pc >= header.stubs &&
	    entry_return(first) - header.code < header.stubs - header.code)
		return try_no_frame(first);
	if (!first->interrupted && !java_frames__undo_deoptimization(walk, &header, &first->at))
		return false;
	if (!java_frames__add_blob(walk, blob, proven, first->at.pc, first->interrupted,
				   &described))
		return true;
	if (!first->interrupted && kind == BLOB_NATIVE_WRAPPER) {
		first->kind = CALLEE_JAVA;
		return try_frame_end(first, first->at.fp + 2 * WORD);
	}
	/* It builds interpreted frames that hold leftovers until it is done. */
	if (kind == BLOB_DEOPTIMIZER)
		return !first->interrupted &&
		       !jvm__in_interpreter(walk->jvm,
					    word_at(first, first->at.sp + header.frame_size, -1)) &&
		       try_frame_end(first, first->at.sp + header.frame_size);
	if (kind == BLOB_REDIRECTING && first->interrupted)
		return false;
	/* It has no frame, and a word below the return address only aligns its call. */
	if (kind == BLOB_REDIRECTING && !header.frame_size && !walk->jvm->is_arm64)
		return try_return(first, word_at(first, first->at.sp, 1), first->at.sp + 2 * WORD);
	if (kind == BLOB_GLUE)
		return try_between_frames(first);
	if (header.compile_id || first->interrupted)
		find_instructions(first, &header, CODE_AHEAD);
	return header.compile_id ? leave_compiled(first, &header) : leave_stub(first, &header);
}

bool java_walk__run(struct java_walk *walk, uint64_t pc, bool interrupted,
		    struct frame_position *caller)
{
	static const struct script_function_info interpreter = {.name = "Interpreter"};
	struct first_frame first = {.walk = walk,
				    .interrupted = interrupted,
				    .kind = CALLEE_OTHER,
				    .end = CHAIN_NO_UNWIND_INFO};
	uint32_t count = walk->count;
	bool in_interpreter = jvm__in_interpreter(walk->jvm, pc), taken;

	first.at = (struct frame_position){pc, walk->state->registers[walk->machine->stack_pointer],
					   register_of(&first, walk->machine->frame_pointer)};
	taken = in_interpreter ? leave_interpreter(&first) : leave_blob(&first);
	if (!taken)
		walk->end = first.end;
	if (walk->count == count)
		java_frames__add(walk,
				 in_interpreter ? jvm__function(walk->jvm, interpreter) : NULL, 0);
	*caller = first.caller;
	return taken && first.reached_native;
}
