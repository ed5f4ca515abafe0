/*
 * Copies the Ruby stack of a thread's current fiber, with names and lines. The collector frees and
 * moves code, so nothing can be left for later.
 */
#pragma once

#include "bpf/runtime/ruby/ruby_objects.h"
#include "bpf/runtime/thread_locals.h"

#define RUBY_LOCALS_SEARCHED 32 /* words */
#define RUBY_STACK_WORDS_MAX (1 << 28)
#define RUBY_BLOCKS_NESTED 32
/* A body ranks its first words in 7 bits each, and the rest in blocks of bits with their counts. */
#define RANKS_DIRECT 54
#define RANK_BLOCK_BITS 512
#define RANK_BLOCK_SIZE 80

/* How many instructions start at or before that word of code. */
static __always_inline __u64 ruby_rank(struct ruby_walk *w, __u64 ranks, __u64 word)
{
	__u64 part, bits;

	if (word < RANKS_DIRECT)
		return read_word(ranks + word / 9 * 8) >> word % 9 * 7 & 0x7f;
	word -= RANKS_DIRECT;
	if (!read_struct(w->words, RANK_BLOCK_SIZE,
			 ranks + RANKS_DIRECT / 9 * 8 + word / RANK_BLOCK_BITS * RANK_BLOCK_SIZE))
		return 0;
	part = word % RANK_BLOCK_BITS / 64;
	KEEP(part);
	bits = w->words[2 + part % 8] << (63 - word % 64);
	return (__u32)w->words[0] + (part ? w->words[1] >> (part - 1) * 9 & 0x1ff : 0) +
	       __builtin_popcountll(bits);
}

/* In ->body, for a frame whose next instruction is at that word. */
VERIFIED_ONCE int ruby_line(__u64 next)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 count, rank = 1;
	__s32 line;

	if (!w)
		return 0;
	count = FIELD(w->body, __u32, w->entry.layout.info + RUBY_INFO_COUNT);
	if (count > 1)
		rank = ruby_rank(w, FIELD(w->body, __u64, w->entry.layout.info + RUBY_INFO_RANKS),
				 next ? next - 1 : 0);
	if (rank - 1 >= count)
		return 0;
	read_memory(&line, sizeof(line),
		    FIELD(w->body, __u64, w->entry.layout.info) + (rank - 1) * RUBY_INFO_SIZE);
	return line;
}

/* Reads the method entry that an environment holds into ->object. */
static __always_inline bool read_ruby_method(struct ruby_walk *w, __u64 holder)
{
	if (!read_ruby_object(holder))
		return false;
	if ((w->object[0] & RUBY_KIND_MASK) == RUBY_SPECIAL_VARIABLES)
		return read_ruby_internal(w, FIELD(w->object, __u64, RUBY_VARIABLES_METHOD),
					  RUBY_METHOD_ENTRY);
	return (w->object[0] & RUBY_KIND_MASK) == RUBY_METHOD_ENTRY;
}

static __always_inline int add_ruby_c_method(__u64 holder)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 owner, id;

	if (!w || !read_ruby_method(w, holder))
		return WALK_BROKEN;
	owner = FIELD(w->object, __u64, RUBY_METHOD_OWNER);
	id = read_word(FIELD(w->object, __u64, RUBY_METHOD_DEFINITION) + RUBY_DEFINITION_ID);
	w->copy.function.flags = FUNCTION_NATIVE;
	add_ruby_string(PART_NAME, ruby_symbol_name(w, id));
	add_ruby_owner(owner);
	return copy__add_first_frame(&w->copy);
}

/* A path is a string, or an array of the one that was given and the real one, which may be nil. */
static __always_inline void add_ruby_path(struct ruby_walk *w, __u64 path)
{
	if (copy__repeat_part(&w->copy, PART_FILE, path))
		return;
	if (read_ruby_object(path) == RUBY_ARRAY) {
		path = ruby_element(w, 1);
		if (path < LOWEST_ADDRESS)
			path = ruby_element(w, 0);
	}
	add_ruby_string(PART_FILE, path);
}

static __always_inline int add_ruby_iseq(__u64 iseq, __u64 holder, __u64 pc)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 offset;

	if (!w || !read_ruby_internal(w, iseq, RUBY_ISEQ) ||
	    !read_struct(w->body, 152, FIELD(w->object, __u64, RUBY_ISEQ_BODY)))
		return WALK_BROKEN;
	offset = pc - FIELD(w->body, __u64, RUBY_BODY_CODE);
	/* Compiled code stores it only before a call. Until then it is an earlier frame's. */
	if (offset / 8 <= FIELD(w->body, __u32, RUBY_BODY_CODE_WORDS))
		w->copy.frame.place = ruby_line(offset / 8);
	else if (!w->is_innermost)
		return WALK_BROKEN;
	w->copy.function.first_line =
		FIELD(w->body, __s32, RUBY_BODY_FIRST_LINE) >> (w->entry.layout.version == 31);
	add_ruby_string(PART_NAME, FIELD(w->body, __u64, RUBY_BODY_LABEL));
	add_ruby_path(w, FIELD(w->body, __u64, RUBY_BODY_PATH));
	if (read_ruby_method(w, holder))
		add_ruby_owner(FIELD(w->object, __u64, RUBY_METHOD_OWNER));
	return copy__add_first_frame(&w->copy);
}

