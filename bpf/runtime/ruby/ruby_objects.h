/* Reads Ruby's strings, arrays, symbols and classes, for a walk. Each object's type is checked. */
#pragma once

#include "bpf/runtime/frame_copy.h"
#include "bpf/runtime/ruby/ruby_layouts.h"

#define CLASS_VARIABLES_SEARCHED 64
#define VM_WORDS_SEARCHED 16

enum hidden_variable {
	HIDDEN_CLASSPATH,
	HIDDEN_ATTACHED,
	HIDDEN_VARIABLES
};

struct ruby_walk {
	struct frame_copy copy;
	struct ruby_entry entry;
	__u64 context, frame, stack_end;
	__u64 is_innermost;
	__u64 found; /* the result of a function that gives an object */
	__u64 owner, owner_name, owner_flags; /* of the last method */
	__u64 text, length; /* of the last string that was found */
	__u64 hidden_ids[HIDDEN_VARIABLES], shapes; /* before 3.3; 0 until they are needed */
	__u64 data[8], env[4], object[8], body[32], words[VM_WORDS_SEARCHED * 2];
};

/*
 * Reads the start of an object into ->object, and puts its address in ->found. That is the new one
 * if compaction has moved it and not yet updated what refers to it. Returns its type, or 0.
 */
VERIFIED_ONCE int read_ruby_object(__u64 address)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);

	if (!w || !read_struct(w->object, RUBY_OBJECT_SIZE, address))
		return 0;
	if ((w->object[0] & RUBY_TYPE_MASK) == RUBY_MOVED) {
		address = FIELD(w->object, __u64, RUBY_MOVED_TO);
		if (!read_struct(w->object, RUBY_OBJECT_SIZE, address))
			return 0;
	}
	w->found = address;
	return w->object[0] & RUBY_TYPE_MASK;
}

static __always_inline bool read_ruby_internal(struct ruby_walk *w, __u64 address, __u32 kind)
{
	return read_ruby_object(address) && (w->object[0] & RUBY_KIND_MASK) == kind;
}

/* Of the array in ->object, or 0. */
static __always_inline __u64 ruby_element(struct ruby_walk *w, __u64 index)
{
	if (w->object[0] & RUBY_ARRAY_EMBEDDED)
		return index < (w->object[0] >> 15 & 0x7f)
			       ? read_word(w->found + RUBY_ARRAY_LENGTH + 8 * index)
			       : 0;
	return index < FIELD(w->object, __u64, RUBY_ARRAY_LENGTH)
		       ? read_word(FIELD(w->object, __u64, RUBY_ARRAY_POINTER) + 8 * index)
		       : 0;
}

/* Sets ->text and ->length, which is 0 if this is no string. */
static __always_inline void find_ruby_text(struct ruby_walk *w, __u64 string)
{
	bool is_string = read_ruby_object(string) == RUBY_STRING;

	w->text = w->found + RUBY_STRING_POINTER;
	w->length = FIELD(w->object, __u64, RUBY_STRING_LENGTH);
	if (w->object[0] & RUBY_STRING_ON_HEAP) {
		w->text = FIELD(w->object, __u64, RUBY_STRING_POINTER);
	} else if (w->entry.layout.version == 31) {
		w->text = w->found + RUBY_STRING_LENGTH;
		w->length = w->object[0] >> 14 & 0x1f;
	}
	if (!is_string)
		w->length = 0;
}

VERIFIED_ONCE int add_ruby_string(__u64 part, __u64 string)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);

	if (!w)
		return 0;
	find_ruby_text(w, string);
	copy__add_part(&w->copy, part, w->text, w->length, 1);
	return 0;
}

/* The string that spells a symbol, or 0. */
static __always_inline __u64 ruby_symbol_name(struct ruby_walk *w, __u64 id)
{
	__u64 number = id > w->entry.layout.last_operator ? id >> 4 : id;

	if (read_ruby_object(read_word(w->entry.symbols + RUBY_SYMBOLS_BY_ID)) != RUBY_ARRAY ||
	    read_ruby_object(ruby_element(w, number / RUBY_SYMBOLS_PER_ARRAY)) != RUBY_ARRAY)
		return 0;
	return ruby_element(w, 2 * (number % RUBY_SYMBOLS_PER_ARRAY));
}

/* Whether @id is __classpath__, or __attached__. A program's own variables have other flags. */
VERIFIED_ONCE int is_ruby_hidden_id(__u64 id, __u64 which)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 *known, start;

	if (!w || (id & 0xf) != 1)
		return false;
	known = which == HIDDEN_ATTACHED ? &w->hidden_ids[HIDDEN_ATTACHED]
					 : &w->hidden_ids[HIDDEN_CLASSPATH];
	if (*known)
		return *known == id;
	find_ruby_text(w, ruby_symbol_name(w, id));
	start = w->length ? read_word(w->text) : 0;
	/* "__attach" and "__classp" */
	if (which == HIDDEN_ATTACHED ? w->length == 12 && start == 0x6863617474615f5fULL
				     : w->length == 13 && start == 0x707373616c635f5fULL)
		*known = id;
	return *known == id;
}

