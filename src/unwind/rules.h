/* How to get a caller's registers at one address of code, whichever table said so. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* DWARF's numbers for the general registers of every machine that is unwound are below this. */
#define DWARF_REGISTERS 33

enum dwarf_register {
	X86_64_FP = 6,
	X86_64_SP = 7,
	X86_64_IP = 16,
	ARM64_FP = 29,
	ARM64_LR = 30,
	ARM64_SP = 31,
	ARM64_IP = 32,
};

enum rule_kind {
	RULE_SAME,
	RULE_UNSUPPORTED,
	RULE_UNDEFINED, /* of the return address: there is no caller */
	RULE_SAVED, /* in memory, at ->offset from the CFA */
	RULE_VALUE, /* is the CFA plus ->offset */
	RULE_REGISTER, /* is register ->base plus ->offset */
	RULE_LOADED, /* is the word at register ->base plus ->offset, plus ->size words */
	RULE_EXPRESSION, /* ->size bytes at ->offset in call frame section ->base */
	RULE_SAVED_AT_EXPRESSION,
};

struct unwind_rule {
	uint8_t kind;
	uint8_t target, base;
	uint8_t size;
	int32_t offset;
};

enum frame_layout {
	LAYOUT_UNKNOWN,
	LAYOUT_RULES, /* the rules below hold */
	LAYOUT_FRAME_POINTER, /* on x86-64, the rules below are for ->may_lack_frame */
	LAYOUT_ROOT, /* nothing called it */
	LAYOUT_THROW, /* the rules give the CFA, but the saved registers have been written over */
	LAYOUT_GO_SWITCH, /* the rules hold once the stack pointer is the goroutine's again */
};

/* Zero is unknown. Only the first ->count registers are stored and copied. */
struct unwind_rules {
	uint8_t layout;
	uint8_t return_register;
	uint8_t count;
	bool signal; /* the caller was interrupted, so its address is no return address */
	bool inferred; /* from the instructions, since no table describes them */
	bool keeps_frame_pointers; /* all the code around it was seen to, and has no table */
	bool may_lack_frame; /* it leaves by an indirect jump, which may be a tail call */
	bool late; /* the table describes the prologue only where it ends, as clang 14's for arm64
		      do */
	bool placeholder; /* no code runs there, so it is left out of the chain */
	bool first_byte, last_byte; /* of its function, as far as that is known */
	uint32_t into_function; /* how many bytes, or 0 if that is not known */
	struct unwind_rule cfa; /* the canonical frame address: the caller's stack pointer */
	struct unwind_rule registers[DWARF_REGISTERS]; /* those that the function changed */
};

static inline size_t unwind_rules__size(const struct unwind_rules *rules)
{
	return offsetof(struct unwind_rules, registers) + rules->count * sizeof(struct unwind_rule);
}

/* Starts a frame whose CFA is @offset from register @base. */
static inline void unwind_rules__begin(struct unwind_rules *rules, uint8_t return_register,
				       uint8_t base, int32_t offset)
{
	rules->layout = LAYOUT_RULES;
	rules->return_register = return_register;
	rules->count = 0;
	rules->cfa = (struct unwind_rule){RULE_REGISTER, .base = base, .offset = offset};
}

static inline void unwind_rules__save(struct unwind_rules *rules, uint8_t target, int32_t offset)
{
	rules->registers[rules->count++] =
		(struct unwind_rule){RULE_SAVED, target, .offset = offset};
}
