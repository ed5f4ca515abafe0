#include "base/macros.h"
#include "unwind/code_path.h"
#include "unwind/x86_decode.h"

#define WORD 8
#define PROLOGUE_DISTANCE_MAX 8192
#define PROLOGUE_BRANCHES 128
#define SYS_SIGRETURN 15
#define SYS_EXIT 60
#define SIGNAL_REGISTERS_AT 40 /* in struct ucontext */
#define PRESERVED 0xf048 /* rbx, rbp and r12 to r15 */
#define HELPERS_DEEP 3
#define CALL_SIZE 5
#define RSI 4
#define RDI 5

static struct x86_instruction decode(const struct machine_code *code, size_t *at)
{
	struct byte_reader in = byte_reader__at(code->bytes, code->size, *at);
	struct x86_instruction next = x86__decode(&in);

	*at = in.failed ? code->size : (size_t)(in.at - code->bytes);
	return next;
}

static void pop(struct code_path *path, int reg)
{
	code_path__load(path, reg, X86_64_SP, 0);
	if (reg != X86_64_SP)
		code_path__move(path, X86_64_SP, X86_64_SP, WORD);
}

static struct x86_instruction step(const struct machine_code *code, struct code_path *path)
{
	struct x86_instruction next = decode(code, &path->at);

	switch (next.action) {
	case X86_PUSH:
		code_path__store(path, next.reg, X86_64_SP, -WORD);
		code_path__move(path, X86_64_SP, X86_64_SP, -WORD);
		break;
	case X86_LEAVE:
		code_path__move(path, X86_64_SP, X86_64_FP, 0);
		pop(path, X86_64_FP);
		break;
	case X86_POP:
		pop(path, next.reg);
		break;
	case X86_MOVE:
		code_path__move(path, next.reg, next.base, next.value);
		break;
	case X86_LOAD:
		code_path__load(path, next.reg, next.base, next.value);
		break;
	case X86_STORE:
		code_path__store(path, next.reg, next.base, next.value);
		break;
	default:
		code_path__forget(path, next.reg);
	}
	return next;
}

/* The path has come to where the return address is on top of the stack. */
static bool describe(struct code_path *path, bool may_be_popped, struct unwind_rules *rules)
{
	struct path_value *sp = &path->registers[X86_64_SP], address;

	pop(path, X86_64_IP);
	address = path->registers[X86_64_IP];
	if (address.base == PATH_UNKNOWN || address.offset || (!address.loads && !may_be_popped))
		return false;
	/* It may have been moved on the way, to put arguments under it. */
	if (address.loads == 1)
		*sp = (struct path_value){address.base, .offset = address.slots[0] + WORD};
	/* Past a call that never returns lies the next function, which returns from that level. */
	if (address.loads && path_value__is_from(*sp, X86_64_SP) &&
	    (sp->offset < WORD || sp->offset - WORD <= path->highest_call))
		return false;
	/* A stack that comes as an argument is that of another coroutine. */
	if (sp->base == RDI || sp->base == RSI ||
	    !code_path__describe(path, X86_64_IP, PRESERVED, rules))
		return false;
	code_path__restore(path, X86_64_IP, address, rules);
	return true;
}

static bool moves_sp_to(struct x86_instruction next, int reg)
{
	return next.action == X86_MOVE && next.reg == reg && next.base == X86_64_SP;
}

struct x86_search {
	struct path_search paths;
	/* If not 0, it looks this deep into callees for their returns, and follows no tail call. */
	unsigned int depth;
	size_t returning; /* the last callee that has one */
	struct unwind_rules
		*jump; /* gets the frame at the first indirect jump, unless it is NULL */
};

static bool find_return(struct x86_search *search, size_t offset, bool interrupted,
			struct unwind_rules *rules);

