/*
 * Copies a thread's Python stack, with the names and the line tables.
 *
 * A new process needs no announcement. CPython keeps each thread's state under a pthread key, or
 * from 3.15 among its thread-local variables, where it is found by its contents. The recorder then
 * checks that the types that were met belong to a Python binary of that version.
 */
#pragma once

#include "bpf/runtime/frame_copy.h"
#include "bpf/runtime/python/python_layouts.h"
#include "bpf/runtime/thread_locals.h"

/* Where glibc keeps the values of a thread's first 32 keys, from the thread pointer, and musl a
 * pointer to them. */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define KEYS_AT 0x310
#define KEY_SLOTS 32
#define MUSL_KEYS_AT 128
#else
/* They are 0x110 into a structure that ends there, and whose size differs between versions. */
#define KEYS_AT (-0x700)
#define KEY_SLOTS 64
#define MUSL_KEYS_AT (-88)
#endif

#define MUSL_KEYS 32
#define THREADS_SEARCHED 128
#define CONTROL_BLOCK_MAX 4096
#define OBJECT_WORDS 32
/* Past this, frames still get their names, but no longer their lines. */
#define ROOM_FOR_TABLES(room) ((room) / 4 * 3)

struct python_walk {
	struct frame_copy copy;
	struct python_layout layout;
	struct python_entry entry;
	__u64 thread_pointer, state;
	__u64 frame, cframe, base_frame;
	__u64 unused[2]; /* the part of the stack of frames that is free */
	__u32 absent; /* an object could not be read, as when its page is swapped out */
	__u64 object[OBJECT_WORDS];
	__u64 string[8];
	__u64 candidates[2 * KEY_SLOTS]; /* for the thread's state */
};

static __always_inline bool read_object(struct python_walk *w, __u64 address, __u32 size)
{
	if (address < LOWEST_ADDRESS || address % 8)
		return false;
	w->absent = !read_memory(w->object, size, address);
	return !w->absent;
}

#define STRING_WORD(w, offset) ((w)->string[((offset) + (w)->layout.header) / 8 % 8])

static __always_inline void add_python_string(struct python_walk *w, __u32 part, __u64 address)
{
	__u64 state, size;

	read_memory(w->string, w->layout.header ? 56 : 40, address);
	state = STRING_WORD(w, PYTHON_STRING_STATE) >> w->layout.state_shift % 8;
	size = STRING_WORD(w, PYTHON_OB_SIZE) * PYTHON_STRING_WIDTH(state);
	/* An instance of a subclass is not compact. */
	if (!w->copy.head.types[PYTHON_STRING_TYPE] && (state & PYTHON_STRING_COMPACT))
		w->copy.head.types[PYTHON_STRING_TYPE] = STRING_WORD(w, PYTHON_OB_TYPE);
	if (!(state & PYTHON_STRING_COMPACT) ||
	    STRING_WORD(w, PYTHON_OB_TYPE) != w->copy.head.types[PYTHON_STRING_TYPE])
		size = 0;
	address += state & PYTHON_STRING_ASCII ? w->layout.ascii_size : w->layout.compact_size;
	copy__add_part(&w->copy, part, address, size, PYTHON_STRING_WIDTH(state) ?: 1);
}

/* Describes the function that was begun, by the code object at @address. False if it is none. */
static __always_inline bool add_python_code(struct python_walk *w, __u64 address)
{
	const struct python_layout *layout = &w->layout;
	__u64 type, file, table, size;

	if (!read_object(w, address, layout->code_size % (OBJECT_WORDS * 8)))
		return false;
	type = FIELD(w->object, __u64, PYTHON_OB_TYPE + layout->header);
	if (!w->copy.head.types[PYTHON_CODE_TYPE] &&
	    read_word(type + PYTHON_TP_BASICSIZE + layout->header) == layout->code_size)
		w->copy.head.types[PYTHON_CODE_TYPE] = type;
	if (!type || type != w->copy.head.types[PYTHON_CODE_TYPE])
		return false;
	w->copy.function.first_line = FIELD(w->object, __s32, layout->first_line);
	w->copy.function.first_place =
		layout->first_traceable
			? (__s32)(2 * FIELD(w->object, __u32, layout->first_traceable))
			: -2;
	add_python_string(w, PART_NAME, FIELD(w->object, __u64, layout->name));
	file = FIELD(w->object, __u64, layout->file);
	if (!copy__repeat_part(&w->copy, PART_FILE, file))
		add_python_string(w, PART_FILE, file);
	table = FIELD(w->object, __u64, layout->line_table) + layout->header;
	size = read_word(table + PYTHON_OB_SIZE);
	if (size > COPY_PART_MAX)
		size = COPY_PART_MAX;
	if (w->copy.parts_end + size <= ROOM_FOR_TABLES(w->copy.room))
		copy__add_part(&w->copy, PART_LINE_TABLE, table + PYTHON_BYTES_DATA, size, 1);
	return true;
}

