#include "profile/select.h"

#include <stdlib.h>

struct stack_copier {
	struct profile *profile;
	const struct profile *from;
	unsigned int roots;
	uint32_t *numbers; /* by frame of ->from: its number in ->profile plus 1, or 0 */
	ARRAY(uint32_t) frames;
};

static int copy_stack(struct stack_copier *copier, const struct stack *stack)
{
	uint32_t depth = 0;

	if (array__reserve(&copier->frames, stack->depth))
		return -ENOMEM;
	for (size_t level = 0; level < stack->depth; level++) {
		const struct frame *frame = profile__frame_at(copier->from, stack, level);
		uint32_t *number = &copier->numbers[frame->index];

		if (frame->kind == FRAME_ROOT && !(copier->roots & 1U << frame->key))
			continue;
		if (!*number) {
			int added = profile__frame(copier->profile, frame);

			if (added < 0)
				return added;
			*number = (uint32_t)added + 1;
		}
		copier->frames.items[depth++] = *number - 1;
	}
	return profile__add(copier->profile, stack->event, copier->frames.items, depth,
			    stack->counts);
}

int profile__add_selected(struct profile *profile, const struct profile *from,
			  const struct selection *selection)
{
	struct stack_copier copier = {profile, from, selection->roots | 1U << KEY_THREAD,
				      .numbers = calloc(from->frames.count + 1, sizeof(uint32_t))};
	/* All that a merge adds but the stacks. */
	struct profile totals = *from;
	int ret;

	totals.frames.count = totals.stacks.count = 0;
	ret = copier.numbers ? profile__merge(profile, &totals, NULL) : -ENOMEM;
	for (size_t i = 0; !ret && i < from->stacks.count; i++)
		if (selection->keeps(from, from->stacks.items[i], selection->context))
			ret = copy_stack(&copier, from->stacks.items[i]);
	free(copier.frames.items);
	free(copier.numbers);
	return ret;
}