/* Whether the call that ends at @at is to code that is seen to return. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool callee_returns(struct x86_search *search, size_t at)
{
	const struct machine_code *code = search->paths.code;
	struct byte_reader in = byte_reader__at(code->bytes, code->size, at - CALL_SIZE);
	struct unwind_rules rules;
	struct x86_search inner;
	size_t callee;

	if (search->depth <= 1 || byte_reader__byte(&in) != 0xe8)
		return false;
	callee = at + (size_t)byte_reader__signed(&in, 4);
	if (callee >= code->size || callee == search->returning)
		return callee < code->size;
	path_search__begin(&inner.paths, code);
	inner.paths.steps = search->paths.steps;
	inner.depth = search->depth - 1;
	inner.jump = NULL;
	if (find_return(&inner, callee, true, &rules))
		search->returning = callee;
	search->paths.steps = inner.paths.steps;
	return callee == search->returning;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void note_call(struct x86_search *search, struct code_path *path)
{
	struct path_value sp = path->registers[X86_64_SP];

	if (path_value__is_from(sp, X86_64_SP) && sp.offset > path->highest_call &&
	    !callee_returns(search, path->at))
		path->highest_call = sp.offset;
}

/* Whether the path has come to a return, or to a tail call. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool follow(struct x86_search *search, struct code_path *path)
{
	const struct machine_code *code = search->paths.code;
	bool in_epilogue = false, may_leave = !code->keeps_frame_pointers && !search->depth;

	while (path_search__step(&search->paths)) {
		struct x86_instruction next = step(code, path);
		size_t target = path->at + (size_t)next.value;

		switch (next.action) {
		case X86_RETURN:
			return true;
		case X86_JUMP_THROUGH_GOT:
			return !search->depth;
		case X86_JUMP_INDIRECT:
			if (search->jump && describe(path, false, search->jump))
				search->jump = NULL;
			return in_epilogue && may_leave;
		case X86_STOP:
			return false;
		case X86_JUMP:
		case X86_BRANCH:
			if (!path_search__branch(&search->paths, path, target,
						 next.action == X86_BRANCH))
				return target >= code->size && may_leave;
			break;
		case X86_CALL:
			if (code->keeps_frame_pointers)
				return false;
			note_call(search, path);
			break;
		default:
			break;
		}
		/* The frame is only now being made: the caller's pointer has just been pushed. */
		if (code->keeps_frame_pointers && moves_sp_to(next, X86_64_FP) && !next.value) {
			pop(path, X86_64_FP);
			return true;
		}
		in_epilogue =
			next.action == X86_POP || (moves_sp_to(next, X86_64_SP) && next.value > 0);
	}
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool find_return(struct x86_search *search, size_t offset, bool interrupted,
			struct unwind_rules *rules)
{
	struct code_path path;

	search->returning = SIZE_MAX;
	code_path__begin(&path, offset, X86_64_SP);
	if (!interrupted)
		note_call(search, &path);
	do {
		if (follow(search, &path) &&
		    describe(&path, search->paths.code->keeps_frame_pointers, rules))
			return true;
	} while (path_search__next(&search->paths, &path));
	return false;
}

static bool search_to_depth(const struct machine_code *code, size_t offset, bool interrupted,
			    unsigned int depth, struct unwind_rules *rules)
{
	struct x86_search search;

	path_search__begin(&search.paths, code);
	search.depth = depth;
	search.jump = code->keeps_frame_pointers ? rules : NULL;
	if (find_return(&search, offset, interrupted, rules))
		return true;
	/* That jump may be a tail call from code that has no frame. Only the stack can tell. */
	rules->may_lack_frame = code->keeps_frame_pointers && !search.jump;
	rules->layout = LAYOUT_UNKNOWN;
	return false;
}

/* Padding or a prologue after a call says that the call does not return. */
static bool can_fall_through(const struct machine_code *code, size_t at, enum x86_action action)
{
	if (action == X86_CALL) {
		action = decode(code, &at).action;
		return action != X86_PADDING && action != X86_PUSH;
	}
	return action != X86_STOP && action != X86_RETURN && action != X86_JUMP &&
	       action != X86_JUMP_INDIRECT && action != X86_JUMP_THROUGH_GOT;
}

/* The frame in which a branch goes to ->at. */
struct x86_branch {
	size_t at;
	struct path_value sp, fp;
	int32_t saved_fp; /* from the function's first stack pointer, or 0 */
};

static struct x86_branch nearest_branch(const struct x86_branch *branches, size_t count, size_t at)
{
	struct x86_branch nearest = {SIZE_MAX, {.base = X86_64_SP}, {.base = X86_64_FP}, 0};

