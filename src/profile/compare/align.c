#include "profile/compare/align.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/strings.h"
#include "symbols/symbolizer.h"

#define DIGITS "0123456789"
#define RUST_HASH_SIZE (sizeof("17h0123456789abcdefE") - 1)

/* The functions of one binary that have one name, once the compiler's suffixes are gone. */
struct aligned_name {
	const struct binary_pair *binary;
	bool on_side[SIDES];
	uint64_t qualified[SIDES]; /* the hash of one of their qualified names, or 0 */
	bool is_ambiguous;
	char name[];
};

struct name_key {
	const struct binary_pair *binary;
	const char *name;
};

struct aligner {
	struct profile *both;
	const struct binary_pairs *pairs;
	unsigned int keys;
	bool with_callers;
	struct table names;
	struct table by_start; /* a named frame for each function of a binary that is one build */
	struct buffer name, qualified;
	ARRAY(uint32_t) stack;
};

/* Whether all of @at is suffixes such as ".isra.0.cold", which differ from build to build. */
static bool is_compiler_suffix(const char *at)
{
	static const char *const numbered[] = {".isra.",	".constprop.", ".part.",
					       ".lto_priv.",	".llvm.",      ".__uniq.",
					       ".specialized.", ".cold."};

	while (*at) {
		size_t length = starts_with(at, ".cold")	 ? strlen(".cold")
				: starts_with(at, ".localalias") ? strlen(".localalias")
								 : 0;

		for (size_t i = 0; i < ARRAY_SIZE(numbered); i++)
			if (starts_with(at, numbered[i]) &&
			    strspn(at + strlen(numbered[i]), DIGITS))
				length = strlen(numbered[i]) +
					 strspn(at + strlen(numbered[i]), DIGITS);
		if (!length)
			return false;
		at += length;
	}
	return true;
}

/* In Go, main.cold is a function like any other. */
static size_t stem_length(const struct binary_pair *binary, const struct frame *frame,
			  const char *name)
{
	const char *dot = binary->is_go || frame->kind == FRAME_JIT || !frame->raw_name || !*name
				  ? NULL
				  : strchr(name + 1, '.');

	while (dot && !is_compiler_suffix(dot))
		dot = strchr(dot + 1, '.');
	return dot ? (size_t)(dot - name) : strlen(name);
}

static const char *set_text(struct buffer *buffer, const char *text, size_t length)
{
	buffer->size = 0;
	buffer__append(buffer, text, length);
	return buffer__string(buffer);
}

/* The hash that tells Rust's instances apart changes with every build. */
static bool is_cpp(const char *raw, size_t length)
{
	return starts_with(raw, "_Z") &&
	       !(length > RUST_HASH_SIZE && starts_with(raw + length - RUST_HASH_SIZE, "17h"));
}

/* What tells namesakes apart in any build: "work(int)", or "helper (parse.c)". */
static const char *qualify(struct aligner *aligner, const struct aligned_name *name,
			   const struct frame *frame)
{
	const size_t length = stem_length(name->binary, frame, frame->raw_name);
	struct buffer *text = &aligner->qualified;
	char *signature = NULL;

	if (is_cpp(frame->raw_name, length)) {
		signature = symbol__signature(set_text(text, frame->raw_name, length));
		text->failed |= !signature;
	}
	set_text(text, signature ?: name->name, strlen(signature ?: name->name));
	if (!signature && !frame->inlined && *frame->source)
		buffer__printf(text, " (%s)", basename(frame->source));
	free(signature);
	return buffer__string(text);
}

static bool is_name(const void *value, const void *wanted)
{
	const struct aligned_name *name = value;
	const struct name_key *key = wanted;

	return name->binary == key->binary && !strcmp(name->name, key->name);
}

/* NULL without memory. */
static struct aligned_name *name_of(struct aligner *aligner, const struct binary_pair *binary,
				    const struct frame *frame)
{
	const size_t length = stem_length(binary, frame, frame->name);
	const struct name_key key = {binary, set_text(&aligner->name, frame->name, length)};
	uint64_t hash = hash__string((uintptr_t)binary, key.name);
	struct aligned_name *name = table__match(&aligner->names, hash, is_name, &key);

	if (name || aligner->name.failed)
		return aligner->name.failed ? NULL : name;
	name = calloc(1, sizeof(*name) + length + 1);
	if (!name || table__add(&aligner->names, hash, name)) {
		free(name);
		return NULL;
	}
	name->binary = binary;
	memcpy(name->name, key.name, length);
	return name;
}

