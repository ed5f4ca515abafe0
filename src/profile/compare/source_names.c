#include "profile/compare/source_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"

/* With more pairs of namesakes in one file, only those at the same position match. */
#define PAIRS_MAX (512 * 512)
/* What an order-preserving match gains by a pair, and loses by each edit that it supposes. */
#define PAIR_GAIN 2
#define EDIT_COST 1

/* The best match that ends with one pair of positions. */
struct position_pair {
	const struct position_pair *previous;
	int score;
};

/* Those of one name in one script. */
struct namesake_positions {
	ARRAY(uint64_t) of[SIDES]; /* in order, each once */
	uint64_t *moved_to; /* by position before: the one after, or NO_POSITION */
};

#define NO_POSITION UINT64_MAX

static bool is_named_jit_code(const struct frame *frame)
{
	return frame->kind == FRAME_JIT && !frame->unknown;
}

static bool has_jit_names(const struct profile *profile)
{
	for (size_t i = 0; i < profile->frames.count; i++)
		if (is_named_jit_code(profile->frames.items[i]))
			return true;
	return false;
}

/* Cuts ":LINE" or ":LINE:COLUMN" off. */
static uint64_t cut_position(char *text)
{
	uint64_t position = 0;
	char *colon;

	for (int i = 0; i < 2 && (colon = strrchr(text, ':')) && isdigit((unsigned char)colon[1]) &&
			!colon[1 + strspn(colon + 1, "0123456789")];
	     i++) {
		position = position >> 32 | (uint64_t)strtoull(colon + 1, NULL, 10) << 32;
		*colon = '\0';
	}
	return position;
}

/* Cuts the source's path off, as V8, CPython and YJIT put it. NULL if there is none. */
static const char *cut_path(char *text, bool has_position)
{
	char *at = text;

	while ((at = strpbrk(at, " :@")) && at[1] != '/' && !starts_with(at + 1, "file://"))
		at++;
	if (!at && has_position)
		at = strrchr(text, ' ');
	if (!at || !at[1])
		return NULL;
	*at++ = '\0';
	return starts_with(at, "file://") ? at + strlen("file://") : at;
}

/* V8's mark follows the kind of code, as in "JS:*fib" and "JS:~fib". */
static void drop_tier(char *name)
{
	char *colon = strchr(name, ':'),
	     *rest = colon ? colon + 1 + strspn(colon + 1, "*~^+'") : NULL;

	if (rest)
		memmove(colon + 1, rest, strlen(rest) + 1);
}

static int add_name(struct source_names *names, struct source_name name, const struct frame *frame)
{
	struct frame *copy = array__reserve(&names->names, 1) ? NULL : frame__copy(frame);

	if (!copy)
		return -ENOMEM;
	*name.frame = copy;
	return array__push(&names->names, name);
}

/* A signature tells namesakes apart wherever they are. */
static int add_script_frame(struct source_names *names, enum side side, struct frame **slot)
{
	struct frame frame = **slot;
	const uint64_t position = *frame.signature ? 0 : (uint64_t)frame.first_line << 32;

	frame.first_line = 0;
	return add_name(names, (struct source_name){slot, .side = side, .position = position},
			&frame);
}

static int split_frame(struct source_names *names, enum side side, struct frame **slot,
		       struct buffer *text)
{
	struct source_name name = {slot, .side = side};
	struct frame frame = {.kind = FRAME_JIT, .index = (*slot)->index};

	text->size = 0;
	buffer__puts(text, (*slot)->name);
	frame.name = buffer__string(text);
	if (text->failed)
		return -ENOMEM;
	name.position = cut_position(text->data);
	frame.file = cut_path(text->data, name.position);
	if (!frame.file)
		return 0;
	drop_tier(text->data);
	return add_name(names, name, &frame);
}

int source_names__split(struct source_names *names, const struct profile *const profiles[SIDES])
{
	/* Code that only one side can name must stay in the binary that it is on the other. */
	const bool splits = has_jit_names(profiles[BEFORE]) && has_jit_names(profiles[AFTER]);
	struct buffer text = {0};
	int ret = 0;

	for (enum side side = BEFORE; !ret && side < SIDES; side++) {
		const size_t count = profiles[side]->frames.count;
		struct frame **frames = calloc(count + 1, sizeof(struct frame *));

		names->profiles[side] = *profiles[side];
		names->profiles[side].frames.items = frames;
		ret = frames ? 0 : -ENOMEM;
		for (size_t i = 0; !ret && i < count; i++) {
			frames[i] = profiles[side]->frames.items[i];
			if (frames[i]->kind == FRAME_SCRIPT)
				ret = add_script_frame(names, side, &frames[i]);
			else if (splits && is_named_jit_code(frames[i]))
				ret = split_frame(names, side, &frames[i], &text);
		}
	}
	buffer__release(&text);
	return ret;
}

static int compare_functions(const struct source_name *a, const struct source_name *b)
{
	return COMPARE((uintptr_t)a->script, (uintptr_t)b->script)
		       ?: strcmp((*a->frame)->name, (*b->frame)->name);
}

static int compare_names(const void *left, const void *right)
{
	const struct source_name *a = left, *b = right;

	return compare_functions(a, b) ?: COMPARE(a->position, b->position);
}