	for (size_t i = 0; i < count; i++)
		if (branches[i].at >= at && branches[i].at < nearest.at)
			nearest = branches[i];
	return nearest;
}

/*
 * Where no way leads to a return: reads the code before @offset in order. After an instruction
 * that does not fall through, the frame is that of a branch to there or beyond. If there is none,
 * a function begins.
 */
static void find_prologue(const struct machine_code *code, size_t offset,
			  struct unwind_rules *rules)
{
	struct x86_branch branches[PROLOGUE_BRANCHES];
	struct code_path path;
	struct path_value *sp = &path.registers[X86_64_SP], *fp = &path.registers[X86_64_FP];
	bool falls_through = false;
	int32_t saved_fp = 0;
	size_t count = 0;

	code_path__begin(&path, offset - MIN(offset, PROLOGUE_DISTANCE_MAX), X86_64_SP);
	while (path.at < offset) {
		struct x86_instruction next;

		if (!falls_through) {
			struct x86_branch from =
				nearest_branch(branches, MIN(count, PROLOGUE_BRANCHES), path.at);

			code_path__begin(&path, path.at, X86_64_SP);
			*sp = from.sp;
			*fp = from.fp;
			saved_fp = from.saved_fp;
		}
		next = step(code, &path);
		if (next.action == X86_PUSH && next.reg == X86_64_FP && !saved_fp &&
		    path_value__is_from(*sp, X86_64_SP))
			saved_fp = sp->offset;
		if ((next.action == X86_JUMP || next.action == X86_BRANCH) && next.value > 0 &&
		    (sp->offset || !path_value__is_from(*sp, X86_64_SP)))
			branches[count++ % PROLOGUE_BRANCHES] = (struct x86_branch){
				path.at + (size_t)next.value, *sp, *fp, saved_fp};
		if (next.action != X86_PADDING)
			falls_through = can_fall_through(code, path.at, next.action);
	}
	/* The ABI aligns the stack at every call, which a wrong start would hardly do. */
	if (path.at != offset || !path_value__is_from(*sp, X86_64_SP) ||
	    -sp->offset % (2 * WORD) != WORD)
		return;
	unwind_rules__begin(rules, X86_64_IP, X86_64_SP, WORD - sp->offset);
	unwind_rules__save(rules, X86_64_IP, -WORD);
	if (saved_fp)
		unwind_rules__save(rules, X86_64_FP, saved_fp - WORD);
}

/* The number of the system call that the next few instructions lead straight to, or -1. */
static int next_system_call(const struct machine_code *code, size_t offset)
{
	int number = -1;

	for (int i = 0; i < 5; i++) {
		struct x86_instruction next = decode(code, &offset);

		if (next.action == X86_SYSCALL)
			return number;
		if (next.action == X86_SET_AX)
			number = next.value;
		else if (next.action != X86_OTHER && next.action != X86_MOVE &&
			 next.action != X86_LOAD && next.action != X86_STORE)
			break;
	}
	return -1;
}

static void describe_signal_frame(struct unwind_rules *rules)
{
	static const uint8_t order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};

	unwind_rules__begin(rules, X86_64_IP, X86_64_SP, 0);
	rules->signal = true;
	for (int i = 0; i < (int)sizeof(order); i++)
		unwind_rules__save(rules, order[i], SIGNAL_REGISTERS_AT + WORD * i);
}

void infer__x86_64(const struct machine_code *code, size_t offset, bool interrupted,
		   struct unwind_rules *rules)
{
	int call = next_system_call(code, offset);

	if (call == SYS_SIGRETURN)
		describe_signal_frame(rules);
	else if (call == SYS_EXIT && !interrupted) /* where clone() called a thread's function */
		rules->layout = LAYOUT_ROOT;
	else if (code->keeps_frame_pointers && !interrupted)
		return;
	/* Assembly calls helpers from the level at which it returns, so it needs a closer look. */
	else if (!search_to_depth(code, offset, interrupted, 0, rules) &&
		 !code->keeps_frame_pointers &&
		 !search_to_depth(code, offset, interrupted, HELPERS_DEEP + 1, rules))
		find_prologue(code, offset, rules);
}
