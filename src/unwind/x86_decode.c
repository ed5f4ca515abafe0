#include "unwind/x86_decode.h"

#include <string.h>

/*
 * What follows each opcode, sixteen to a row:
 *
 *     .  nothing          m  a ModRM byte       p  it is a prefix    x  it is not decoded
 *     b  one byte         B  ModRM, then that   w  two bytes
 *     z  two or four      Z  ModRM, then that   a  eight bytes
 */
static const char one_byte_shapes[] = "mmmmbzxxmmmmbzxx"
				      "mmmmbzxxmmmmbzxx"
				      "mmmmbzpxmmmmbzpx"
				      "mmmmbzpxmmmmbzpx"
				      "pppppppppppppppp"
				      "................"
				      "xxxmppppzZbB...."
				      "bbbbbbbbbbbbbbbb"
				      "BZxBmmmmmmmmmmmm"
				      "..........x....."
				      "aaaa....bz......"
				      "bbbbbbbbzzzzzzzz"
				      "BBw.xxBZx.xxxbxx"
				      "mmmmxxx.mmmmmmmm"
				      "bbbbxxxxzzxbxxxx"
				      "pxppx.mm......mm";
static const char two_byte_shapes[] = "mmmmx.xxxxxxxmxx"
				      "mmmmmmmmmmmmmmmm"
				      "xxxxxxxxmmmmmmmm"
				      "x.x.xxxxxxxxxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "BBBBmmm.mmmmmmmm"
				      "zzzzzzzzzzzzzzzz"
				      "mmmmmmmmmmmmmmmm"
				      "xx.mBmxxxxxmBmmm"
				      "mmmmmmmmmxBmmmmm"
				      "mmBmBBBm........"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmx";

#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1
#define PREFIXES_MAX 14
#define RSP 4
#define NO_BASE (-1)
#define RIP_BASE (-2)

struct x86_fields {
	unsigned int opcode; /* 0x0fNN in the second map; a vector instruction has 0x10000 too */
	uint8_t rex;
	bool short_operand;
	int digit, reg; /* the ModRM byte's middle field, without and with REX */
	int direct; /* the register that ModRM names, or NO_BASE for memory */
	int base; /* of a memory operand with no index */
	int32_t displacement;
	int64_t immediate;
};

static void read_modrm(struct byte_reader *in, struct x86_fields *f)
{
	uint8_t modrm = byte_reader__byte(in), mode = modrm >> 6, low = modrm & 7;
	int high = f->rex & REX_B ? 8 : 0;
	bool has_sib = mode != 3 && low == 4, indexed = false;

	f->digit = modrm >> 3 & 7;
	f->reg = f->digit + (f->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		f->direct = low + high;
		return;
	}
	if (has_sib) {
		uint8_t sib = byte_reader__byte(in);

		indexed = (sib >> 3 & 7) != 4 || (f->rex & REX_X);
		low = sib & 7;
	}
	if (mode || low == 5)
		f->displacement = (int32_t)byte_reader__signed(in, mode == 1 ? 1 : 4);
	if (!mode && low == 5)
		f->base = has_sib ? NO_BASE : RIP_BASE;
	else if (!indexed)
		f->base = low + high;
}

/* Reads up to and with the opcode, and returns its shape. */
static char read_opcode(struct byte_reader *in, struct x86_fields *f)
{
	uint8_t byte = byte_reader__byte(in), map = 1;

	for (int i = 0; i < PREFIXES_MAX && one_byte_shapes[byte] == 'p'; i++) {
		f->rex = byte >> 4 == 4 ? byte : 0;
		f->short_operand |= byte == 0x66;
		byte = byte_reader__byte(in);
	}
	f->opcode = byte;
	if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* VEX of either length, and EVEX */
		uint64_t rest = byte_reader__unsigned(in, byte == 0x62 ? 3 : 0xc6 - byte);

		map = byte == 0xc5 ? 1 : rest & 7;
		f->opcode = 0x10000;
	} else if (byte != 0x0f) {
		return one_byte_shapes[byte];
	}
	byte = byte_reader__byte(in);
	if (f->opcode == 0x0f && (byte == 0x38 || byte == 0x3a)) {
		map = byte == 0x38 ? 2 : 3;
		byte_reader__byte(in);
	}
	f->opcode = (f->opcode & 0x10000) | 0x0f00 | byte;
	if (map != 1)
		return map == 3 ? 'B' : 'm';
	return two_byte_shapes[byte];
}

static bool read_fields(struct byte_reader *in, struct x86_fields *f)
{
	char shape = read_opcode(in, f);
	unsigned int size = 0, full = f->short_operand && !(f->rex & REX_W) ? 2 : 4;

	if (strchr("mBZ", shape))
		read_modrm(in, f);
	if ((f->opcode == 0xf6 || f->opcode == 0xf7) && f->digit < 2)
		shape = f->opcode == 0xf6 ? 'B' : 'Z';
	if (shape == 'a' || ((f->opcode & ~7U) == 0xb8 && (f->rex & REX_W)))
		size = 8;
	else if (shape == 'z' || shape == 'Z')
		size = full;
	else if (strchr("bBw", shape))
		size = shape == 'w' ? 2 : 1;
	if (size)
		f->immediate = byte_reader__signed(in, size);
	return !in->failed && shape != 'x' && shape != 'p';
}

