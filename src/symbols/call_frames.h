/* A binary's DWARF call frame information: for each address, how to get the caller's registers. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

/* DWARF's numbers for the general registers of every machine that is unwound are below this. */
#define DWARF_REGISTERS 33
/* arm64 saves twelve. Only a signal frame saves them all. */
#define FRAME_RULES_MAX DWARF_REGISTERS

enum rule_kind {
	RULE_UNDEFINED,
	RULE_SAVED, /* in memory, at ->offset from the frame's address */
	RULE_VALUE, /* is the frame's address plus ->offset */
	RULE_REGISTER, /* is register ->base plus ->offset */
	RULE_EXPRESSION,
};

struct frame_rule {
	uint8_t kind;
	uint8_t target, base; /* DWARF's numbers */
	uint8_t op_count;
	int32_t offset;
	const Dwarf_Op *ops; /* lasts as long as the call_frames */
};

struct frame_rules {
	bool found;
	bool signal; /* the caller was interrupted, so its address is no return address */
	uint8_t return_register;
	uint8_t count;
	struct frame_rule frame_address; /* the CFA */
	struct frame_rule registers[FRAME_RULES_MAX]; /* those that the function changed */
};

struct call_frames;

/* Takes over the files, and keeps no descriptor. NULL without memory. */
struct call_frames *call_frames__new(struct build_files *files);
void call_frames__free(struct call_frames *frames);

/* @address is the file's own. Any number of threads may ask, but they take turns. */
void call_frames__find(struct call_frames *frames, uint64_t address, struct frame_rules *rules);