/* @pair follows @same_shift, which moved as far as it did, or else @any after another edit. */
static void extend(struct position_pair *pair, const struct position_pair *same_shift,
		   const struct position_pair *any)
{
	pair->previous =
		same_shift && same_shift->score >= any->score - EDIT_COST ? same_shift : any;
	pair->score =
		pair->previous->score + PAIR_GAIN - (pair->previous == same_shift ? 0 : EDIT_COST);
}

static const struct position_pair *better(const struct position_pair *a,
					  const struct position_pair *b)
{
	return b->score > a->score ? b : a;
}

/*
 * Each side knows only the functions that it sampled, so the nth of one need not be the nth of the
 * other. This finds the match that keeps the order, and pairs the most with the fewest edits.
 */
static int match_in_order(struct namesake_positions *all)
{
	const size_t rows = all->of[BEFORE].count, columns = all->of[AFTER].count;
	struct position_pair *pairs = calloc(rows * columns, sizeof(*pairs)), none = {0};
	/* By column: the best pair before it, in the rows so far. */
	const struct position_pair **best = calloc(columns + 1, sizeof(struct position_pair *));
	struct table by_shift = {0};
	int ret = pairs && best ? table__put(&by_shift, 0, &none) : -ENOMEM;

	for (size_t j = 0; !ret && j <= columns; j++)
		best[j] = &none;
	for (size_t i = 0; !ret && i < rows; i++) {
		struct position_pair *row = &pairs[i * columns];

		for (size_t j = 0; !ret && j < columns; j++) {
			uint64_t shift = all->of[AFTER].items[j] - all->of[BEFORE].items[i];

			extend(&row[j], table__get(&by_shift, shift), best[j]);
			ret = table__put(&by_shift, shift, &row[j]);
		}
		for (size_t j = 0; j < columns; j++)
			best[j + 1] = better(better(best[j + 1], best[j]), &row[j]);
	}
	for (const struct position_pair *pair = ret ? &none : best[columns]; pair != &none;
	     pair = pair->previous)
		all->moved_to[(size_t)(pair - pairs) / columns] =
			all->of[AFTER].items[(size_t)(pair - pairs) % columns];
	table__release(&by_shift);
	free(pairs);
	free(best);
	return ret;
}

static int match_positions(struct namesake_positions *all)
{
	const size_t pairs = all->of[BEFORE].count * all->of[AFTER].count;

	all->moved_to = calloc(all->of[BEFORE].count + 1, sizeof(*all->moved_to));
	if (!all->moved_to)
		return -ENOMEM;
	for (size_t i = 0; i < all->of[BEFORE].count; i++)
		all->moved_to[i] = pairs > PAIRS_MAX ? all->of[BEFORE].items[i] : NO_POSITION;
	return pairs && pairs <= PAIRS_MAX ? match_in_order(all) : 0;
}

/* The frame gets the position that the function has after, unless that is NO_POSITION. */
static int add_position(struct source_name *name, uint64_t after)
{
	const uint64_t position = after == NO_POSITION ? name->position : after;
	struct frame frame = **name->frame, *copy;
	struct buffer text = {0};

	buffer__puts(&text, frame.name);
	if (frame.kind == FRAME_SCRIPT)
		frame.first_line = (uint32_t)(position >> 32);
	else
		buffer__printf(&text, ":%u", (uint32_t)(position >> 32));
	if ((uint32_t)position)
		buffer__printf(&text, ":%u", (uint32_t)position);
	buffer__puts(&text, after == NO_POSITION ? " (before)" : "");
	frame.name = buffer__string(&text);
	copy = text.failed ? NULL : frame__copy(&frame);
	buffer__release(&text);
	if (!copy)
		return -ENOMEM;
	name->unmatched = *name->frame;
	*name->frame = copy;
	return 0;
}

static int match_namesakes(struct source_name *names, size_t count)
{
	struct namesake_positions all = {0};
	size_t before = 0;
	bool ambiguous;
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		__typeof__(*all.of) *positions = &all.of[names[i].side];

		if (!positions->count ||
		    positions->items[positions->count - 1] != names[i].position)
			ret = array__push(positions, names[i].position);
	}
	ambiguous = all.of[BEFORE].count > 1 || all.of[AFTER].count > 1;
	if (!ret && ambiguous)
		ret = match_positions(&all);
	for (size_t i = 0; !ret && ambiguous && i < count; i++) {
		while (names[i].side == BEFORE && all.of[BEFORE].items[before] != names[i].position)
			before++;
		ret = add_position(&names[i], names[i].side == BEFORE ? all.moved_to[before]
								      : names[i].position);
	}
	free(all.of[BEFORE].items);
	free(all.of[AFTER].items);
	free(all.moved_to);
	return ret;
}

int source_names__match(struct source_names *names, const struct binary_pairs *scripts)
{
	struct source_name *all = names->names.items;
	const size_t count = names->names.count;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		all[i].script = binary_pairs__find(scripts, (*all[i].frame)->file);
	if (count)
		qsort(all, count, sizeof(*all), compare_names);
	for (size_t first = 0, end; !ret && first < count; first = end) {
		for (end = first + 1; end < count && !compare_functions(&all[first], &all[end]);)
			end++;
		ret = match_namesakes(all + first, end - first);
	}
	return ret;
}

void source_names__release(struct source_names *names)
{
	for (size_t i = 0; i < names->names.count; i++) {
		free(*names->names.items[i].frame);
		free(names->names.items[i].unmatched);
	}
	free(names->names.items);
	free(names->profiles[BEFORE].frames.items);
	free(names->profiles[AFTER].frames.items);
}
