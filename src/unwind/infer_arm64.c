#include <string.h>

#include "elf/byte_reader.h"
#include "unwind/code_path.h"

#define SYS_SIGRETURN 139
#define SYS_EXIT 93
#define SIGNAL_REGISTERS_AT 312 /* in struct rt_sigframe: x0 to x30, sp and pc in a row */
#define SVC_0 0xd4000001
#define BR_X16 0xd61f0200
#define BR_X17 0xd61f0220
#define PUSH_X16_X30 0xa9bf7bf0
#define PRESERVED 0x3ff80000 /* x19 to x29 */

static uint32_t instruction_at(const struct machine_code *code, size_t offset)
{
	struct byte_reader in = byte_reader__at(code->bytes, code->size, offset);

	return (uint32_t)byte_reader__unsigned(&in, 4);
}

static int64_t signed_field(uint32_t instruction, int from, int bits)
{
	return (int64_t)((uint64_t)instruction << (64 - from - bits)) >> (64 - bits);
}

/* Whether one of the next two instructions is `mov x8, #number`, with the call after it. */
static bool makes_system_call(const struct machine_code *code, size_t offset, uint32_t number)
{
	for (size_t at = offset; at != offset + 8; at += 4)
		if ((instruction_at(code, at) | 1U << 31) == (0xd2800008 | number << 5) &&
		    instruction_at(code, at + 4) == SVC_0)
			return true;
	return false;
}

/* A field that names a register, in a place where 31 is the zero register. */
static int general(uint32_t field)
{
	return (field & 31) == 31 ? -1 : (int)(field & 31);
}

/* For a load or a store of register @field. */
static void transfer(struct code_path *path, uint32_t instruction, uint32_t field, bool whole,
		     int64_t offset)
{
	bool vector = instruction >> 26 & 1, loads = instruction >> 22 & 1;
	int base = (int)(instruction >> 5 & 31);

	if (vector)
		return;
	if (whole && loads)
		code_path__load(path, general(field), base, offset);
	else if (whole)
		code_path__store(path, general(field), base, offset);
	else if (loads)
		code_path__forget(path, general(field));
}

/* The bytes that ld1, st1 and their like take. */
static int64_t vector_list_size(uint32_t instruction)
{
	static const uint8_t counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};

	return (int64_t)counts[instruction >> 12 & 15] * (instruction >> 30 & 1 ? 16 : 8);
}

static void access_memory(struct code_path *path, uint32_t instruction)
{
	int base = (int)(instruction >> 5 & 31);
	unsigned int size = instruction >> 30;
	int64_t offset, moves = 0;

	if ((instruction & 0x3a000000) == 0x28000000) { /* a pair */
		offset = signed_field(instruction, 15, 7) *
			 (4 << (instruction >> 26 & 1 ? size : size >> 1));
		moves = instruction >> 23 & 1 ? offset : 0;
		offset = (instruction >> 23 & 3) == 1 ? 0 : offset;
		transfer(path, instruction, instruction >> 10, size == 2, offset + 8);
		transfer(path, instruction, instruction, size == 2, offset);
	} else if ((instruction & 0x3b200000) == 0x38000000) { /* one, which may move its base */
		offset = signed_field(instruction, 12, 9);
		moves = instruction >> 10 & 1 ? offset : 0;
		transfer(path, instruction, instruction, size == 3 && !(instruction >> 23 & 1),
			 (instruction >> 10 & 3) == 1 ? 0 : offset);
	} else if ((instruction & 0xbfbf0000) == 0x0c9f0000) {
		moves = vector_list_size(instruction);
	} else if ((instruction & 0xbe800000) == 0x0c800000) { /* moves it in another way */
		code_path__forget(path, base);
	} else if ((instruction & 0xffc00000) != 0xf9800000) { /* not a prefetch */
		transfer(path, instruction, instruction, (instruction & 0xff800000) == 0xf9000000,
			 8LL * (instruction >> 10 & 0xfff));
	}
	if (moves)
		code_path__move(path, base, base, moves);
}

/* For an instruction that is no branch. */
static void execute(struct code_path *path, uint32_t instruction)
{
	int to = (int)(instruction & 31), from = (int)(instruction >> 5 & 31);

	if ((instruction & 0xbf800000) == 0x91000000) { /* add or sub, of a constant */
		int64_t size = (int64_t)(instruction >> 10 & 0xfff)
			       << (instruction >> 22 & 1 ? 12 : 0);

		code_path__move(path, to, from, instruction >> 30 & 1 ? -size : size);
	} else if ((instruction & 0xffe0ffe0) == 0xaa0003e0 && general(instruction >> 16) >= 0) {
		code_path__move(path, general(instruction), general(instruction >> 16), 0);
	} else if ((instruction & 0x0a000000) == 0x08000000) {
		access_memory(path, instruction);
	} else if ((instruction & 0xbfe00000) == 0x8b200000 || /* these can write sp: a sum, */
		   (instruction & 0xff800000) == 0x92000000 || /* a mask, */
		   (instruction & 0xffa0f800) == 0x04205000) { /* and addvl */
		code_path__forget(path, to);
	} else if ((instruction & 0x1c000000) == 0x10000000 ||
		   (instruction & 0x0e000000) == 0x0a000000) {
		code_path__forget(path, general(instruction));
	}
}

/* The distance of a direct branch, or 0. */
static int64_t branch_of(uint32_t instruction, bool *conditional)
{
	*conditional = (instruction & 0xfc000000) != 0x14000000;
	if (!*conditional)
		return 4 * signed_field(instruction, 0, 26);
	if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
		return 4 * signed_field(instruction, 5, 19);
	return (instruction & 0x7e000000) == 0x36000000 ? 4 * signed_field(instruction, 5, 14) : 0;
}

