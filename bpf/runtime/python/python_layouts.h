/*
 * Where each version of CPython keeps what a walk reads, in 64-bit builds. An offset
 * of 0 means that the version has no such field, unless the field is needed in all.
 * tests/python/test_versions.py holds these against each version's headers.
 */
#pragma once

#include "bpf/runtime/python/python_messages.h"

#define PYTHON_LAYOUTS 9

/* Add a layout's ->header to the offsets in objects. */
#define PYTHON_OB_TYPE 8
#define PYTHON_OB_SIZE 16 /* also a string's length */
#define PYTHON_TP_BASICSIZE 32
#define PYTHON_BYTES_DATA 32
#define PYTHON_STRING_STATE 32
#define PYTHON_STRING_WIDTH(state) ((state) >> 2 & 7)
#define PYTHON_STRING_COMPACT 0x20
#define PYTHON_STRING_ASCII 0x40
#define PYTHON_THREAD_NEXT 8
#define PYTHON_THREAD_INTERPRETER 16
#define PYTHON_OWNED_BY_C 3 /* from 3.12, an entry has this owner or a higher one */
#define PYTHON_REFERENCE_TAGS 3 /* from 3.14, in the low bits of a frame's pointer to its code */

struct python_layout {
	__u16 minor;
	__u16 header; /* how much larger every object's is: 0 unless the build is free-threaded */
	/* PyThreadState. In 3.11 and 3.12, ->current leads to a _PyCFrame. */
	__u16 thread_id, current, stack_top, base_frame;
	__u16 cframe_frame, cframe_previous;
	/* PyFrameObject, which has a ->frame_size, or _PyInterpreterFrame. */
	__u16 frame_size, previous, code, instruction, entry;
	/* PyCodeObject. From 3.11 its instructions follow at ->code_size. */
	__u16 code_size, first_line, first_traceable, file, name, line_table;
	/* Without the GIL, threads run copies of the instructions: a frame's index, a code's array.
	 */
	__u16 copy_index, copies;
	/* The headers of compact strings. */
	__u16 ascii_size, compact_size, state_shift;
	__u16 unused[3];
};

/* clang-format off */
static const struct python_layout python_layouts[PYTHON_LAYOUTS] = {
	{.minor = 9, .thread_id = 176, .current = 24,
	 .frame_size = 368, .previous = 24, .code = 32, .instruction = 104,
	 .code_size = 176, .first_line = 40, .file = 104, .name = 112, .line_table = 120,
	 .ascii_size = 48, .compact_size = 72},
	{.minor = 10, .thread_id = 176, .current = 24,
	 .frame_size = 360, .previous = 24, .code = 32, .instruction = 96,
	 .code_size = 176, .first_line = 40, .file = 104, .name = 112, .line_table = 120,
	 .ascii_size = 48, .compact_size = 72},
	{.minor = 11, .thread_id = 152, .current = 56, .stack_top = 304,
	 .cframe_frame = 8, .cframe_previous = 16,
	 .previous = 48, .code = 32, .instruction = 56, .entry = 68,
	 .code_size = 184, .first_line = 72, .first_traceable = 168,
	 .file = 112, .name = 128, .line_table = 136, .ascii_size = 48, .compact_size = 72},
	{.minor = 12, .thread_id = 136, .current = 56, .stack_top = 240,
	 .cframe_frame = 0, .cframe_previous = 8,
	 .previous = 8, .code = 0, .instruction = 56, .entry = 70,
	 .code_size = 192, .first_line = 68, .first_traceable = 176,
	 .file = 112, .name = 128, .line_table = 136, .ascii_size = 40, .compact_size = 56},
	{.minor = 13, .thread_id = 152, .current = 72, .stack_top = 240,
	 .previous = 8, .code = 0, .instruction = 56, .entry = 70,
	 .code_size = 200, .first_line = 68, .first_traceable = 184,
	 .file = 112, .name = 128, .line_table = 136, .ascii_size = 40, .compact_size = 56},
	{.minor = 14, .thread_id = 152, .current = 72, .stack_top = 240,
	 .previous = 8, .code = 0, .instruction = 56, .entry = 74,
	 .code_size = 208, .first_line = 68, .first_traceable = 192,
	 .file = 112, .name = 128, .line_table = 136, .ascii_size = 40, .compact_size = 56},
	{.minor = 15, .thread_id = 176, .current = 72, .stack_top = 264, .base_frame = 80,
	 .previous = 8, .code = 0, .instruction = 56, .entry = 74,
	 .code_size = 208, .first_line = 68, .first_traceable = 192,
	 .file = 112, .name = 128, .line_table = 136, .ascii_size = 40, .compact_size = 56},
	{.minor = 13, .header = 16, .thread_id = 152, .current = 72, .stack_top = 240,
	 .previous = 8, .code = 0, .instruction = 56, .entry = 70,
	 .code_size = 216, .first_line = 84, .first_traceable = 200,
	 .file = 128, .name = 144, .line_table = 152, .ascii_size = 56, .compact_size = 72},
	{.minor = 14, .header = 16, .thread_id = 152, .current = 72, .stack_top = 240,
	 .previous = 8, .code = 0, .instruction = 56, .entry = 78, .copy_index = 72, .copies = 224,
	 .code_size = 232, .first_line = 84, .first_traceable = 208,
	 .file = 128, .name = 144, .line_table = 152, .ascii_size = 56, .compact_size = 72,
	 .state_shift = 6},
};
/* clang-format on */
