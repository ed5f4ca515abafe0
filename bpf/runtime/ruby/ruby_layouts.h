/*
 * Where CRuby keeps what a walk reads, in 64-bit builds. Ruby 3.1 and 3.2 install a header with
 * these structs, and tests/ruby/test_ruby_versions.py holds their rows against it.
 */
#pragma once

#include "bpf/runtime/runtime_messages.h"

/* rb_execution_context_t, rb_thread_t and rb_control_frame_t */
#define RUBY_CONTEXT_STACK 0
#define RUBY_CONTEXT_STACK_WORDS 8
#define RUBY_CONTEXT_FRAME 16
#define RUBY_CONTEXT_THREAD 48
#define RUBY_THREAD_VM 32
#define RUBY_FRAME_PC 0
#define RUBY_FRAME_ISEQ 16
#define RUBY_FRAME_ENV 32
/* The last word of an environment. */
#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_TOP 0x44440001
#define RUBY_MAGIC_CFUNC 0x55550001
#define RUBY_MAGIC_IFUNC 0x66660001
#define RUBY_MAGIC_DUMMY 0x79990001
#define RUBY_ENV_LOCAL 0x2
#define RUBY_ENV_FINISH 0x20
/* The first word of an object. An internal one has its kind above its type. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_KIND_MASK 0xf01f
#define RUBY_CLASS 0x02
#define RUBY_MODULE 0x03
#define RUBY_STRING 0x05
#define RUBY_ARRAY 0x07
#define RUBY_MOVED 0x1e
#define RUBY_SPECIAL_VARIABLES 0x201a
#define RUBY_METHOD_ENTRY 0x601a
#define RUBY_ISEQ 0x701a
#define RUBY_STRING_ON_HEAP 0x2000
#define RUBY_ARRAY_EMBEDDED 0x2000
/* Within objects. */
#define RUBY_OBJECT_SIZE 40 /* the smallest */
#define RUBY_MOVED_TO 16
#define RUBY_STRING_LENGTH 16
#define RUBY_STRING_POINTER 24
#define RUBY_ARRAY_LENGTH 16 /* or its elements */
#define RUBY_ARRAY_POINTER 32
#define RUBY_VARIABLES_METHOD 8
#define RUBY_METHOD_DEFINITION 16
#define RUBY_METHOD_OWNER 32
#define RUBY_DEFINITION_ID 32
#define RUBY_ISEQ_BODY 16
/* rb_iseq_constant_body */
#define RUBY_BODY_CODE_WORDS 4
#define RUBY_BODY_CODE 8
#define RUBY_BODY_PATH 64
#define RUBY_BODY_LABEL 80
#define RUBY_BODY_FIRST_LINE 88
#define RUBY_INFO_COUNT 16 /* from a layout's ->info */
#define RUBY_INFO_RANKS 24
#define RUBY_INFO_SIZE 12
/* ruby_global_symbols */
#define RUBY_SYMBOLS_BY_ID 16
#define RUBY_SYMBOLS_PER_ARRAY 512
/* A class's name. In 3.1 it is in a table of variables, and in 3.2 at an index that a shape gives.
 */
#define RUBY_CLASS_NAME 152
#define RUBY_CLASS_NAME_IS_PERMANENT 149
#define RUBY_3_1_CLASS_EXTENSION 24
#define RUBY_3_1_EXTENSION_TABLE 8
#define RUBY_3_1_TABLE_COUNT 40
#define RUBY_3_1_TABLE_ENTRIES 48
#define RUBY_3_2_CLASS_VARIABLES 32
#define RUBY_3_2_SHAPE_SIZE 32
#define RUBY_3_2_SHAPE_NAME 8
#define RUBY_3_2_SHAPE_COUNT 16
#define RUBY_3_2_SHAPE_PARENT 28
#define RUBY_3_2_VM_SHAPES 376 /* or a little later, where the C library's locks are larger */

struct ruby_layout {
	__u16 version; /* 31 for 3.1 */
	__u16 frame_size;
	__u16 info; /* insns_info, in a body */
	__u16 last_operator; /* a higher ID has flags below its number */
	__u16 singleton_flag, attached; /* in a class */
};

#ifndef __bpf__
static const struct ruby_layout ruby_layouts[] = {
	{31, 64, 120, 169, 0x1000, 0},	 {32, 64, 112, 169, 0x1000, 0},
	{33, 56, 112, 169, 0x1000, 128}, {34, 56, 112, 170, 0x2000, 128},
	{40, 56, 112, 171, 0x2000, 136},
};
#endif

/* The ->data of an entry. */
struct ruby_entry {
	struct thread_locals locals;
	__u64 symbols;
	struct ruby_layout layout;
};