/* Appends the frame in hand, which runs the code object at @code, or marks an entry if that is 0.
 */
VERIFIED_ONCE int add_python_frame(__u64 code)
{
	struct python_walk *w = walk_state(LANGUAGE_PYTHON);
	const struct known_function *known;

	if (!w)
		return WALK_BROKEN;
	if (copy__is_full(&w->copy))
		return WALK_FULL;
	if (!code)
		return copy__add_frame(&w->copy, NO_FUNCTION);
	known = copy__recall(&w->copy, code, 0, 0);
	if (known)
		return copy__add_frame(&w->copy, known->number);
	return add_python_code(w, code) ? copy__add_first_frame(&w->copy) : WALK_BROKEN;
}

/* Makes the innermost frame of @state the one in hand, or with @from_caller that of the loop
 * before. */
static __always_inline void enter_state(struct python_walk *w, __u64 state, int from_caller)
{
	const struct python_layout *layout = &w->layout;

	w->state = state;
	w->frame = w->cframe = read_word(state + layout->current);
	if (from_caller && w->cframe)
		w->cframe = read_word(w->cframe + layout->cframe_previous);
	if (layout->cframe_previous)
		w->frame = w->cframe ? read_word(w->cframe + layout->cframe_frame) : 0;
	w->base_frame = layout->base_frame ? read_word(state + layout->base_frame) : 0;
	w->unused[0] = w->unused[1] = 0;
	if (layout->stack_top)
		read_memory(w->unused, sizeof(w->unused), state + layout->stack_top);
}

/* A thread has a state in each interpreter that it has entered. Older interpreters follow newer
 * ones. */
VERIFIED_ONCE int enter_outer_interpreter(void)
{
	struct python_walk *w = walk_state(LANGUAGE_PYTHON);
	__u64 interpreter, state = 0;

	if (!w || !w->entry.first_thread)
		return false;
	interpreter = read_word(w->state + PYTHON_THREAD_INTERPRETER);
	NO_UNROLL for (int i = 0; i < THREADS_SEARCHED; i++)
	{
		if (!state) {
			interpreter = read_word(interpreter + w->entry.next_interpreter);
			if (!interpreter)
				return false;
			state = read_word(interpreter + w->entry.first_thread);
		} else if (w->thread_pointer - read_word(state + w->layout.thread_id) >=
			   CONTROL_BLOCK_MAX) {
			state = read_word(state + PYTHON_THREAD_NEXT);
		} else {
			enter_state(w, state, false);
			return true;
		}
	}
	return false;
}

/* Where the instructions start that the frame in ->object runs. */
static __always_inline __u64 instructions_of(struct python_walk *w, __u64 code)
{
	__u64 copy = w->layout.copy_index ? FIELD(w->object, __u32, w->layout.copy_index) : 0;

	return copy ? read_word(read_word(code + w->layout.copies) + 8 + 8 * copy)
		    : code + w->layout.code_size;
}

/* Takes the frame in hand, and moves on to its caller. */
VERIFIED_ONCE int python_step(void)
{
	struct python_walk *w = walk_state(LANGUAGE_PYTHON);
	const struct python_layout *layout;
	__u64 frame, code, entry;

	if (!w)
		return WALK_BROKEN;
	layout = &w->layout;
	frame = w->frame;
	if (!frame || frame == w->base_frame) {
		w->frame = 0;
		if (!w->copy.frame.flags)
			return WALK_BROKEN;
		return enter_outer_interpreter() ? WALK_MORE : WALK_END;
	}
	if (!read_object(w, frame, layout->frame_size ? 112 : 80))
		return WALK_BROKEN;
	w->frame = FIELD(w->object, __u64, layout->previous);
	code = FIELD(w->object, __u64, layout->code) & ~(__u64)PYTHON_REFERENCE_TAGS;
	entry = FIELD(w->object, __u8, layout->entry);
	w->copy.frame = (struct copied_frame){
		.place = FIELD(w->object, __u64, layout->instruction) - instructions_of(w, code)};
	if (layout->minor <= 10) {
		w->copy.frame.place =
			FIELD(w->object, __u32, layout->instruction) * (layout->minor - 8);
		w->copy.frame.flags = FRAME_ENTRY;
	} else if (layout->minor == 11 ? entry : entry >= PYTHON_OWNED_BY_C) {
		w->copy.frame.anchor = layout->minor == 11 ? w->cframe : frame;
		w->copy.frame.flags = FRAME_ENTRY;
		if (layout->cframe_previous) {
			w->cframe = read_word(w->cframe + layout->cframe_previous);
			if (w->frame != read_word(w->cframe + layout->cframe_frame))
				return WALK_BROKEN;
		}
		if (layout->minor > 11)
			return add_python_frame(0);
	}
	/* It has returned, and its code may be gone. */
	if (frame >= w->unused[0] && frame < w->unused[1])
		return w->copy.frame.flags ? add_python_frame(0) : WALK_MORE;
	return code ? add_python_frame(code) : WALK_BROKEN;
}

