/*
 * Copies a thread's Python stack, with the names and the line tables.
 *
 * Nothing is remembered between samples, so a code object that is freed, a fork or an exec leaves
 * nothing stale, and a new process needs no announcement. CPython keeps each thread's state under a
 * pthread key, or from 3.15 among its thread-local variables, where it is found by its contents.
 * The recorder then checks that the types that were met belong to a Python binary of that version.
 *
 * The hook runs this, and so does the recorder, for a thread that is waiting. Each defines the
 * two functions that are only declared here.
 */
#pragma once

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
#define LOWEST_ADDRESS 0x10000
#define OBJECT_WORDS 32
#define CODE_SLOTS 64
#define FRAMES_PER_ROUND 32
/* Past this, frames still get their names, but no longer their lines. */
#define ROOM_FOR_TABLES(room) ((room) / 4 * 3)

enum {
	PYTHON_MORE,
	PYTHON_END,
	PYTHON_FULL,
	PYTHON_BROKEN
};

struct python_walk {
	struct python_layout layout;
	struct python_head head;
	struct python_entry entry;
	__u64 thread_pointer, state;
	__u64 frame, cframe, base_frame;
	__u64 unused[2]; /* the part of the stack of frames that is free */
	__u32 start, size, room; /* of the copy, within the sample */
	__u32 codes;
	__u32 absent; /* an object could not be read, as when its page is swapped out */
	struct python_frame copied;
	struct python_code code;
	__u64 object[OBJECT_WORDS];
	__u64 string[8];
	/* The address of a code object, above its number. A live frame keeps its code alive. */
	__u64 known[CODE_SLOTS];
	__u64 candidates[2 * KEY_SLOTS]; /* for the thread's state */
};

static __always_inline struct python_walk *python_walk(void);
/*
 * Where the copy goes on after @size bytes, or NULL. There are PYTHON_TABLE_MAX bytes from there.
 */
static __always_inline void *copy_end(struct python_walk *w, __u64 size);

static __always_inline bool read_object(struct python_walk *w, __u64 address, __u32 size)
{
	if (address < LOWEST_ADDRESS || address % 8)
		return false;
	w->absent = !read_memory(w->object, size, address);
	return !w->absent;
}

#define OBJECT_FIELD(w, type, offset) \
	((type)((w)->object[(offset) / 8 % OBJECT_WORDS] >> (offset) % 8 * 8))

#define STRING_WORD(w, offset) ((w)->string[((offset) + (w)->layout.header) / 8 % 8])

/* Appends a part of a code object. One that cannot be read stays empty. */
static __always_inline void add_part(struct python_walk *w, __u32 part, __u64 from, __u64 size,
				     __u32 width)
{
	void *into = copy_end(w, w->size);

	KEEP(size);
	if (!into || size > PYTHON_TABLE_MAX || !read_memory(into, size, from))
		size = 0;
	w->code.parts[part].size = size;
	w->code.parts[part].width = width;
	w->size += (size + 7) & ~7ULL;
}

static __always_inline void add_python_string(struct python_walk *w, __u32 part, __u64 address)
{
	__u64 state, size;

	read_memory(w->string, w->layout.header ? 56 : 40, address);
	state = STRING_WORD(w, PYTHON_STRING_STATE) >> w->layout.state_shift % 8;
	size = STRING_WORD(w, PYTHON_OB_SIZE) * PYTHON_STRING_WIDTH(state);
	if (size > PYTHON_NAME_MAX)
		size = PYTHON_NAME_MAX;
	/* An instance of a subclass is not compact. */
	if (!w->head.string_type && (state & PYTHON_STRING_COMPACT))
		w->head.string_type = STRING_WORD(w, PYTHON_OB_TYPE);
	if (!(state & PYTHON_STRING_COMPACT) ||
	    STRING_WORD(w, PYTHON_OB_TYPE) != w->head.string_type)
		size = 0;
	address += state & PYTHON_STRING_ASCII ? w->layout.ascii_size : w->layout.compact_size;
	add_part(w, part, address, size, PYTHON_STRING_WIDTH(state));
}