/* An environment ends with its method entry, a link to the one around it, and its flags. */
static __always_inline bool read_ruby_env(struct ruby_walk *w, __u64 address)
{
	return read_struct(w->env, 24, address - 16) && w->env[2] & 1;
}

/* Goes from a block's environment to that of the method that it was written in. */
VERIFIED_ONCE int find_ruby_method_env(void)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);

	NO_UNROLL for (int i = 0; w && i < RUBY_BLOCKS_NESTED; i++)
	{
		if (w->env[2] & RUBY_ENV_LOCAL)
			return true;
		if (!read_ruby_env(w, w->env[1] & ~3ULL))
			break;
	}
	return false;
}

static __always_inline int add_ruby_frame(struct ruby_walk *w)
{
	__u64 magic = w->env[2] & RUBY_MAGIC_MASK, pc = FIELD(w->data, __u64, RUBY_FRAME_PC);
	__u64 iseq = FIELD(w->data, __u64, RUBY_FRAME_ISEQ), holder;
	const struct known_function *known;

	/* Ruby's own backtraces leave these out too. The last is there while an extension loads. */
	if (magic == RUBY_MAGIC_IFUNC || magic == RUBY_MAGIC_DUMMY ||
	    (magic == RUBY_MAGIC_TOP && !pc))
		return WALK_MORE;
	w->copy.frame =
		(struct copied_frame){.flags = w->env[2] & RUBY_ENV_FINISH ? FRAME_ENTRY : 0};
	holder = find_ruby_method_env() ? w->env[0] : 0;
	if (magic == RUBY_MAGIC_CFUNC) {
		iseq = holder;
		pc = 0;
	}
	if (!iseq)
		return WALK_BROKEN;
	known = copy__recall(&w->copy, iseq, holder, pc);
	if (!known)
		return magic == RUBY_MAGIC_CFUNC ? add_ruby_c_method(holder)
						 : add_ruby_iseq(iseq, holder, pc);
	w->copy.frame.place = known->place;
	return copy__add_frame(&w->copy, known->number);
}

/* Takes the frame in hand, and moves on. Calls go eight deep through this, which is the limit. */
VERIFIED_ONCE int ruby_step(void)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	int result;

	if (!w)
		return WALK_BROKEN;
	if (w->frame >= w->stack_end)
		return WALK_END;
	if (copy__is_full(&w->copy))
		return WALK_FULL;
	if (!read_struct(w->data, RUBY_FRAME_ENV + 8, w->frame) ||
	    !read_ruby_env(w, FIELD(w->data, __u64, RUBY_FRAME_ENV)))
		return WALK_BROKEN;
	w->frame += w->entry.layout.frame_size;
	result = add_ruby_frame(w);
	w->is_innermost = false;
	return result;
}

DEFINE_WALK_STEPS(ruby)

/*
 * From 3.3 no symbol says which thread-local variable leads to the execution context. It is the one
 * whose target starts with a stack, that stack's size, and a frame of it.
 */
VERIFIED_ONCE int find_ruby_context(__u64 words)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);

	NO_UNROLL for (__u64 i = 0; w && i < RUBY_LOCALS_SEARCHED && i < words; i++)
	{
		__u64 size, used;

		w->context = w->body[i];
		if (!read_struct(w->data, RUBY_CONTEXT_FRAME + 8, w->context))
			continue;
		size = FIELD(w->data, __u64, RUBY_CONTEXT_STACK_WORDS);
		w->frame = FIELD(w->data, __u64, RUBY_CONTEXT_FRAME);
		w->stack_end = FIELD(w->data, __u64, RUBY_CONTEXT_STACK) + 8 * size;
		used = w->stack_end - w->frame;
		if (size < RUBY_STACK_WORDS_MAX && used && used <= 8 * size &&
		    !(used % w->entry.layout.frame_size))
			return true;
	}
	return false;
}

VERIFIED_ONCE int begin_ruby_walk(__u64 thread_pointer)
{
	struct ruby_walk *w = walk_state(LANGUAGE_RUBY);
	__u64 size;

	if (!w || !thread_pointer)
		return false;
	size = w->entry.locals.size < sizeof(w->body) ? w->entry.locals.size : sizeof(w->body);
	KEEP(size);
	if (size > sizeof(w->body) ||
	    !read_memory(w->body, size, find_thread_locals(&w->entry.locals, thread_pointer)) ||
	    !find_ruby_context(size / 8))
		return false;
	w->is_innermost = true;
	w->owner = 0;
	w->hidden_ids[HIDDEN_CLASSPATH] = w->hidden_ids[HIDDEN_ATTACHED] = w->shapes = 0;
	copy__begin(&w->copy);
	w->copy.head.gap_start = FIELD(w->data, __u64, RUBY_CONTEXT_STACK);
	w->copy.head.gap_end = w->stack_end;
	return true;
}

static __always_inline __u32 copy_ruby_stack(struct ruby_walk *w, __u64 thread_pointer,
					     const struct runtime_entry *entry)
{
	if (!entry)
		return 0;
	w->entry = *(const struct ruby_entry *)entry->data;
	return begin_ruby_walk(thread_pointer) ? copy__finish(&w->copy, ruby_steps()) : 0;
}

DEFINE_WALK_HOOK(RUBY, ruby)
