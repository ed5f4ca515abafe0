#include "profile/stack_filter.h"

#include <stdlib.h>
#include <string.h>

#include "profile/idle_threads.h"
#include "profile/timeline.h"

enum frame_mark {
	MARK_FOCUS = 1 << 0,
	MARK_IGNORE = 1 << 1,
	MARK_HIDE = 1 << 2,
};

/* What a frame can become. */
enum frame_copy {
	COPY_PLAIN,
	COPY_OUTLINED, /* an inlined frame with no symbol left before it counts as one */
	COPY_STAND_IN, /* for a thread: the code of a stack with no frame left */
	FRAME_COPIES,
};

struct stack_sifter {
	const struct stack_filter *filter;
	const struct profile *from;
	struct profile into; /* only its frames and stacks */
	struct idle_threads idle;
	uint8_t *marks; /* by frame of ->from */
	uint32_t (*numbers)[FRAME_COPIES]; /* likewise: the numbers in ->into plus 1, or 0 */
	ARRAY(uint32_t) frames;
	struct buffer name;
	int *indexes; /* by stack of ->from, for its log: that in ->into */
	struct table moved; /* for the timeline */
};

static bool has_patterns(const struct stack_filter *filter)
{
	return filter->focus.count || filter->ignore.count || filter->hide.count;
}

bool stack_filter__is_empty(const struct stack_filter *filter)
{
	return !has_patterns(filter) && !filter->frames && !filter->drops_idle;
}

void stack_filter__request(struct stack_filter *filter, unsigned int *roots, unsigned int *detail,
			   unsigned int unwanted)
{
	filter->own_roots = filter->drops_idle ? 1U << KEY_TID & ~*roots : 0;
	filter->own_detail =
		has_patterns(filter) ? (DETAIL_INLINED | DETAIL_LINES) & ~*detail & ~unwanted : 0;
	*roots |= filter->own_roots;
	*detail |= filter->own_detail;
}

bool frame__is_script(const struct frame *frame)
{
	return frame->kind == FRAME_SCRIPT || (frame->kind == FRAME_JIT && !frame->unknown);
}

bool frame_choice__keeps(enum frame_choice choice, const struct frame *frame)
{
	const bool in_kernel = frame->kind == FRAME_KERNEL || frame->kind == FRAME_STATE;

	if (frame->kind == FRAME_ROOT)
		return true;
	if (choice == FRAMES_SCRIPT)
		return frame__is_script(frame) || frame->kind == FRAME_TRUNCATED;
	return choice == FRAMES_ALL || in_kernel == (choice == FRAMES_KERNEL);
}

static int copy_frame(struct stack_sifter *sifter, const struct frame *frame, enum frame_copy how)
{
	struct frame copy = *frame, *added;
	int number;

	if (sifter->filter->own_detail & DETAIL_LINES) {
		copy.line = 0;
		copy.line_file = NULL;
		copy.first_line =
			frame->inlined || frame->kind == FRAME_SCRIPT ? frame->first_line : 0;
	}
	copy.inlined &= how == COPY_PLAIN;
	if (how == COPY_STAND_IN) {
		sifter->name.size = 0;
		buffer__printf(&sifter->name, "[thread %s]", frame->name);
		copy = (struct frame){
			.name = buffer__string(&sifter->name), .file = "", .kind = FRAME_USER};
	}
	number = buffer__status(&sifter->name) ?: profile__frame(&sifter->into, &copy);
	added = number < 0 ? NULL : sifter->into.frames.items[number];
	/* A function keeps its label even if its namesakes go. */
	if (added && frame->label && !added->label && !(added->label = strdup(frame->label)))
		return -ENOMEM;
	return number;
}

static int push_frame(struct stack_sifter *sifter, const struct frame *frame, enum frame_copy how)
{
	uint32_t *number = &sifter->numbers[frame->index][how];

	if (!*number) {
		int added = copy_frame(sifter, frame, how);

		if (added < 0)
			return added;
		*number = (uint32_t)added + 1;
	}
	return array__push(&sifter->frames, *number - 1);
}

/* Fills ->frames. */
static int sift_frames(struct stack_sifter *sifter, const struct stack *stack)
{
	const uint32_t roots = profile__root_count(sifter->from, stack);
	const struct stack_filter *filter = sifter->filter;
	bool has_code = false;
	size_t kept_roots;
	int ret = 0;

	sifter->frames.count = 0;
	for (size_t level = 0; !ret && level < roots; level++)
		if (!(filter->own_roots & 1U << profile__frame_at(sifter->from, stack, level)->key))
			ret = push_frame(sifter, profile__frame_at(sifter->from, stack, level),
					 COPY_PLAIN);
	kept_roots = sifter->frames.count;
	for (size_t level = roots; !ret && level < stack->depth; level++) {
		const struct frame *frame = profile__frame_at(sifter->from, stack, level);

		if ((sifter->marks[frame->index] & MARK_HIDE) ||
		    !frame_choice__keeps(filter->frames, frame) ||
		    (has_code && frame->inlined && (filter->own_detail & DETAIL_INLINED)))
			continue;
		ret = push_frame(sifter, frame,
				 frame->inlined && !has_code ? COPY_OUTLINED : COPY_PLAIN);
		has_code |= frame->kind != FRAME_TRUNCATED;
	}
	if (ret || has_code)
		return ret;
	sifter->frames.count = kept_roots;
	return push_frame(sifter, profile__frame_at(sifter->from, stack, roots - 1), COPY_STAND_IN);
}

