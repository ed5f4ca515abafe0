#include "runtime/javascript/v8_frames.h"

#include <stdlib.h>

#include "unwind/frame_pointer.h"
#include "unwind/step.h"

#define KEPT_BYTES_MAX (64 << 20) /* then all is forgotten, and read again as it is needed */
#define MARKER_MAX 128 /* twice the number of a type of frame */
#define INLINING_DEPTH_MAX 256

struct frame_walk {
	struct v8_frames *frames;
	struct runtime_sample *sample;
	struct unwind_cursor *cursor;
};

static void read_blob(struct v8_frames *frames, struct runtime_sample *sample)
{
	struct byte_reader in = sample->blob;
	struct v8_copied_frame copied;

	if (frames->functions.bytes > KEPT_BYTES_MAX)
		v8_frames__release(frames);
	frames->copied.count = frames->next = 0;
	v8_heap__refresh(&frames->functions.heap);
	while (!sample->error && byte_reader__copy(&in, &copied.frame, sizeof(copied.frame))) {
		copied.description = byte_reader__take(&in, copied.frame.description_size);
		sample->error = array__push(&frames->copied, copied);
	}
}

/* 0 if it is not known. */
static uint64_t frame_pointer(const struct unwind_cursor *cursor)
{
	uint64_t value = 0;

	thread_state__get(cursor->state, cursor->machine->frame_pointer, &value);
	return value;
}

static uint64_t frame_word(const struct unwind_cursor *cursor, uint64_t index)
{
	uint64_t word = 0;

	thread_state__load(cursor->state, frame_pointer(cursor) - 8 * index, &word);
	return word;
}

static const struct v8_copied_frame *find_copied(struct v8_frames *frames, uint64_t address)
{
	const struct v8_copied_frame *items = frames->copied.items;

	while (frames->next < frames->copied.count &&
	       items[frames->next].frame.frame_pointer < address)
		frames->next++;
	if (frames->next == frames->copied.count ||
	    items[frames->next].frame.frame_pointer != address)
		return NULL;
	return &items[frames->next];
}

static struct v8_function *function_of(struct frame_walk *walk,
				       const struct v8_copied_frame *copied)
{
	struct v8_functions *functions = &walk->frames->functions;
	const struct v8_identity *identity = &copied->frame.identity;
	struct v8_function *function =
		v8_functions__find(functions, walk->sample, identity, copied->description);

	/* It may have been described with the remains of an earlier call. */
	for (const struct v8_copied_frame *other = walk->frames->copied.items;
	     !function && other < copied; other++)
		if (other->frame.description_size &&
		    !memcmp(&other->frame.identity, identity, sizeof(*identity)))
			return v8_functions__find(functions, walk->sample, identity,
						  other->description);
	return function;
}

/* Where the @line is 0, the function's first stands for it. */
static void add(struct frame_walk *walk, const struct v8_function *function, uint32_t line)
{
	static const struct script_function_info unknown = {LANGUAGE_JAVASCRIPT,
							    .name = SCRIPT_NAME_UNKNOWN};
	struct placed_frame frame = {.position = walk->cursor->index, .replaces = true};

	frame.function =
		function ? function->named : runtime_sample__function(walk->sample, &unknown);
	frame.line = line || !function ? line : function->named->info.first_line;
	runtime_sample__add(walk->sample, frame);
}

static void add_at(struct frame_walk *walk, const struct v8_function *function, int32_t source)
{
	add(walk, function, function ? v8_lines__find(function->lines, source) : 0);
}

static bool is_generated(const struct mapping *mapping)
{
	return mapping && mapping->image->info.kind != IMAGE_FILE;
}

/* The compiled code that runs, and where in it; or NULL. @frame is NULL outside its frame. */
static const struct v8_code *find_code(struct frame_walk *walk, const struct v8_frame *frame,
				       struct v8_position *position)
{
	const struct unwind_cursor *cursor = walk->cursor;
	const struct stack_region *sampled = &cursor->state->stack->code;
	struct v8_sighting seen = {.address = cursor->ip - !cursor->interrupted};
	const struct v8_code *code;
	__u64 words[V8_PRINT_WORDS];

	if (!is_generated(cursor->mapping))
		return NULL;
	seen.identity = frame ? &frame->identity : NULL;
	if (sampled->address == cursor->ip && sampled->size >= sizeof(words)) {
		seen.print = v8_code_print(memcpy(words, sampled->bytes, sizeof(words)));
		seen.print_end = cursor->ip + sizeof(words);
	} else if (frame && frame->pc == cursor->ip) {
		seen.print = frame->print;
		seen.print_end = cursor->ip;
	}
	code = v8_codes__find(&walk->frames->codes, &walk->frames->functions, walk->sample, &seen);
	if (code)
		*position = v8_positions__find(&code->positions,
					       (uint32_t)(seen.address - code->header.start));
	return code;
}

static void add_optimized(struct frame_walk *walk, const struct v8_code *code,
			  struct v8_position position)
{
	for (int depth = 0;
	     (size_t)position.inlining < code->inlinings.count && depth < INLINING_DEPTH_MAX;
	     depth++) {
		const struct v8_inlining *inlining = &code->inlinings.items[position.inlining];

		add_at(walk, inlining->function, position.source);
		position = inlining->call;
	}
	add_at(walk, code->function, position.inlining < 0 ? position.source : -1);
}

