/*
 * Copies a thread's PHP stack, with names and lines. A request's functions are freed when it ends,
 * and the next one reuses their memory, so nothing can be left for later.
 */
#pragma once

#include "bpf/runtime/frame_copy.h"
#include "bpf/runtime/php/php_layouts.h"

struct php_walk {
	struct frame_copy copy;
	struct php_entry entry;
	__u64 frame;
	__u64 generator; /* the next of those that wait in a `yield from`, before ->frame */
	__u64 live_opline; /* the innermost frame's, if the register that holds it is known */
	__u64 past_fiber; /* the frames from here on have their loops on another native stack */
	__u64 data[8], function[32], string[4];
};

#ifdef __bpf__
/* The loop stores it in the frame only before it calls something. */
static __always_inline __u64 php_opline_register(void)
{
	struct saved_regs *regs = user_regs(CURRENT_TASK);
	__u64 value = 0;

#ifdef __TARGET_ARCH_x86
	bpf_probe_read_kernel(&value, sizeof(value), &regs->r15);
#else
	bpf_probe_read_kernel(&value, sizeof(value), &regs->x[28]);
#endif
	return value;
}
#else
#define php_opline_register() 0
#endif

VERIFIED_ONCE int add_php_string(__u64 part, __u64 address)
{
	struct php_walk *w = walk_state(LANGUAGE_PHP);

	if (!w)
		return 0;
	if (!read_struct(w->string, PHP_STRING_DATA, address))
		copy__add_absent_part(&w->copy, part, address, 0);
	else if ((FIELD(w->string, __u8, PHP_STRING_TYPE) & 0xf) == PHP_TYPE_STRING)
		copy__add_part(&w->copy, part, address + PHP_STRING_DATA,
			       FIELD(w->string, __u64, PHP_STRING_LENGTH), 1);
	else
		copy__end_part(&w->copy, part, 0, 1);
	return 0;
}

/* 0 unless @opline is one of ->function's. A frame's is left over from another until it is set. */
static __always_inline __u32 php_line(struct php_walk *w, __u64 opline)
{
	__u64 offset = opline - FIELD(w->function, __u64, w->entry.layout.ops);

	if (offset % PHP_OP_SIZE ||
	    offset / PHP_OP_SIZE >= FIELD(w->function, __u32, w->entry.layout.op_count))
		return 0;
	return (__u32)read_word(opline + PHP_OP_LINE);
}

/* Appends the frame in ->data. */
VERIFIED_ONCE int add_php_frame(void)
{
	struct php_walk *w = walk_state(LANGUAGE_PHP);
	__u64 function, opline, name, scope, file, type;
	const struct known_function *known;
	struct frame_copy *copy;

	if (!w)
		return WALK_BROKEN;
	copy = &w->copy;
	function = FIELD(w->data, __u64, PHP_FRAME_FUNCTION);
	opline = FIELD(w->data, __u64, PHP_FRAME_OPLINE);
	known = copy__recall(copy, function, opline, w->live_opline);
	if (known) {
		copy->frame.place = known->place;
		return copy__add_frame(copy, known->number);
	}
	/* An internal function is smaller, and may end a mapping. */
	if (!read_struct(w->function, 184, function) &&
	    !(read_struct(w->function, 24, function) &&
	      FIELD(w->function, __u8, PHP_FUNCTION_TYPE) == PHP_INTERNAL_FUNCTION))
		return WALK_BROKEN;
	type = FIELD(w->function, __u8, PHP_FUNCTION_TYPE);
	name = FIELD(w->function, __u64, PHP_FUNCTION_NAME);
	scope = FIELD(w->function, __u64, PHP_FUNCTION_SCOPE);
	file = FIELD(w->function, __u64, w->entry.layout.file);
	if (type == PHP_INTERNAL_FUNCTION) {
		/* A fiber starts with one that has no name, and so does `new` without a
		 * constructor. */
		if (!name) {
			w->past_fiber = copy->functions;
			return WALK_MORE;
		}
		copy->function.flags = FUNCTION_NATIVE;
	} else if (type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE) {
		return WALK_BROKEN;
	} else if (FIELD(w->function, __u32, PHP_FUNCTION_FLAGS) & PHP_TRAMPOLINE) {
		/* It is about to become __call(), and its name is that call's argument. */
		return copy__add_frame(copy, NO_FUNCTION);
	} else {
		copy->frame.place = php_line(w, w->live_opline) ?: php_line(w, opline);
		copy->function.first_line = FIELD(w->function, __s32, w->entry.layout.first_line);
	}
	if (name)
		add_php_string(PART_NAME, name);
	if (type != PHP_INTERNAL_FUNCTION && !copy__repeat_part(copy, PART_FILE, file))
		add_php_string(PART_FILE, file);
	if (name && scope && !copy__repeat_part(copy, PART_OWNER, scope))
		add_php_string(PART_OWNER, read_word(scope + PHP_CLASS_NAME));
	return copy__add_first_frame(copy);
}

/* Takes the frame in hand, and moves on to its caller. */
VERIFIED_ONCE int php_step(void)
{
	struct php_walk *w = walk_state(LANGUAGE_PHP);
	__u64 frame, info;
	int result;

	if (!w)
		return WALK_BROKEN;
	frame = w->frame;
	if (w->generator) {
		__u64 delegate = read_word(w->generator + PHP_GENERATOR_DELEGATE);

		/* The last one is running, and has been copied. */
		frame = delegate ? read_word(w->generator + PHP_GENERATOR_FRAME) : 0;
		w->generator = frame ? delegate : 0;
		frame = frame ?: w->frame;
	}
	if (!frame)
		return WALK_END;
	if (copy__is_full(&w->copy))
		return WALK_FULL;
	if (!read_struct(w->data, PHP_FRAME_PREVIOUS + 8, frame))
		return WALK_BROKEN;
	info = FIELD(w->data, __u32, PHP_FRAME_INFO);
	w->copy.frame = (struct copied_frame){.flags = FRAME_REVERSED};
	if (!w->generator) {
		w->frame = FIELD(w->data, __u64, PHP_FRAME_PREVIOUS);
		w->copy.frame.flags = info & PHP_CALL_TOP && !w->past_fiber ? FRAME_ENTRY : 0;
	}
	if (!FIELD(w->data, __u64, PHP_FRAME_FUNCTION)) {
		if ((__u8)info == PHP_TYPE_OBJECT)
			w->generator = FIELD(w->data, __u64, PHP_FRAME_THIS);
		return WALK_MORE;
	}
	result = !w->frame && !w->generator && !(info & PHP_CALL_TOP) ? WALK_BROKEN
								      : add_php_frame();
	w->live_opline = 0;
	return result;
}

DEFINE_WALK_STEPS(php)

VERIFIED_ONCE int walk_php_stack(void)
{
	struct php_walk *w = walk_state(LANGUAGE_PHP);

	if (!w)
		return 0;
	w->frame = read_word(w->entry.globals + w->entry.layout.current);
	w->generator = w->past_fiber = 0;
	w->live_opline = php_opline_register();
	copy__begin(&w->copy);
	return copy__finish(&w->copy, php_steps());
}

static __always_inline __u32 copy_php_stack(struct php_walk *w, __u64 thread_pointer,
					    const struct runtime_entry *entry)
{
	if (!entry)
		return 0;
	w->entry = *(const struct php_entry *)entry->data;
	return walk_php_stack();
}

DEFINE_WALK_HOOK(PHP, php)