static int dwarf_number(int reg)
{
	static const uint8_t first[] = {0, 2, 1, 3, 7, 6, 4, 5};

	return reg >= 0 && reg < 8 ? first[reg] : (reg < 0 ? -1 : reg);
}

/* The register that gets the result, for the instructions that can compute an address. */
static int written_register(const struct x86_fields *f)
{
	unsigned int op = f->opcode;

	if (op < 0x38 && (op & 7) == 5)
		return 0;
	if (op < 0x38 && (op & 5) == 1)
		return op & 2 ? f->reg : f->direct;
	switch (op) {
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x8b:
	case 0x8d:
	case 0x0f40 ... 0x0f4f:
	case 0x0faf:
		return f->reg;
	case 0x87:
		return f->reg == RSP ? f->reg : f->direct;
	case 0x81:
	case 0x83:
		return f->digit == 7 ? NO_BASE : f->direct;
	case 0x89:
	case 0xc1:
	case 0xc7:
	case 0xd1:
	case 0xd3:
	case 0xff:
		return f->direct;
	case 0xf7:
		return f->digit == 2 || f->digit == 3 ? f->direct : NO_BASE;
	case 0xb8 ... 0xbf:
		return (int)(op & 7) + (f->rex & REX_B ? 8 : 0);
	default:
		return NO_BASE;
	}
}

/* Moves and sums of whole registers, and their loads and stores. */
static struct x86_instruction classify_move(const struct x86_fields *f)
{
	struct x86_instruction move = {X86_MOVE, written_register(f), NO_BASE, 0};

	if ((f->opcode == 0x89 || f->opcode == 0x8b) && f->direct != NO_BASE) {
		move.base = f->opcode == 0x89 ? f->reg : f->direct;
	} else if (f->opcode == 0x89 || f->opcode == 0x8b) {
		move = (struct x86_instruction){f->opcode == 0x89 ? X86_STORE : X86_LOAD, f->reg,
						f->base, f->displacement};
	} else if (f->opcode == 0x8d) {
		move.base = f->base;
		move.value = f->displacement;
	} else if ((f->opcode == 0x81 || f->opcode == 0x83) && (f->digit == 0 || f->digit == 5)) {
		move.base = f->direct;
		move.value = (int32_t)(f->digit ? -f->immediate : f->immediate);
	}
	if (move.base < 0 || !(f->rex & REX_W))
		move = (struct x86_instruction){X86_OTHER, written_register(f), NO_BASE, 0};
	move.reg = dwarf_number(move.reg);
	move.base = dwarf_number(move.base);
	return move;
}

static enum x86_action action_of(const struct x86_fields *f)
{
	switch (f->opcode) {
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
	case 0x9c:
		return X86_PUSH;
	case 0x58 ... 0x5f:
	case 0x8f:
	case 0x9d:
		return X86_POP;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x0f80 ... 0x0f8f:
		return X86_BRANCH;
	case 0xe9:
	case 0xeb:
		return X86_JUMP;
	case 0xe8:
		return X86_CALL;
	case 0xc2:
	case 0xc3:
		return X86_RETURN;
	case 0xc9:
		return X86_LEAVE;
	case 0x0f05:
		return X86_SYSCALL;
	case 0x90:
	case 0x0f1f:
		return X86_PADDING;
	case 0xb0:
	case 0xb8:
		return f->rex & REX_B ? X86_OTHER : X86_SET_AX;
	case 0xc7:
		return f->direct ? X86_OTHER : X86_SET_AX;
	case 0xff:
		if (f->digit == 4)
			return f->base == RIP_BASE ? X86_JUMP_THROUGH_GOT : X86_JUMP_INDIRECT;
		return f->digit == 2 ? X86_CALL : (f->digit == 6 ? X86_PUSH : X86_OTHER);
	default:
		return X86_OTHER;
	}
}

struct x86_instruction x86__decode(struct byte_reader *in)
{
	struct x86_fields f = {.reg = NO_BASE, .direct = NO_BASE, .base = NO_BASE};
	struct x86_instruction found = {X86_STOP, -1, -1, 0};

	if (!read_fields(in, &f))
		return found;
	found.action = action_of(&f);
	if (found.action == X86_OTHER)
		return classify_move(&f);
	found.value = (int32_t)f.immediate;
	if ((f.opcode & ~15U) == 0x50)
		found.reg = dwarf_number((int)(f.opcode & 7) + (f.rex & REX_B ? 8 : 0));
	return found;
}