DEFINE_WALK_STEPS(python)

/* Starts a walk if @state, whose start is in ->object, is this thread's in that version. */
VERIFIED_ONCE int begin_python_walk(__u64 state, __u64 version, int from_caller)
{
	struct python_walk *w = walk_state(LANGUAGE_PYTHON);
	const struct python_layout *layout;

	KEEP(version);
	if (!w || version >= PYTHON_LAYOUTS)
		return false;
	layout = &python_layouts[version];
	if (w->thread_pointer - FIELD(w->object, __u64, layout->thread_id) >= CONTROL_BLOCK_MAX ||
	    (from_caller && !layout->cframe_previous))
		return false;
	w->layout = *layout;
	enter_state(w, state, from_caller);
	if (!w->frame || w->frame == w->base_frame ||
	    (layout->frame_size && read_word(read_word(w->frame + PYTHON_OB_TYPE) +
					     PYTHON_TP_BASICSIZE) != layout->frame_size))
		return false;
	copy__begin(&w->copy);
	w->copy.head.version = layout->minor;
	return true;
}

/*
 * Returns the size of the copy, 0 if @state does not lead to frames of that version, or -1 if it
 * leads to an absent object.
 */
VERIFIED_ONCE int try_python_version(__u64 state, __u64 version, int from_caller)
{
	struct python_walk *w = walk_state(LANGUAGE_PYTHON);
	int size, absent;

	if (!w || !begin_python_walk(state, version, from_caller))
		return 0;
	size = copy__finish(&w->copy, python_steps());
	if (size)
		return size;
	/* For the next version, which may have its thread's ID in the same place. */
	absent = w->absent;
	read_object(w, state, OBJECT_WORDS * 8);
	return absent ? -1 : 0;
}

VERIFIED_ONCE int try_python_state(__u64 slot)
{
	struct python_walk *w = walk_state(LANGUAGE_PYTHON);
	__u64 state;
	int size = 0;

	KEEP(slot);
	if (!w || slot >= 2 * KEY_SLOTS)
		return 0;
	state = w->candidates[slot];
	if (!read_object(w, state, OBJECT_WORDS * 8))
		return 0;
	/*
	 * In 3.11 and 3.12, the loop links its _PyCFrame a moment before it fills that in. An
	 * absent object is no sign of that, and the caller's frames alone would pass for the whole
	 * stack.
	 */
	NO_UNROLL for (int version = 0; version < PYTHON_LAYOUTS && size <= 0; version++) size =
		try_python_version(state, version, false)
			?: try_python_version(state, version, true);
	return size > 0 ? size : 0;
}

/* Tries each of the words in the @size bytes at @address. */
VERIFIED_ONCE int try_python_words(__u64 address, __u64 size)
{
	struct python_walk *w = walk_state(LANGUAGE_PYTHON);
	int copied = 0;

	if (size > sizeof(w->candidates))
		size = sizeof(w->candidates);
	KEEP(size);
	if (!w || size > sizeof(w->candidates) || !read_memory(w->candidates, size, address))
		return 0;
	NO_UNROLL for (__u64 i = 0; i < size / 8 && !copied; i++) copied = try_python_state(i);
	return copied;
}

/* Returns the size of the copy, which is 0 outside Python. */
static __always_inline __u32 copy_python_stack(struct python_walk *w, __u64 thread_pointer,
					       const struct runtime_entry *entry)
{
	__u64 keys;
	int size = 0;

	if (!thread_pointer)
		return 0;
	w->entry = entry ? *(const struct python_entry *)entry->data : (struct python_entry){0};
	w->thread_pointer = thread_pointer;
	if (w->entry.locals.size)
		return try_python_words(find_thread_locals(&w->entry.locals, thread_pointer),
					w->entry.locals.size);
	read_memory(w->candidates, sizeof(w->candidates), thread_pointer + KEYS_AT);
	/* A key of glibc's that is in use has an odd sequence number before its value. */
	NO_UNROLL for (int i = 0; i < KEY_SLOTS && !size; i++) if (w->candidates[2 * i] & 1) size =
		try_python_state(2 * i + 1);
	keys = size ? 0 : read_word(thread_pointer + MUSL_KEYS_AT);
	return keys ? try_python_words(keys, MUSL_KEYS * sizeof(keys)) : size;
}

DEFINE_WALK_HOOK(PYTHON, python)