/* Appends the struct python_code of the object at @address, and its parts. False if it is none. */
static __always_inline bool add_python_code(struct python_walk *w, __u64 address)
{
	const struct python_layout *layout = &w->layout;
	void *into = copy_end(w, w->size);
	__u64 type, table, size;

	if (!into || !read_object(w, address, layout->code_size % (OBJECT_WORDS * 8)))
		return false;
	type = OBJECT_FIELD(w, __u64, PYTHON_OB_TYPE + layout->header);
	if (!w->head.code_type &&
	    read_word(type + PYTHON_TP_BASICSIZE + layout->header) == layout->code_size)
		w->head.code_type = type;
	if (!type || type != w->head.code_type)
		return false;
	w->code.first_line = OBJECT_FIELD(w, __s32, layout->first_line);
	w->code.first_offset =
		layout->first_traceable
			? (__s32)(2 * OBJECT_FIELD(w, __u32, layout->first_traceable))
			: -2;
	w->size += sizeof(w->code);
	add_python_string(w, PYTHON_NAME, OBJECT_FIELD(w, __u64, layout->name));
	add_python_string(w, PYTHON_FILE, OBJECT_FIELD(w, __u64, layout->file));
	table = OBJECT_FIELD(w, __u64, layout->line_table) + layout->header;
	size = read_word(table + PYTHON_OB_SIZE);
	if (size > PYTHON_TABLE_MAX)
		size = PYTHON_TABLE_MAX;
	/* A width of 0 tells a table that was left out from an empty one. */
	if (w->size + size > ROOM_FOR_TABLES(w->room))
		add_part(w, PYTHON_LINE_TABLE, 0, 0, 0);
	else
		add_part(w, PYTHON_LINE_TABLE, table + PYTHON_BYTES_DATA, size, 1);
	*(struct python_code *)into = w->code;
	return true;
}

/* Appends ->copied, which runs the code object at @code, or marks an entry if that is 0. */
VERIFIED_ONCE int add_python_frame(__u64 code)
{
	struct python_walk *w = python_walk();
	__u64 slot = code * 0x9e3779b97f4a7c15ULL >> 32, *known;
	struct python_frame *into = w ? copy_end(w, w->size) : NULL;

	if (!into)
		return PYTHON_BROKEN;
	if (w->size + sizeof(*into) + sizeof(w->code) + 2 * PYTHON_NAME_MAX > w->room)
		return PYTHON_FULL;
	KEEP(slot);
	known = &w->known[slot % CODE_SLOTS];
	*into = w->copied;
	w->size += sizeof(*into);
	if (!code) {
		into->code = PYTHON_NO_CODE;
	} else if (*known >> 16 == code) {
		into->code = *known;
	} else {
		into->code = w->codes++;
		*known = code << 16 | into->code;
		if (!add_python_code(w, code))
			return PYTHON_BROKEN;
	}
	return PYTHON_MORE;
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
	struct python_walk *w = python_walk();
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
	__u64 copy = w->layout.copy_index ? OBJECT_FIELD(w, __u32, w->layout.copy_index) : 0;

	return copy ? read_word(read_word(code + w->layout.copies) + 8 + 8 * copy)
		    : code + w->layout.code_size;
}

/* Takes the frame in hand, and moves on to its caller. */
VERIFIED_ONCE int python_step(void)
{
	struct python_walk *w = python_walk();
	const struct python_layout *layout;
	__u64 frame, code, entry;

	if (!w)
		return PYTHON_BROKEN;
	layout = &w->layout;
	frame = w->frame;
	if (!frame || frame == w->base_frame) {
		w->frame = 0;
		if (!w->copied.is_entry)
			return PYTHON_BROKEN;
		return enter_outer_interpreter() ? PYTHON_MORE : PYTHON_END;
	}
	if (!read_object(w, frame, layout->frame_size ? 112 : 80))
		return PYTHON_BROKEN;
	w->frame = OBJECT_FIELD(w, __u64, layout->previous);
	code = OBJECT_FIELD(w, __u64, layout->code) & ~(__u64)PYTHON_REFERENCE_TAGS;
	entry = OBJECT_FIELD(w, __u8, layout->entry);
	w->copied = (struct python_frame){.offset = OBJECT_FIELD(w, __u64, layout->instruction) -
						    instructions_of(w, code)};
	if (layout->minor <= 10) {
		w->copied.offset =
			OBJECT_FIELD(w, __u32, layout->instruction) * (layout->minor - 8);
		w->copied.is_entry = true;
	} else if (layout->minor == 11 ? entry : entry >= PYTHON_OWNED_BY_C) {
		w->copied.anchor = layout->minor == 11 ? w->cframe : frame;
		w->copied.is_entry = true;
		if (layout->cframe_previous) {
			w->cframe = read_word(w->cframe + layout->cframe_previous);
			if (w->frame != read_word(w->cframe + layout->cframe_frame))
				return PYTHON_BROKEN;
		}
		if (layout->minor > 11)
			return add_python_frame(0);
	}
	/* It has returned, and its code may be gone. */
	if (frame >= w->unused[0] && frame < w->unused[1])
		return w->copied.is_entry ? add_python_frame(0) : PYTHON_MORE;
	return code ? add_python_frame(code) : PYTHON_BROKEN;
}