static bool is_at_start(const void *named, const void *wanted)
{
	const struct frame *a = named, *b = wanted;

	return a->start == b->start && build_id__equal(&a->build_id, &b->build_id);
}

/* In one build, a function is known by its address, also where one side has no name for it. */
static const struct frame *named_frame(const struct aligner *aligner, const struct frame *frame)
{
	const struct frame *named =
		frame->start && frame->build_id.size
			? table__match(&aligner->by_start, frame->start, is_at_start, frame)
			: NULL;

	return named ?: frame;
}

static int note_starts(struct aligner *aligner, const struct profile *profile)
{
	for (size_t i = 0; i < profile->frames.count; i++) {
		struct frame *frame = profile->frames.items[i];

		if (frame->raw_name && frame->start && frame->build_id.size &&
		    !table__match(&aligner->by_start, frame->start, is_at_start, frame) &&
		    table__add(&aligner->by_start, frame->start, frame))
			return -ENOMEM;
	}
	return 0;
}

/*
 * A name stands for one function, even if its file or its parameters change, unless a side shows
 * that there are several. A part such as work.cold is static even if its function is not.
 */
static int note_name(struct aligner *aligner, enum side side, const struct frame *frame)
{
	const struct binary_pair *binary = binary_pairs__find(aligner->pairs, frame->file);
	struct aligned_name *name;
	uint64_t qualified;

	if (!binary || frame->unknown)
		return 0;
	name = name_of(aligner, binary, frame);
	if (!name)
		return -ENOMEM;
	name->on_side[side] = true;
	if (!frame->raw_name || frame->inlined || strcmp(name->name, frame->name) != 0)
		return 0;
	qualified = hash__string(0, qualify(aligner, name, frame));
	side = binary_pair__is_one_build(binary) ? BEFORE : side;
	name->is_ambiguous |= name->qualified[side] && name->qualified[side] != qualified;
	name->qualified[side] = qualified;
	return buffer__status(&aligner->qualified);
}

/* A process or a thread is known by its name. */
static int number_root(struct aligner *aligner, const struct frame *frame)
{
	struct frame root = *frame;

	if (root.key != KEY_CPU)
		root.id = 0;
	if (root.key == KEY_THREAD && !(aligner->keys & 1U << KEY_THREAD))
		root.name = "all";
	return profile__frame(aligner->both, &root);
}

static void set_place(const struct aligner *aligner, const struct binary_pair *binary,
		      const struct frame *frame, struct frame *aligned)
{
	const struct binary_side *side = &binary->sides[binary->sides[AFTER].path ? AFTER : BEFORE];

	aligned->file = binary->name.data;
	if (binary_pair__is_one_build(binary))
		aligned->build_id = side->build_id;
	aligned->inlined = frame->inlined && (aligner->keys & 1U << KEY_SYMBOL);
	aligned->line = frame->line;
	/* Two builds are often made in two folders. */
	aligned->line_file = frame->line_file && binary_pair__differs(binary)
				     ? basename(frame->line_file)
				     : frame->line_file;
}

/* The number in ->both, or -ENOMEM. */
static int number_frame(struct aligner *aligner, const struct frame *frame)
{
	const struct binary_pair *binary = binary_pairs__find(aligner->pairs, frame->file);
	const struct frame *named = named_frame(aligner, frame);
	struct frame aligned = {.name = FRAME_NAME_UNKNOWN,
				.kind = frame->kind,
				.language = frame->language,
				.signature = frame->signature,
				.first_line = frame->kind == FRAME_SCRIPT ? frame->first_line : 0};
	const struct aligned_name *name;
	enum side without_symbols;

	if (!binary)
		return frame->kind == FRAME_ROOT ? number_root(aligner, frame)
						 : profile__frame(aligner->both, frame);
	set_place(aligner, binary, frame, &aligned);
	without_symbols = binary_pair__side_without_symbols(binary);
	if (named->unknown) {
		aligned.unknown = frame->unknown;
		if (binary_pair__is_one_build(binary) && without_symbols == SIDES)
			aligned.start = frame->start;
		return profile__frame(aligner->both, &aligned);
	}
	name = name_of(aligner, binary, named);
	if (!name)
		return -ENOMEM;
	if (without_symbols != SIDES && !(name->on_side[BEFORE] && name->on_side[AFTER])) {
		aligned.unknown = binary->sides[without_symbols].reason;
		aligned.inlined = false;
		aligned.line = 0;
		aligned.line_file = NULL;
	} else if (named->raw_name) {
		aligned.name = name->name;
		aligned.raw_name = name->is_ambiguous ? qualify(aligner, name, named) : name->name;
		aligned.source = "";
	} else {
		aligned.name = name->name;
	}
	return buffer__status(&aligner->qualified) ?: profile__frame(aligner->both, &aligned);
}

