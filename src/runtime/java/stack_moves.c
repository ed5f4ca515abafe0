#include "runtime/java/stack_moves.h"

#include "base/macros.h"
#include "unwind/rules.h"
#include "unwind/x86_decode.h"

enum next_action {
	NEXT_GOES_ON,
	NEXT_BRANCHES,
	NEXT_CALLS,
	NEXT_JUMPS,
	NEXT_ENDS_FRAME, /* or is not understood */
};

/* These take one instruction. */

static enum next_action follow_x86_64(struct byte_reader *in, struct stack_moves *moves)
{
	struct x86_instruction next = x86__decode(in);

	switch (next.action) {
	case X86_PUSH:
		moves->last -= 8;
		return NEXT_GOES_ON;
	case X86_POP:
		moves->last += 8;
		return next.reg == X86_64_FP ? NEXT_ENDS_FRAME : NEXT_GOES_ON;
	case X86_MOVE:
		if (next.reg == X86_64_SP && next.base == X86_64_SP)
			moves->last += next.value;
		return NEXT_GOES_ON;
	case X86_JUMP:
	case X86_JUMP_INDIRECT:
	case X86_RETURN:
		return NEXT_JUMPS;
	case X86_BRANCH:
		return NEXT_BRANCHES;
	case X86_CALL:
		return NEXT_CALLS;
	case X86_LEAVE:
	case X86_STOP:
		return NEXT_ENDS_FRAME;
	default:
		return NEXT_GOES_ON;
	}
}

static int64_t signed_bits(uint32_t instruction, int from, int count)
{
	return (int32_t)(instruction << (32 - from - count)) >> (32 - count);
}

static enum next_action follow_arm64(struct byte_reader *in, struct stack_moves *moves)
{
	uint32_t next = (uint32_t)byte_reader__unsigned(in, 4);
	unsigned int size = next >> 30;

	if ((next & 0xbf8003ff) == 0x910003ff) /* add or sub sp, sp, #constant */
		moves->last += (int64_t)((next >> 10 & 0xfff) << (next >> 22 & 1 ? 12 : 0)) *
			       (size & 1 ? -1 : 1);
	else if ((next & 0x3a8003e0) == 0x288003e0) /* ldp or stp that moves sp */
		moves->last +=
			signed_bits(next, 15, 7) * (4 << (next >> 26 & 1 ? size : size >> 1));
	else if ((next & 0x3b2007e0) == 0x380007e0) /* ldr or str that does */
		moves->last += signed_bits(next, 12, 9);
	moves->saves_frame_pointer |= (next & 0xfe407c1f) == 0xa800781d; /* stp x29, x30 */
	if ((next & 0xfe407c1f) == 0xa840781d) /* ldp x29, x30 */
		return NEXT_ENDS_FRAME;
	if ((next & 0xfc000000) == 0x94000000 || (next & 0xfffffc1f) == 0xd63f0000) /* bl, blr */
		return NEXT_CALLS;
	if ((next & 0xff000000) == 0x54000000 ||
	    (next & 0x7c000000) == 0x34000000) /* b.c, cb, tb */
		return NEXT_BRANCHES;
	return (next & 0xfc000000) == 0x14000000 || (next & 0xfe000000) == 0xd6000000
		       ? NEXT_JUMPS
		       : NEXT_GOES_ON;
}

struct stack_moves stack_moves__find(const struct stack_region *code, bool is_arm64, bool prologue)
{
	struct byte_reader in = byte_reader__at(code->bytes, code->size, 0);
	enum next_action action = NEXT_GOES_ON;
	struct stack_moves moves = {0};
	int64_t highest = 0, settled = 0;

	while (in.at != in.end && (action == NEXT_GOES_ON || (prologue && action == NEXT_JUMPS))) {
		action = (is_arm64 ? follow_arm64 : follow_x86_64)(&in, &moves);
		highest = MAX(highest, moves.last);
		if (action == NEXT_BRANCHES || (action == NEXT_CALLS && !prologue)) {
			settled = highest;
			action = NEXT_GOES_ON;
		}
	}
	/* A rise after the last branch or call may be the start of an epilogue. */
	moves.pushed = action == NEXT_JUMPS ? highest : settled;
	return moves;
}
