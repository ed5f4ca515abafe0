/*
 * Says which function each JavaScript frame on a stack runs, before V8 can move or free it.
 *
 * Native code may keep no frame pointer, so the hook cannot follow the chain. It takes every place
 * on the stack that looks like such a frame, and the recorder uses those that its unwinder reaches.
 *
 * The hook runs this, and so does the recorder, for a waiting thread and for inlined functions.
 * Each defines the three functions that are only declared here.
 */
#pragma once

#include "bpf/runtime/javascript/javascript_messages.h"
#include "bpf/runtime/user_memory.h"

#define V8_BLOB_MAX (160 << 10)
#define V8_CHUNK_WORDS 128
#define V8_CHUNKS_MAX 512
#define V8_SENT_SLOTS 2048
#define V8_SHARED_WORDS 8
#define V8_STRING_DEPTH 32
#define V8_STRING_STEPS 64
#define V8_DESCRIPTION_MAX (V8_TEXTS * (V8_TEXT_MAX + 16 * (V8_STRING_STEPS + 1)) + 16)

/* The same in every version that is read. */
#define V8_MAP_TYPE 12
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_SCOPE_LOCAL_COUNT 24
#define V8_SCOPE_NAMES_MAX 75 /* from this many, they are in a table of their own */
#define V8_SCOPE_SAVES_CLASS (1 << 10)
#define V8_SCOPE_HAS_NAME (3 << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1 << 14)
#define V8_STRING_LENGTH 12
#define V8_STRING_BODY 16

#define V8_UNREADABLE 1 /* as a string, it marks a text as unknown from there on */

/* The bits of a string's type. */
enum {
	V8_SEQUENTIAL = 0,
	V8_CONS = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_THIN = 5,
	V8_FORM = 7,
	V8_ONE_BYTE = 8,
	V8_UNCACHED = 16,
	V8_NOT_STRING = 128,
};

enum {
	V8_STRING_MORE,
	V8_STRING_PIECE,
	V8_STRING_END,
	V8_STRING_BROKEN,
};

/* A string is a tree, whose leaves hold the characters. */
struct v8_string {
	__u64 next; /* or 0 to take one that is pending */
	__u64 pending[V8_STRING_DEPTH];
	__u32 depth;
	__u32 skip, length; /* of a slice of ->next; or 0 */
	__u32 width; /* of the piece that was found */
	__u64 address, size;
};

struct v8_walk {
	struct v8_layout layout;
	__u32 start, size, room; /* of the blob, within the sample */
	__u64 seed; /* of ->sent */
	__u64 low, high; /* of the stack */
	__u64 link, link_pc; /* the last saved frame pointer, and the word above it */
	__u64 shared_map;
	__u64 script_field, script; /* of the last function */
	__s32 script_id;
	struct v8_frame frame;
	struct v8_string string;
	__u64 object[V8_SHARED_WORDS];
	__u64 stack[V8_FRAME_FUNCTION + V8_CHUNK_WORDS];
	/* Hashes of the functions that were described. It may hold anything at the start. */
	__u64 sent[V8_SENT_SLOTS];
};

static __always_inline struct v8_walk *v8_walk(void);
/* Where the blob goes on after @size bytes, or NULL. There are 2 * V8_TEXT_MAX bytes from there. */
static __always_inline void *v8_blob_end(struct v8_walk *w, __u64 size);
/* Of the thread's memory. On failure, @into holds zeros. */
static __always_inline bool v8_read(void *into, __u64 size, __u64 address);

static __always_inline __u64 v8_field(__u64 object, __u64 offset)
{
	__u64 value;

	v8_read(&value, sizeof(value), object - 1 + offset);
	return value;
}

/* While the collector runs, an object's first word may lead to its new copy. The old one holds. */
static __always_inline int v8_type_by_map(__u64 map)
{
	__u64 word;

	if (!(map & 1))
		map = v8_field(map + 1, 0);
	word = V8_IS_POINTER(map) ? v8_field(map, V8_MAP_TYPE) : 0;
	return word ? (__u16)word : -1;
}

/* -1 if it is no object. */
static __always_inline int v8_type(__u64 object)
{
	return V8_IS_POINTER(object) ? v8_type_by_map(v8_field(object, 0)) : -1;
}

static __always_inline void v8_begin_string(struct v8_string *s, __u64 string)
{
	s->next = string;
	s->depth = s->skip = s->length = 0;
}

