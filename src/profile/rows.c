#include "profile/rows.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/strings.h"
#include "profile/heap_frames.h"

static const struct frame no_caller = {
	.name = FRAME_NAME_NO_CALLER, .file = "", .index = FRAMES_MAX};
static const struct frame no_root = {.name = FRAME_NAME_UNKNOWN, .file = ""};

struct shown_frame {
	const struct frame *frame, *symbol;
};

/* Stacks are added in groups that have the same roots, and each group gets rows of its own. */
struct row_builder {
	const struct profile *profile;
	const struct profile_view *view;
	unsigned int keys;
	bool sees_inlined; /* for its keys, or because the view's function was inlined */
	struct ranking ranking;
	bool *is_function; /* by frame; NULL unless the view has a function */
	ARRAY(struct row) rows;
	size_t group; /* the first row of the present group */
	size_t *row_of_rank; /* plus 1; one more for rows that have no code */
	/* Only where a row is a symbol together with a function or a line within it: */
	struct ranking symbols;
	struct table row_of_pair; /* by both ranks */
	ARRAY(struct shown_frame) shown; /* of the present stack */
};

unsigned int profile_view__keys(const struct profile_view *view)
{
	unsigned int keys = 0;

	for (const enum profile_key *key = view->keys; *key; key++)
		keys |= 1U << *key;
	return keys;
}

unsigned int profile_view__detail(const struct profile_view *view)
{
	unsigned int keys = profile_view__keys(view);

	return ((keys & SOURCE_KEYS) || view->side ? DETAIL_INLINED : 0) |
	       (keys & 1U << KEY_LINE ? DETAIL_LINES : 0);
}

bool profile_view__is_function(const struct profile_view *view, const struct frame *frame)
{
	static const char *const parts[] = {".cold",  ".part.",	    ".constprop.",
					    ".isra.", ".lto_priv.", ".llvm."};
	bool is_part = false;

	if (view->side == CALLS_WITHIN && frame->raw_name &&
	    starts_with(frame->name, view->function))
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			is_part |= starts_with(frame->name + strlen(view->function), parts[i]);
	return (is_part || frame__is_called(frame, view->function)) &&
	       (!view->file || !strcmp(frame->file, view->file));
}

static const struct frame *find_root(const struct profile *profile, const struct stack *stack,
				     enum profile_key key)
{
	const struct frame *frame;

	for (size_t level = 0; (frame = profile__frame_at(profile, stack, level))->key; level++)
		if (frame->key == key)
			return frame;
	return &no_root;
}

const struct frame *row__frame(const struct row *row, const struct profile *profile,
			       enum profile_key key)
{
	if (key == KEY_SYMBOL && row->symbol)
		return row->symbol;
	return key < KEY_THREAD ? row->frame : find_root(profile, row->stack, key);
}

static int compare_roots(const void *left, const void *right, void *context)
{
	const struct stack *a = *(const struct stack *const *)left;
	const struct stack *b = *(const struct stack *const *)right;
	const struct row_builder *builder = context;
	int order = 0;

	for (const enum profile_key *key = builder->view->keys; !order && *key; key++)
		if (*key >= KEY_THREAD)
			order = COMPARE(find_root(builder->profile, a, *key)->index,
					find_root(builder->profile, b, *key)->index);
	return order;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row_builder *builder = context;
	const struct row *a = left, *b = right;
	int self = COMPARE(b->self.weight, a->self.weight);
	int total = COMPARE(b->total.weight, a->total.weight);
	int weight = builder->view->by_total ? (total ?: self) : (self ?: total);
	int order = weight ?: compare_roots(&a->stack, &b->stack, context);

	if (!order && a->symbol && b->symbol)
		order = COMPARE(a->symbol->index, b->symbol->index);
	return order ?: COMPARE(a->frame->index, b->frame->index);
}

/* A stack counts once towards a total, however often a recursive function is in it. */
static void count(struct row *row, const struct stack *stack, bool sampled_here)
{
	if (row->stack != stack)
		counts__add(&row->total, stack->counts);
	row->stack = stack;
	if (sampled_here)
		counts__add(&row->self, stack->counts);
}

/* NULL without memory. */
static size_t *number_of_pair(struct row_builder *builder, size_t rank, const struct frame *symbol)
{
	uint64_t key = (uint64_t)builder->symbols.ranks[symbol->index] << 32 | rank;
	size_t *number = table__get(&builder->row_of_pair, key);

	if (number)
		return number;
	number = calloc(1, sizeof(*number));
	if (number && !table__put(&builder->row_of_pair, key, number))
		return number;
	free(number);
	return NULL;
}