VERIFIED_ONCE int python_steps(void)
{
	NO_UNROLL for (int i = 0; i < FRAMES_PER_ROUND; i++)
	{
		int result = python_step();

		if (result != PYTHON_MORE)
			return result;
	}
	return PYTHON_MORE;
}

/* Starts a walk if @state, whose start is in ->object, is this thread's in that version. */
VERIFIED_ONCE int begin_python_walk(__u64 state, __u64 version, int from_caller)
{
	struct python_walk *w = python_walk();
	const struct python_layout *layout;

	KEEP(version);
	if (!w || version >= PYTHON_LAYOUTS)
		return false;
	layout = &python_layouts[version];
	if (w->thread_pointer - OBJECT_FIELD(w, __u64, layout->thread_id) >= CONTROL_BLOCK_MAX ||
	    (from_caller && !layout->cframe_previous))
		return false;
	w->layout = *layout;
	enter_state(w, state, from_caller);
	if (!w->frame || w->frame == w->base_frame ||
	    (layout->frame_size && read_word(read_word(w->frame + PYTHON_OB_TYPE) +
					     PYTHON_TP_BASICSIZE) != layout->frame_size))
		return false;
	w->head = (struct python_head){.minor = layout->minor};
	w->size = sizeof(w->head);
	w->codes = 0;
	__builtin_memset(w->known, 0, sizeof(w->known));
	return true;
}

/*
 * Returns the size of the copy, 0 if @state does not lead to frames of that version, or -1 if it
 * leads to an absent object.
 */
VERIFIED_ONCE int try_python_version(__u64 state, __u64 version, int from_caller)
{
	struct python_walk *w = python_walk();
	int result = PYTHON_MORE, absent;
	struct python_head *head;

	if (!w || !begin_python_walk(state, version, from_caller))
		return 0;
	NO_UNROLL for (int i = 0; i < PYTHON_FRAMES_MAX / FRAMES_PER_ROUND && result == PYTHON_MORE;
		       i++) result = python_steps();
	head = copy_end(w, 0);
	if (result != PYTHON_BROKEN && w->codes && head) {
		w->head.cut = result == PYTHON_FULL || (w->frame && w->frame != w->base_frame);
		*head = w->head;
		return w->size;
	}
	/* For the next version, which may have its thread's ID in the same place. */
	absent = w->absent;
	read_object(w, state, OBJECT_WORDS * 8);
	return absent ? -1 : 0;
}

VERIFIED_ONCE int try_python_state(__u64 slot)
{
	struct python_walk *w = python_walk();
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
	struct python_walk *w = python_walk();
	int copied = 0;

	if (size > sizeof(w->candidates))
		size = sizeof(w->candidates);
	KEEP(size);
	if (!w || size > sizeof(w->candidates) || !read_memory(w->candidates, size, address))
		return 0;
	NO_UNROLL for (__u64 i = 0; i < size / 8 && !copied; i++) copied = try_python_state(i);
	return copied;
}

/* Makes a copy of at most @room bytes. Returns its size, which is 0 outside Python. */
static __always_inline __u32 copy_python_stack(struct python_walk *w, __u64 thread_pointer,
					       const struct runtime_entry *entry, __u32 room)
{
	__u64 keys;
	int size = 0;

	if (!thread_pointer)
		return 0;
	w->entry = entry ? *(const struct python_entry *)entry->data : (struct python_entry){0};
	w->thread_pointer = thread_pointer;
	w->room = room < BLOB_ROOM - PYTHON_TABLE_MAX ? room : BLOB_ROOM - PYTHON_TABLE_MAX;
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