/* Goes on to the next node of ->string. */
VERIFIED_ONCE int v8_string_step(void)
{
	struct v8_walk *w = v8_walk();
	struct v8_string *s;
	__u64 node, depth;
	__u32 length;
	int type;

	if (!w)
		return V8_STRING_BROKEN;
	s = &w->string;
	if (!s->next && !s->depth)
		return V8_STRING_END;
	depth = s->depth -= !s->next;
	KEEP(depth);
	if (depth >= V8_STRING_DEPTH)
		return V8_STRING_BROKEN;
	node = s->next ?: s->pending[depth];
	type = v8_type(node);
	if (type < 0 || type >= V8_NOT_STRING || (type & V8_UNCACHED))
		return V8_STRING_BROKEN;
	length = s->length ?: v8_field(node, V8_STRING_LENGTH - 4) >> 32;
	if (type & V8_CONS) {
		__u64 second = (type & V8_FORM) == V8_THIN ? 0 : v8_field(node, V8_STRING_BODY + 8);

		s->next = v8_field(node, V8_STRING_BODY);
		if ((type & V8_FORM) == V8_CONS) {
			s->pending[depth] = second;
			s->depth++;
		} else if ((type & V8_FORM) == V8_SLICED) {
			s->skip = V8_SMALL(second);
			s->length = length;
		}
		return s->next ? V8_STRING_MORE : V8_STRING_BROKEN;
	}
	s->width = type & V8_ONE_BYTE ? 1 : 2;
	s->address =
		type & V8_EXTERNAL ? v8_field(node, V8_STRING_BODY + 8) : node - 1 + V8_STRING_BODY;
	s->address += (__u64)s->skip * s->width;
	s->size = (__u64)length * s->width;
	s->next = s->skip = s->length = 0;
	return V8_STRING_PIECE;
}

/* Appends the next piece of ->string, if there is one, up to @room bytes. Returns what is left. */
VERIFIED_ONCE int v8_add_piece(int text, int room)
{
	int result = v8_string_step();
	struct v8_walk *w = v8_walk();
	struct v8_piece *piece = w ? v8_blob_end(w, w->size) : NULL;
	__u64 size;

	if (!piece || result == V8_STRING_END)
		return 0;
	if (result == V8_STRING_MORE)
		return room;
	size = w->string.size < (__u64)room ? w->string.size : (__u64)room;
	KEEP(size);
	*piece = (struct v8_piece){.text = text};
	w->size += sizeof(*piece);
	if (result == V8_STRING_BROKEN || size > V8_TEXT_MAX ||
	    !v8_read(piece + 1, size, w->string.address))
		return 0;
	piece->width = w->string.width;
	piece->size = size;
	w->size += (size + 7) & ~7ULL;
	return room - size;
}

/* Returns false, and appends nothing, if @string is seen to be no string or an empty one. */
VERIFIED_ONCE int v8_add_text(int text, __u64 string)
{
	struct v8_walk *w = v8_walk();
	__u64 hash_and_length = v8_field(string, V8_STRING_LENGTH - 4);
	int room = V8_TEXT_MAX;

	if (!w || V8_IS_SMALL(string) || v8_type(string) >= V8_NOT_STRING ||
	    (hash_and_length && !(hash_and_length >> 32)))
		return false;
	v8_begin_string(&w->string, string);
	NO_UNROLL for (int i = 0; i < V8_STRING_STEPS && room; i++)
	{
		if (i == V8_STRING_STEPS - 1)
			w->string.next = V8_UNREADABLE;
		room = v8_add_piece(text, room);
	}
	return true;
}

/* Appends the struct v8_description of the function that was identified last. */
static __always_inline void v8_describe(struct v8_walk *w)
{
	struct v8_description *description = v8_blob_end(w, w->size);
	__u64 scope = w->frame.identity.name, at, locals;
	__u32 flags;

	if (!description)
		return;
	*description = (struct v8_description){.script = w->script};
	w->size += sizeof(*description);
	if (w->script)
		v8_add_text(V8_FILE, v8_field(w->script, V8_SCRIPT_NAME) ?: V8_UNREADABLE);
	if (v8_type(scope) != w->layout.scope_type) {
		v8_add_text(V8_NAME, scope);
		return;
	}
	/* A script's top level has no name, and a module's scope has more fields. */
	if (w->script && !w->frame.identity.literal_id)
		return;
	flags = v8_field(scope, w->layout.scope_flags);
	locals = V8_SMALL(v8_field(scope, V8_SCOPE_LOCAL_COUNT));
	at = w->layout.scope_locals + 8 * (locals + (locals < V8_SCOPE_NAMES_MAX ? locals : 1));
	at += flags & V8_SCOPE_SAVES_CLASS ? 8 : 0;
	if (!(flags & V8_SCOPE_HAS_NAME) || !(flags & V8_SCOPE_HAS_INFERRED_NAME)) {
		v8_add_text(V8_NAME, V8_UNREADABLE);
		return;
	}
	description->start = V8_SMALL(v8_field(scope, w->layout.scope_start ?: at + 24));
	if (!v8_add_text(V8_NAME, v8_field(scope, at)))
		v8_add_text(V8_NAME, v8_field(scope, at + 16) ?: V8_UNREADABLE);
}

#define V8_SHARED_FIELD(w, offset) ((w)->object[(w)->layout.offset / 8 % V8_SHARED_WORDS])