static int add_frame(struct row_builder *builder, const struct stack *stack, size_t level)
{
	const struct frame *frame = builder->shown.items[level].frame;
	const struct frame *symbol = builder->shown.items[level].symbol;
	bool has_code = (builder->keys & CODE_KEYS) && frame->kind != FRAME_ROOT;
	size_t rank = has_code ? builder->ranking.ranks[frame->index] : builder->ranking.count;
	bool is_pair = has_code && builder->symbols.ranks;
	size_t *number =
		is_pair ? number_of_pair(builder, rank, symbol) : &builder->row_of_rank[rank];
	/* A caller's row counts the samples of the function that it calls. */
	size_t sampled = level + (builder->view->side == CALLS_CALLERS);

	if (!number)
		return -ENOMEM;
	if (*number <= builder->group) {
		struct row row = {.frame = has_code ? builder->ranking.firsts[rank] : &no_caller};

		if (is_pair)
			row.symbol = builder->symbols.firsts[builder->symbols.ranks[symbol->index]];
		if (!(builder->keys & CODE_KEYS))
			row.frame = find_root(builder->profile, stack, builder->view->keys[0]);
		if (array__push(&builder->rows, row))
			return -ENOMEM;
		*number = builder->rows.count;
	}
	count(&builder->rows.items[*number - 1], stack, sampled + 1 == builder->shown.count);
	return 0;
}

static int show_frames(struct row_builder *builder, const struct stack *stack)
{
	const size_t depth = builder->is_function
				     ? stack->depth
				     : heap_frames__owner_depth(builder->profile, stack);
	const struct frame *symbol = NULL;

	builder->shown.count = 0;
	if (array__reserve(&builder->shown, stack->depth))
		return -ENOMEM;
	for (size_t level = 0; level < depth; level++) {
		const struct frame *frame = profile__frame_at(builder->profile, stack, level);

		symbol = frame->inlined ? symbol : frame;
		if (!frame->inlined || builder->sees_inlined)
			builder->shown.items[builder->shown.count++] =
				(struct shown_frame){frame, symbol};
	}
	return 0;
}

static int add_stack(struct row_builder *builder, const struct stack *stack, struct row *function)
{
	const enum call_side side = builder->view->side;
	const unsigned int code = builder->keys & CODE_KEYS;
	bool has_names = !code || (code & (1U << KEY_SYMBOL | 1U << KEY_FUNCTION)), within = false;
	int ret = show_frames(builder, stack);

	for (size_t level = 1; !ret && level < builder->shown.count; level++) {
		const struct frame *frame = builder->shown.items[level].frame;
		bool last = level + 1 == builder->shown.count;

		if (!builder->is_function) {
			if (frame->kind != FRAME_ROOT &&
			    (has_names || frame->kind != FRAME_TRUNCATED))
				ret = add_frame(builder, stack, level);
			continue;
		}
		within = builder->is_function[frame->index] ||
			 (side == CALLS_WITHIN && within && frame->inlined);
		if (!within)
			continue;
		function->frame = builder->is_function[frame->index] ? frame : function->frame;
		count(function, stack, last);
		if (side == CALLS_WITHIN)
			ret = add_frame(builder, stack, level);
		else if (side == CALLS_CALLERS)
			ret = add_frame(builder, stack, level - 1);
		else if (!last)
			ret = add_frame(builder, stack, level + 1);
	}
	return ret;
}

static int find_function(struct row_builder *builder)
{
	builder->is_function = calloc(builder->profile->frames.count + 1, sizeof(bool));
	for (size_t i = 0; builder->is_function && i < builder->profile->frames.count; i++) {
		const struct frame *frame = builder->profile->frames.items[i];

		builder->is_function[i] = profile_view__is_function(builder->view, frame);
		builder->sees_inlined |= builder->is_function[i] && frame->inlined;
	}
	return builder->is_function ? 0 : -ENOMEM;
}

/* @stacks has room for all of the profile's. */
static int build(struct row_builder *builder, uint32_t event, const struct stack **stacks,
		 struct rows *rows)
{
	const struct profile *profile = builder->profile;
	size_t count = 0;
	int ret = 0;