/* In a prologue or an epilogue, only the code itself says which function runs. */
static void add_frameless(struct frame_walk *walk)
{
	struct v8_position position;
	const struct v8_code *code = find_code(walk, NULL, &position);

	if (code)
		add_optimized(walk, code, position);
}

static void add_frame(struct frame_walk *walk, const struct v8_copied_frame *copied)
{
	struct v8_functions *functions = &walk->frames->functions;
	struct v8_function *function = function_of(walk, copied);
	struct v8_position position;
	const struct v8_code *code = find_code(walk, &copied->frame, &position);
	uint64_t bytecode, word;
	int64_t offset = -1;

	if (code && code->header.optimization) {
		add_optimized(walk, code, position);
		return;
	}
	bytecode = frame_word(walk->cursor, V8_FRAME_BYTECODE);
	word = frame_word(walk->cursor, V8_FRAME_BYTECODE_OFFSET);
	if (code && code->header.bytecode == bytecode)
		offset = position.source;
	else if (V8_IS_SMALL(word)) /* the interpreter counts from the tagged pointer */
		offset = (int64_t)V8_SMALL(word) + 1 - functions->heap.build->bytecode_start;
	add(walk, function,
	    v8_functions__bytecode_line(functions, walk->sample, function, bytecode, offset));
}

static bool leave_frame(struct unwind_cursor *cursor)
{
	uint64_t frame = frame_pointer(cursor);

	cursor->interrupted = false;
	return frame >= cursor->state->registers[cursor->machine->stack_pointer] &&
	       step__by_frame_pointer(cursor->machine, cursor->state, &cursor->ip);
}

/* A row of JavaScript frames takes the place of one native frame. */
static enum unwind_step add_frames(struct frame_walk *walk, const struct v8_copied_frame *copied)
{
	struct unwind_cursor *cursor = walk->cursor;

	for (; copied; copied = find_copied(walk->frames, frame_pointer(cursor))) {
		if (cursor->index + walk->sample->frames.count >= cursor->depth_limit) {
			cursor->state->missed = CHAIN_DEPTH_LIMIT;
			return STEP_FAILED;
		}
		if (!mapping__holds(cursor->mapping, cursor->ip))
			cursor->mapping = maps__find(walk->sample->event->sample.maps, cursor->ip);
		add_frame(walk, copied);
		if (!leave_frame(cursor))
			return STEP_FAILED;
	}
	return STEP_TAKEN;
}

/* V8's built-in functions lie in its file, and no table describes them. */
static bool may_be_v8(const struct mapping *mapping, const struct image *v8, bool described)
{
	return mapping && (mapping->prot & PROT_EXEC) &&
	       (is_generated(mapping) || (mapping->image == v8 && !described));
}

/*
 * Interrupted code may have no frame: not yet, no longer, or never, as many built-in functions.
 * Steps out of it if its instructions show that.
 */
static bool leave_frameless(struct frame_walk *walk, const struct image *v8)
{
	const struct maps *maps = walk->sample->event->sample.maps;
	struct unwind_cursor *cursor = walk->cursor;
	const struct unwind_rules *rules = cursor->rules;
	const struct machine *machine = cursor->machine;
	struct thread_state state = *cursor->state;
	uint64_t ip = cursor->ip, frame;

	if (!rules->layout ||
	    !(rules->layout == LAYOUT_FRAME_POINTER
		      ? frame_pointer__step(machine, maps, rules, true, &state, &ip)
		      : step__by_rules(machine, NULL, rules, true, &state, &ip)) ||
	    !thread_state__get(&state, machine->frame_pointer, &frame) ||
	    frame != frame_pointer(cursor) || !may_be_v8(maps__find(maps, ip), v8, false))
		return false;
	add_frameless(walk);
	*cursor->state = state;
	cursor->ip = ip;
	cursor->interrupted = false;
	return true;
}

enum unwind_step v8_frames__step(struct v8_frames *frames, const struct image *v8,
				 struct runtime_sample *sample, struct unwind_cursor *cursor)
{
	struct frame_walk walk = {frames, sample, cursor};
	const struct v8_copied_frame *copied;
	uint64_t marker;

	if (!cursor->index)
		read_blob(frames, sample);
	if (!frames->copied.count || !may_be_v8(cursor->mapping, v8, !cursor->rules->inferred))
		return STEP_DECLINED;
	if (cursor->interrupted && leave_frameless(&walk, v8))
		return STEP_TAKEN;
	copied = find_copied(frames, frame_pointer(cursor));
	if (copied)
		return add_frames(&walk, copied);
	marker = frame_word(cursor, V8_FRAME_CONTEXT);
	if (marker && marker < MARKER_MAX && marker % 2 == 0)
		return leave_frame(cursor) ? STEP_TAKEN : STEP_FAILED;
	if (cursor->interrupted)
		add_frameless(&walk);
	return STEP_DECLINED;
}

void v8_frames__release(struct v8_frames *frames)
{
	v8_codes__release(&frames->codes);
	v8_functions__release(&frames->functions);
	free(frames->copied.items);
	*frames = (struct v8_frames){.functions = frames->functions};
}