static bool passes(const struct stack_sifter *sifter, const struct stack *stack)
{
	unsigned int marks = sifter->filter->focus.count ? 0 : MARK_FOCUS;

	if (sifter->filter->spared >> sifter->from->events.items[stack->event].kind & 1)
		return true;
	for (size_t level = 0; level < stack->depth; level++)
		if (!(sifter->filter->own_roots &
		      1U << profile__frame_at(sifter->from, stack, level)->key))
			marks |= sifter->marks[stack->frames[level]];
	return (marks & (MARK_FOCUS | MARK_IGNORE)) == MARK_FOCUS &&
	       !idle_threads__ran(&sifter->idle, sifter->from, stack);
}

static int sift_stack(struct stack_sifter *sifter, const struct stack *stack, bool notes_moves)
{
	struct stack *copy;

	sifter->indexes[stack->index] = SAMPLE_LOG_DROPPED;
	if (!passes(sifter, stack))
		return 0;
	copy = sift_frames(sifter, stack)
		       ? NULL
		       : profile__stack(&sifter->into, stack->event, sifter->frames.items,
					(uint32_t)sifter->frames.count);
	if (!copy || stack__add(copy, stack))
		return -ENOMEM;
	sifter->indexes[stack->index] = (int)copy->index;
	return notes_moves ? table__put(&sifter->moved, (uintptr_t)stack, copy) : 0;
}

static void swap_contents(struct profile *profile, struct profile *other)
{
	const struct profile old = *profile;

	profile->frames = other->frames;
	profile->stacks = other->stacks;
	profile->frame_index = other->frame_index;
	profile->stack_index = other->stack_index;
	profile->log = other->log;
	profile->numbering++;
	*other = (struct profile){.frames = old.frames,
				  .stacks = old.stacks,
				  .log = old.log,
				  .frame_index = old.frame_index,
				  .stack_index = old.stack_index};
}

static int sift(struct stack_sifter *sifter, struct stack_filter *filter, bool notes_moves)
{
	const struct profile *profile = sifter->from;
	int ret = filter->drops_idle ? idle_threads__find(&sifter->idle, profile) : 0;

	sifter->marks = calloc(profile->frames.count + 1, sizeof(*sifter->marks));
	sifter->numbers = calloc(profile->frames.count + 1, sizeof(*sifter->numbers));
	if (ret || !sifter->marks || !sifter->numbers || !sifter->indexes)
		return -ENOMEM;
	filter->idle_threads += sifter->idle.count;
	frame_patterns__mark(&filter->focus, profile, sifter->marks, MARK_FOCUS);
	frame_patterns__mark(&filter->ignore, profile, sifter->marks, MARK_IGNORE);
	frame_patterns__mark(&filter->hide, profile, sifter->marks, MARK_HIDE);
	for (size_t i = 0; !ret && i < profile->stacks.count; i++)
		ret = sift_stack(sifter, profile->stacks.items[i], notes_moves);
	return ret;
}

static void recount_chains(struct profile *profile)
{
	for (size_t i = 0; i < profile->events.count; i++)
		memset(profile->events.items[i].chains, 0, sizeof(profile->events.items[i].chains));
	for (size_t i = 0; i < profile->stacks.count; i++)
		stack__count_ends(profile->stacks.items[i],
				  profile->events.items[profile->stacks.items[i]->event].chains);
}

int stack_filter__apply(struct stack_filter *filter, struct profile *profile,
			struct timeline *timeline)
{
	struct stack_sifter sifter = {filter, .from = profile};
	int *indexes;
	int ret;

	if (stack_filter__is_empty(filter))
		return 0;
	ret = profile__prepare(profile, WEIGHT_AUTO);
	sifter.indexes = indexes = calloc(profile->stacks.count + 1, sizeof(*indexes));
	ret = ret ?: sift(&sifter, filter, timeline);
	ret = ret ?: sample_log__merge(&sifter.into.log, &profile->log, indexes);
	if (!ret && timeline)
		timeline__move_stacks(timeline, &sifter.moved);
	if (!ret) {
		swap_contents(profile, &sifter.into);
		recount_chains(profile);
	}
	profile__release(&sifter.into);
	idle_threads__release(&sifter.idle);
	table__release(&sifter.moved);
	buffer__release(&sifter.name);
	free(sifter.frames.items);
	free(sifter.marks);
	free(sifter.numbers);
	free(indexes);
	return ret;
}

void stack_filter__release(struct stack_filter *filter)
{
	frame_patterns__release(&filter->focus);
	frame_patterns__release(&filter->ignore);
	frame_patterns__release(&filter->hide);
}
