/* Decodes x86-64 instructions as far as they bear on the stack pointer and the flow of control. */
#pragma once

#include "elf/byte_reader.h"

enum x86_action {
	X86_OTHER, /* it may write ->reg */
	X86_PADDING,
	X86_STOP, /* it traps, or is not understood */
	X86_PUSH, /* ->reg */
	X86_POP,
	X86_MOVE, /* ->reg becomes ->base plus ->value */
	X86_LOAD, /* ->reg, from that address */
	X86_STORE,
	X86_LEAVE,
	X86_CALL,
	X86_RETURN,
	X86_JUMP, /* by ->value from the next instruction, as is the next */
	X86_BRANCH,
	X86_JUMP_THROUGH_GOT,
	X86_JUMP_INDIRECT,
	X86_SET_AX, /* to ->value */
	X86_SYSCALL,
};

struct x86_instruction {
	enum x86_action action;
	int reg, base; /* general registers by DWARF's numbers, or -1 */
	int32_t value;
};

/* Takes one instruction from @in. */
struct x86_instruction x86__decode(struct byte_reader *in);