/* The register through which it returns or makes a tail call, or -1. */
static int way_back(uint32_t instruction, bool has_table)
{
	/* In a compiler's code, a jump may well stay within the function. */
	if (has_table && (instruction & 0xfffff000) != 0xd65f0000)
		return -1;
	if ((instruction & 0xfffffc1f) == 0xd65f0000)
		return general(instruction >> 5);
	if ((instruction & 0xfffff000) == 0xd65f0000 || instruction == BR_X16 ||
	    instruction == BR_X17 || instruction == (0xd61f0000 | ARM64_LR << 5))
		return ARM64_LR;
	return -1;
}

static bool describe(const struct code_path *path, struct path_value address,
		     struct unwind_rules *rules)
{
	struct path_value sp = path->registers[ARM64_SP];

	/* A stack that comes as an argument is that of another coroutine. */
	if (sp.base <= 1 || (path_value__is_from(sp, ARM64_SP) && sp.offset < 0))
		return false;
	if (code_path__describe(path, ARM64_LR, PRESERVED, rules) &&
	    code_path__restore(path, ARM64_LR, address, rules))
		return true;
	/* V8 pops a number of arguments that only running it would tell, but has a frame record. */
	rules->layout = address.base == ARM64_FP && address.loads == 1 && address.slots[0] == 8
				? LAYOUT_FRAME_POINTER
				: LAYOUT_UNKNOWN;
	rules->count = 0;
	return rules->layout;
}

struct arm64_signs {
	bool has_table;
	/* What the search has passed while the link register still held its first value. */
	bool prologue, call, jump;
};

/* Whether the path has told what the frame is. */
static bool follow(struct path_search *search, struct code_path *path, struct arm64_signs *signs,
		   struct unwind_rules *rules)
{
	while (path_search__step(search)) {
		uint32_t instruction = instruction_at(search->code, path->at);
		bool linked = path_value__is_from(path->registers[ARM64_LR], ARM64_LR);
		bool calls = (instruction & 0xfc000000) == 0x94000000 ||
			     (instruction & 0xfffffc1f) == 0xd63f0000; /* bl, blr */
		bool conditional;
		int64_t distance = branch_of(instruction, &conditional);
		int back = way_back(instruction, signs->has_table);

		path->at += 4;
		/* The first entry of a PLT pushes two words for the loader, which pops them. */
		if (instruction == BR_X17 && back >= 0 &&
		    instruction_at(search->code, path->at - 20) == PUSH_X16_X30)
			code_path__move(path, ARM64_SP, ARM64_SP, 16);
		if (back >= 0)
			return describe(path, path->registers[back], rules);
		signs->prologue |=
			linked && (instruction & 0xff8003ff) == 0x910003fd; /* add x29, sp */
		signs->call |= linked && calls;
		signs->jump |= linked && (instruction & 0xfffffc1f) == 0xd61f0000; /* br */
		if (calls) {
			code_path__forget(path, ARM64_LR);
			continue;
		}
		if (!instruction || (instruction & 0xfe000000) == 0xd6000000 ||
		    (instruction & 0xffe00000) == 0xd4200000) /* an indirect jump, a trap */
			return false;
		if (!distance)
			execute(path, instruction);
		else if (!path_search__branch(search, path, path->at - 4 + (size_t)distance,
					      conditional))
			return false;
	}
	return false;
}

static void find_return(const struct machine_code *code, size_t offset, bool interrupted,
			bool has_table, struct unwind_rules *rules)
{
	struct path_search search;
	struct code_path path;
	struct arm64_signs signs = {.has_table = has_table};

	path_search__begin(&search, code);
	code_path__begin(&path, offset, ARM64_SP);
	if (!interrupted)
		code_path__forget(&path, ARM64_LR);
	do {
		if (follow(&search, &path, &signs, rules))
			break;
	} while (path_search__next(&search, &path));
	rules->may_lack_frame = signs.jump && !signs.call;
	/* The second half of a prologue does not tell how large the frame is. */
	if (signs.prologue && !rules->layout) {
		unwind_rules__begin(rules, ARM64_LR, ARM64_SP, 0);
		rules->registers[rules->count++] =
			(struct unwind_rule){.kind = RULE_UNDEFINED, .target = ARM64_SP};
	}
}

void infer__arm64(const struct machine_code *code, size_t offset, bool interrupted,
		  struct unwind_rules *rules)
{
	if (makes_system_call(code, offset, SYS_SIGRETURN) ||
	    (interrupted && makes_system_call(code, offset - 8, SYS_SIGRETURN))) {
		unwind_rules__begin(rules, ARM64_IP, ARM64_SP, 0);
		rules->signal = true;
		for (int i = 0; i <= ARM64_IP; i++)
			unwind_rules__save(rules, i, SIGNAL_REGISTERS_AT + 8 * i);
	} else if (!interrupted && makes_system_call(code, offset, SYS_EXIT)) {
		rules->layout = LAYOUT_ROOT;
	} else {
		find_return(code, offset, interrupted, false, rules);
	}
}

void infer__correct_arm64(const struct machine_code *code, struct unwind_rules *rules)
{
	struct unwind_rules found = {0};
	bool in_prologue;

	if (rules->layout != LAYOUT_RULES || rules->signal || rules->inferred)
		return;
	find_return(code, 0, true, true, &found);
	in_prologue = found.count && found.registers[0].target == ARM64_SP;
	if (found.layout == LAYOUT_RULES && (!in_prologue || rules->late)) {
		rules->cfa = found.cfa;
		rules->count = found.count;
		rules->return_register = found.return_register;
		memcpy(rules->registers, found.registers, found.count * sizeof(*found.registers));
	} else if (rules->late) {
		rules->layout = LAYOUT_UNKNOWN;
	}
}
