/* A critical path as a profile, so that every format can show it. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "profile/waits/critical_path.h"

/* What a stack of the recording becomes. Time without one goes by its thread. */
struct path_stack {
	const struct stack *from;
	const char *comm;
	uint32_t tid;
	bool off_cpu;
	int to; /* its index, or -ENOMEM */
};

struct path_copier {
	const struct profile *from;
	struct profile *to;
	struct table stacks;
	ARRAY(uint32_t) frames;
};

static bool is_same(const void *value, const void *wanted)
{
	const struct path_stack *a = value, *b = wanted;

	return a->from == b->from && a->comm == b->comm && a->tid == b->tid &&
	       a->off_cpu == b->off_cpu;
}

static int push_frame(struct path_copier *copier, const struct frame *frame)
{
	int number = profile__frame(copier->to, frame);

	return number < 0 ? number : array__push(&copier->frames, (uint32_t)number);
}

/* With the roots that the recording's stacks have. */
static int push_stand_in(struct path_copier *copier, const struct path_step *step,
			 const struct path_stack *stack)
{
	const struct profile *from = copier->from;
	const struct stack *model = from->stacks.count ? from->stacks.items[0] : NULL;
	const struct process *process = step->thread ? thread__process(step->thread) : NULL;
	int ret = 0;

	for (uint32_t level = 0; !ret && level < (model ? profile__root_count(from, model) : 1);
	     level++) {
		struct frame root = {.name = stack->comm, .file = "", .kind = FRAME_ROOT};

		root.key = model ? profile__frame_at(from, model, level)->key : KEY_THREAD;
		root.id = root.key == KEY_PROCESS ? step->pid : root.key == KEY_TID ? step->tid : 0;
		if (root.key == KEY_PROCESS && process)
			root.name = process__args(process, step->end - 1)
					    ?: thread__comm(process__next_thread(process, NULL),
							    step->end - 1);
		ret = push_frame(copier, &root);
	}
	return ret
		       ?: push_frame(copier,
				     &(struct frame){.name = stack->off_cpu ? "[untraced parent]"
									    : "[not sampled]",
						     .file = "",
						     .kind = FRAME_USER});
}

/* The profile's first event is the clock, and its second the waits. */
static int copy_stack(struct path_copier *copier, const struct path_step *step,
		      const struct path_stack *stack)
{
	int ret;

	copier->frames.count = 0;
	ret = stack->from ? 0 : push_stand_in(copier, step, stack);
	for (size_t level = 0; !ret && stack->from && level < stack->from->depth; level++)
		ret = push_frame(copier, profile__frame_at(copier->from, stack->from, level));
	return ret
		       ?: profile__count(copier->to, stack->off_cpu, copier->frames.items,
					 (uint32_t)copier->frames.count, (struct counts){0});
}

static int index_of(struct path_copier *copier, const struct path_step *step,
		    const struct path_share *share)
{
	struct path_stack wanted = {.from = share->stack, .off_cpu = share->off_cpu}, *stack;
	uint64_t hash;

	if (!share->stack) {
		wanted.comm = path_step__comm(step, share->time);
		wanted.tid = step->tid;
	}
	hash = hash__mix(hash__mix(0, (uintptr_t)wanted.from), wanted.tid);
	stack = table__match(&copier->stacks, hash, is_same, &wanted);
	if (stack)
		return stack->to;
	stack = malloc(sizeof(*stack));
	if (!stack || table__add(&copier->stacks, hash, stack)) {
		free(stack);
		return -ENOMEM;
	}
	*stack = wanted;
	stack->to = copy_stack(copier, step, stack);
	return stack->to;
}

static int add_share(struct path_copier *copier, const struct path_step *step,
		     const struct path_share *share, struct timeline *timeline)
{
	const int index = index_of(copier, step, share);
	struct stack *stack = index < 0 ? NULL : copier->to->stacks.items[index];

	if (!stack)
		return index;
	counts__add(&stack->counts, (struct counts){.samples = 1, .period = share->length});
	if (!timeline)
		return 0;
	return sample_log__add(&copier->to->log,
			       (struct log_entry){share->time / NS_PER_MS, share->length,
						  (uint32_t)index, .samples = 1})
		       ?: array__push(
				  &timeline->samples,
				  ((struct timed_sample){share->time, share->length, stack,
							 step->pid, step->tid, stack->event, 0}));
}

static int describe(struct profile *profile, const struct critical_path *path,
		    const struct profile *source)
{
	const int clock = profile__find_event(source, KIND_CLOCK);

	if (profile__event(profile, clock < 0 ? "cpu-clock" : source->events.items[clock].name,
			   KIND_CLOCK) < 0 ||
	    profile__event(profile, sample_kinds[KIND_WAIT].name, KIND_WAIT) < 0)
		return -ENOMEM;
	profile->samples = path->shares.count;
	profile->times = (struct bounds){true, path->from, path->to};
	profile->duration = path->to - path->from;
	profile->recordings = source->recordings;
	buffer__puts(&profile->names, source->names.data ?: "");
	buffer__puts(&profile->hosts, source->hosts.data ?: "");
	buffer__string(&profile->names);
	buffer__string(&profile->hosts);
	return buffer__status(&profile->names) ?: buffer__status(&profile->hosts);
}

int critical_path__profile(const struct critical_path *path, const struct wait_graph *graph,
			   struct profile *profile, struct timeline *timeline)
{
	struct path_copier copier = {graph->profile, .to = profile};
	int ret = describe(profile, path, graph->profile);

	if (timeline)
		timeline->times = profile->times;
	for (size_t i = 0; !ret && i < path->shares.count; i++) {
		const struct path_share *share = &path->shares.items[i];

		if (share->length)
			ret = add_share(&copier, &path->steps.items[share->step], share, timeline);
	}
	table__free_all(&copier.stacks);
	free(copier.frames.items);
	return ret ?: sample_log__limit(&profile->log) ?: profile__prepare(profile, WEIGHT_WALL);
}