/* Fills in ->frame.identity, if @shared is a SharedFunctionInfo. */
VERIFIED_ONCE int v8_identify(__u64 shared)
{
	struct v8_walk *w = v8_walk();
	__u64 size = w ? w->layout.shared_literal_id + sizeof(__u32) : 0, script;

	KEEP(size);
	if (!w || size > sizeof(w->object) || !V8_IS_POINTER(shared) ||
	    !v8_read(w->object, size, shared - 1))
		return false;
	if ((!w->shared_map || w->object[0] != w->shared_map) &&
	    v8_type_by_map(w->object[0]) != w->layout.shared_type)
		return false;
	w->shared_map = w->object[0];
	script = V8_SHARED_FIELD(w, shared_script);
	if (script != w->script_field) {
		int type = v8_type(script);

		if (type < 0)
			return false;
		w->script_field = script;
		if (type == w->layout.debug_info_type) {
			script = v8_field(script, V8_DEBUG_INFO_SCRIPT);
			type = v8_type(script);
		}
		w->script = type == w->layout.script_type ? script : 0;
		w->script_id = w->script ? V8_SMALL(v8_field(script, V8_SCRIPT_ID)) : 0;
	}
	w->frame.identity =
		(struct v8_identity){shared, V8_SHARED_FIELD(w, shared_name), w->script_id,
				     V8_SHARED_FIELD(w, shared_literal_id) >> 32};
	return true;
}

/* Appends ->frame, and a description unless one was sent. */
VERIFIED_ONCE int v8_add_frame(void)
{
	struct v8_walk *w = v8_walk();
	struct v8_frame *into = w ? v8_blob_end(w, w->size) : NULL;
	__u64 hash, slot, before;

	if (!into || w->size + sizeof(*into) > w->room)
		return 0;
	*into = w->frame;
	before = w->size += sizeof(*into);
	slot = hash = v8_identity_hash(&w->frame.identity, w->seed);
	KEEP(slot);
	slot %= V8_SENT_SLOTS;
	if (w->sent[slot] != hash && before + V8_DESCRIPTION_MAX <= w->room / 4 * 3) {
		w->sent[slot] = hash;
		v8_describe(w);
	}
	into->description_size = w->size - before;
	return 0;
}

/* The word @index of the chunk at @chunk points into the stack, as a saved frame pointer does. */
VERIFIED_ONCE int v8_try_link(__u64 chunk, __u64 index)
{
	struct v8_walk *w = v8_walk();
	__u64 address = chunk + 8 * index, *words, function;

	KEEP(index);
	if (!w || index >= V8_CHUNK_WORDS || address < w->low)
		return 0;
	words = &w->stack[index];
	function = words[0];
	if (words[V8_FRAME_FUNCTION] <= address)
		return 0;
	if (address - 8 * V8_FRAME_FUNCTION >= w->low && V8_IS_POINTER(function) &&
	    V8_IS_POINTER(words[V8_FRAME_CONTEXT]) &&
	    v8_identify(v8_field(function, w->layout.function_shared))) {
		w->frame.frame_pointer = address;
		w->frame.pc = w->link == address ? w->link_pc : 0;
		w->frame.print = w->frame.pc && v8_read(w->object, 8 * V8_PRINT_WORDS,
							w->frame.pc - 8 * V8_PRINT_WORDS)
					 ? v8_code_print(w->object)
					 : 0;
		v8_add_frame();
	}
	w->link = words[V8_FRAME_FUNCTION];
	w->link_pc = index < V8_CHUNK_WORDS - 1 ? words[V8_FRAME_FUNCTION + 1]
						: v8_field(address + 1, 8);
	return 0;
}

/* Returns whether the stack goes on. */
VERIFIED_ONCE int v8_scan_chunk(__u64 chunk)
{
	struct v8_walk *w = v8_walk();
	__u64 *words, span;

	if (!w || chunk >= w->high || w->size + sizeof(w->frame) > w->room)
		return false;
	words = w->stack + V8_FRAME_FUNCTION;
	w->stack[0] = w->stack[V8_CHUNK_WORDS];
	w->stack[1] = w->stack[V8_CHUNK_WORDS + 1];
	span = w->high - chunk;
	if (!v8_read(words, 8 * V8_CHUNK_WORDS, chunk))
		return true;
	NO_UNROLL for (int i = 0; i < V8_CHUNK_WORDS; i++)
	{
		if (words[i] - chunk < span)
			v8_try_link(chunk, i);
	}
	return true;
}

static __always_inline void v8_begin(struct v8_walk *w, const struct v8_layout *layout, __u32 room)
{
	w->layout = *layout;
	w->room = room < V8_BLOB_MAX ? room : V8_BLOB_MAX;
	w->size = 0;
	w->link = w->shared_map = w->script = w->script_field = w->script_id = 0;
}

/* Makes the blob for the stack from @low to @high, and returns its size. */
VERIFIED_ONCE int v8_scan_stack(__u64 low, __u64 high)
{
	struct v8_walk *w = v8_walk();
	__u64 chunk = low - low % (8 * V8_CHUNK_WORDS);

	if (!w)
		return 0;
	w->low = low;
	w->high = high;
	NO_UNROLL for (int i = 0; i < V8_CHUNKS_MAX && v8_scan_chunk(chunk); i++) chunk +=
		8 * V8_CHUNK_WORDS;
	return w->size;
}