/* The VM has the array of shapes beside the root shape, which is its first element. */
VERIFIED_ONCE int find_ruby_shapes(void)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 from;

	if (!w || w->shapes)
		return 0;
	from = read_word(read_word(w->context + RUBY_CONTEXT_THREAD) + RUBY_THREAD_VM) +
	       RUBY_3_2_VM_SHAPES;
	read_memory(w->words, (VM_WORDS_SEARCHED + 1) * 8, from);
	for (int i = 0; i < VM_WORDS_SEARCHED; i++) {
		/* The two words of an empty list are equal too. */
		if (w->words[i] == w->words[i + 1] && w->words[i] >= LOWEST_ADDRESS &&
		    w->words[i] != from + 8 * i) {
			w->shapes = w->words[i];
			break;
		}
	}
	return 0;
}

/* Sets ->found to that variable of the class in ->object, if it has one. */
VERIFIED_ONCE int find_ruby_3_2_variable(__u64 which)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 shape, variables;

	if (!w)
		return false;
	shape = w->object[0] >> 32;
	variables = FIELD(w->object, __u64, RUBY_3_2_CLASS_VARIABLES);
	find_ruby_shapes();
	NO_UNROLL for (int i = 0; i < CLASS_VARIABLES_SEARCHED; i++)
	{
		if (!read_struct(w->words, RUBY_3_2_SHAPE_SIZE,
				 w->shapes + shape * RUBY_3_2_SHAPE_SIZE) ||
		    !FIELD(w->words, __u32, RUBY_3_2_SHAPE_COUNT))
			return false;
		if (is_ruby_hidden_id(FIELD(w->words, __u64, RUBY_3_2_SHAPE_NAME), which)) {
			w->found = read_word(variables - 8 +
					     8ULL * FIELD(w->words, __u32, RUBY_3_2_SHAPE_COUNT));
			return true;
		}
		shape = FIELD(w->words, __u32, RUBY_3_2_SHAPE_PARENT);
	}
	return false;
}

VERIFIED_ONCE int find_ruby_3_1_variable(__u64 which)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 table;

	if (!w)
		return false;
	table = read_word(FIELD(w->object, __u64, RUBY_3_1_CLASS_EXTENSION) +
			  RUBY_3_1_EXTENSION_TABLE);
	if (!read_struct(w->words, RUBY_3_1_TABLE_ENTRIES + 8, table))
		return false;
	NO_UNROLL for (__u64 i = 0; i < CLASS_VARIABLES_SEARCHED; i++)
	{
		/* A hash, which is all ones in a deleted entry, a key and a value. */
		__u64 *entry = &w->words[VM_WORDS_SEARCHED];

		if (i >= FIELD(w->words, __u64, RUBY_3_1_TABLE_COUNT) ||
		    !read_struct(entry, 24,
				 FIELD(w->words, __u64, RUBY_3_1_TABLE_ENTRIES) + 24 * i))
			return false;
		if (~entry[0] && is_ruby_hidden_id(entry[1], which)) {
			w->found = entry[2];
			return true;
		}
	}
	return false;
}

/* The permanent name of the class in ->object, or the object whose singleton it is. Or 0. */
static __always_inline __u64 ruby_class_variable(struct ruby_walk *w, enum hidden_variable which)
{
	if (w->entry.layout.version == 31)
		return find_ruby_3_1_variable(which) ? w->found : 0;
	if (w->entry.layout.version == 32)
		return find_ruby_3_2_variable(which) ? w->found : 0;
	if (which == HIDDEN_ATTACHED)
		return read_word(w->found + w->entry.layout.attached);
	read_memory(w->words, 16, w->found + RUBY_CLASS_NAME - 8);
	return FIELD(w->words, __u8, RUBY_CLASS_NAME_IS_PERMANENT % 8) & 1 ? w->words[1] : 0;
}

/* Sets ->owner_name to that of a method's class or module, or to 0, and ->owner_flags. */
static __always_inline void find_ruby_owner(struct ruby_walk *w)
{
	int type = read_ruby_object(w->owner);

	w->owner_flags = 0;
	if (type == RUBY_CLASS && w->object[0] & w->entry.layout.singleton_flag) {
		w->owner_flags = FUNCTION_OF_CLASS;
		type = read_ruby_object(ruby_class_variable(w, HIDDEN_ATTACHED));
	}
	w->owner_name = type == RUBY_CLASS || type == RUBY_MODULE
				? ruby_class_variable(w, HIDDEN_CLASSPATH)
				: 0;
}

/* Finding the name takes a third of a frame's reads, and neighbours often share it. */
VERIFIED_ONCE int add_ruby_owner(__u64 owner)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);

	if (!w || !owner)
		return 0;
	if (owner != w->owner) {
		w->owner = owner;
		find_ruby_owner(w);
	}
	w->copy.function.flags |= w->owner_flags;
	if (w->owner_name && !copy__repeat_part(&w->copy, PART_OWNER, w->owner_name))
		add_ruby_string(PART_OWNER, w->owner_name);
	return 0;
}