	for (size_t i = 0; i < profile->stacks.count; i++)
		if (profile__selects(profile, event, profile->stacks.items[i]->event))
			stacks[count++] = profile->stacks.items[i];
	if (builder->keys & ~CODE_KEYS)
		qsort_r(stacks, count, sizeof(struct stack *), compare_roots, builder);
	for (size_t i = 0; !ret && i < count; i++) {
		if (i && compare_roots(&stacks[i - 1], &stacks[i], builder))
			builder->group = builder->rows.count;
		counts__add(&rows->sum, stacks[i]->counts);
		ret = add_stack(builder, stacks[i], &rows->function);
	}
	rows->items = builder->rows.items;
	rows->count = ret ? 0 : builder->rows.count;
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, builder);
	return ret;
}

/* Code without a line is told apart by its binary. */
static int order_by_keys(const struct frame *a, const struct frame *b, const void *context)
{
	const struct row_builder *builder = context;
	const unsigned int keys = builder->keys;
	int order = keys & 1U << KEY_LINE ? frame__compare_lines(a, b) : 0;

	if (order)
		return order;
	if ((keys & 1U << KEY_FUNCTION) ||
	    (builder->sees_inlined && !(keys & 1U << KEY_LINE) && (keys & 1U << KEY_SYMBOL)))
		return frame_order__by_name(a, b, NULL);
	if (keys & 1U << KEY_LINE)
		return a->line && (keys & CODE_KEYS) == 1U << KEY_LINE
			       ? 0
			       : frame__compare_binaries(a, b);
	return (keys & 1U << KEY_SYMBOL ? frame__compare_functions : frame__compare_binaries)(a, b);
}

int rows__by_key(struct rows *rows, const struct profile *profile, uint32_t event,
		 const struct profile_view *view)
{
	struct row_builder builder = {profile, view, .keys = profile_view__keys(view)};
	const struct stack **stacks = calloc(profile->stacks.count + 1, sizeof(struct stack *));
	int ret = view->side ? find_function(&builder) : 0;
	size_t *number;

	builder.sees_inlined |= (builder.keys & SOURCE_KEYS) != 0;
	ret = ret ?: ranking__make(&builder.ranking, profile, order_by_keys, &builder);
	if (!ret && (builder.keys & 1U << KEY_SYMBOL) && (builder.keys & SOURCE_KEYS))
		ret = ranking__make(&builder.symbols, profile, frame_order__by_function, NULL);
	*rows = (struct rows){0};
	builder.row_of_rank = calloc(builder.ranking.count + 1, sizeof(size_t));
	if (!ret)
		ret = stacks && builder.row_of_rank ? build(&builder, event, stacks, rows)
						    : -ENOMEM;
	free(stacks);
	free(builder.row_of_rank);
	free(builder.is_function);
	free(builder.shown.items);
	table__for_each(&builder.row_of_pair, number)
		free(number);
	table__release(&builder.row_of_pair);
	ranking__release(&builder.symbols);
	ranking__release(&builder.ranking);
	return ret;
}

static int order_by_reason(const struct frame *a, const struct frame *b, const void *unused)
{
	/* Frames with names get no row, so they need no order. */
	if (a->unknown != b->unknown || !a->unknown)
		return COMPARE(a->unknown, b->unknown);
	return COMPARE(a->kind, b->kind) ?: frame__compare_binaries(a, b);
}

int rows__unknown(struct rows *rows, const struct profile *profile, uint32_t event)
{
	struct row_builder order = {.view = &(struct profile_view){.by_total = false}};
	struct ranking ranking;
	int ret = ranking__make(&ranking, profile, order_by_reason, NULL);

	*rows = (struct rows){.items = calloc(profile->frames.count + 1, sizeof(*rows->items))};
	if (ret || !rows->items) {
		ranking__release(&ranking);
		return -ENOMEM;
	}
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct stack *stack = profile->stacks.items[i];
		const struct frame *frame =
			profile__frame_at(profile, stack, profile__sampled_level(profile, stack));
		uint32_t rank = ranking.ranks[frame->index];

		if (!frame->unknown || !profile__selects(profile, event, stack->event))
			continue;
		rows->items[rank].frame = ranking.firsts[rank];
		count(&rows->items[rank], stack, true);
		counts__add(&rows->sum, stack->counts);
	}
	for (size_t i = 0; i < profile->frames.count; i++)
		if (rows->items[i].frame)
			rows->items[rows->count++] = rows->items[i];
	qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, &order);
	ranking__release(&ranking);
	return 0;
}