/* A jump to work.cold is no call, and two builds need not have as many unnamed functions. */
static bool continues_caller(const struct frame *caller, const struct frame *frame,
			     const struct frame *aligned)
{
	return aligned->unknown ? !aligned->start : strcmp(caller->name, frame->name) != 0;
}

/* @numbers has, by frame of @profile, its number in ->both plus 1, or 0. Returns the index of the
 * stack there, or -ENOMEM. */
static int add_stack(struct aligner *aligner, const struct profile *profile, enum side side,
		     const struct stack *stack, uint32_t *numbers)
{
	const size_t first = aligner->with_callers ? 0 : profile__sampled_level(profile, stack);
	uint32_t depth = 0;

	if (array__reserve(&aligner->stack, stack->depth))
		return -ENOMEM;
	for (size_t level = 0; level < stack->depth; level++) {
		const struct frame *frame = profile__frame_at(profile, stack, level);
		int number;

		if (level < first && frame->kind != FRAME_ROOT)
			continue;
		number = numbers[frame->index] ? (int)numbers[frame->index] - 1
					       : number_frame(aligner, frame);
		if (number < 0)
			return number;
		numbers[frame->index] = (uint32_t)number + 1;
		if (!depth || aligner->stack.items[depth - 1] != (uint32_t)number ||
		    !continues_caller(profile__frame_at(profile, stack, level - 1), frame,
				      aligner->both->frames.items[number]))
			aligner->stack.items[depth++] = (uint32_t)number;
	}
	return profile__count(aligner->both, side, aligner->stack.items, depth, stack->counts);
}

static int add_side(struct aligner *aligner, const struct profile *profile, enum side side)
{
	uint32_t *numbers = calloc(profile->frames.count + 1, sizeof(*numbers));
	int *stacks = calloc(profile->stacks.count + 1, sizeof(*stacks));
	int ret = numbers && stacks &&
				  profile__event(aligner->both, side ? "after" : "before",
						 KIND_COUNTER) >= 0
			  ? 0
			  : -ENOMEM;

	for (size_t i = 0; !ret && i < profile->stacks.count; i++) {
		stacks[i] = SAMPLE_LOG_DROPPED;
		if (!profile__selects(profile, SHOWN_EVENTS, profile->stacks.items[i]->event))
			continue;
		stacks[i] = add_stack(aligner, profile, side, profile->stacks.items[i], numbers);
		ret = MIN(stacks[i], 0);
	}
	ret = ret ?: sample_log__merge(&aligner->both->log, &profile->log, stacks);
	free(stacks);
	free(numbers);
	return ret;
}

int profile__align(struct profile *both, const struct profile *const profiles[SIDES],
		   const struct binary_pairs *pairs, unsigned int keys, bool with_callers)
{
	struct aligner aligner = {both, pairs, keys, .with_callers = with_callers};
	int ret = note_starts(&aligner, profiles[AFTER]) ?: note_starts(&aligner, profiles[BEFORE]);

	for (enum side side = BEFORE; side < SIDES; side++)
		for (size_t i = 0; !ret && i < profiles[side]->frames.count; i++)
			ret = note_name(&aligner, side,
					named_frame(&aligner, profiles[side]->frames.items[i]));
	for (enum side side = BEFORE; !ret && side < SIDES; side++)
		ret = add_side(&aligner, profiles[side], side);
	table__free_all(&aligner.names);
	table__release(&aligner.by_start);
	buffer__release(&aligner.name);
	buffer__release(&aligner.qualified);
	free(aligner.stack.items);
	return ret;
}
