#include "profile/waits/wait_list.h"

#include "base/hash.h"
#include "base/macros.h"
#include "base/radix_sort.h"

static uint64_t shortness_of(const void *item)
{
	return ~wait__length(*(const struct wait *const *)item);
}

static bool passes(const struct wait_graph *graph, const struct profile_filter *filter,
		   const struct wait *wait)
{
	struct event sample = {EVENT_SAMPLE, .pid = wait->pid, .tid = wait->tid,
			       .time = wait->start,
			       .sample = {.kind = KIND_WAIT,
					  .peer = wait->start,
					  .size = wait__length(wait),
					  .period = wait__length(wait)}};

	if (filter->names.count)
		model__describe_sample(graph->timeline->tasks, &sample);
	return profile_filter__passes(filter, &sample);
}

int wait_list__longest(const struct wait_graph *graph, const struct profile_filter *filter,
		       wait_list *list)
{
	for (size_t i = 0; i < graph->waits.count; i++)
		if (passes(graph, filter, &graph->waits.items[i]) &&
		    array__push(list, &graph->waits.items[i]))
			return -ENOMEM;
	return radix_sort(list, shortness_of);
}

static bool is_same_code(const struct profile *profile, const struct stack *a,
			 const struct stack *b)
{
	const uint32_t roots = profile__root_count(profile, a);

	return a->depth == b->depth && !memcmp(a->frames + roots, b->frames + roots,
					       (a->depth - roots) * sizeof(*a->frames));
}

struct group_key {
	const struct profile *profile;
	const wait_groups *groups;
	const struct stack *stack;
};

/* A value of the table is one more than a group's index, since it cannot be NULL. */
static bool is_group(const void *number, const void *wanted)
{
	const struct group_key *key = wanted;

	return is_same_code(key->profile, key->stack,
			    key->groups->items[(uintptr_t)number - 1].longest->stack);
}

/* Finds the group of @wait, or adds it. NULL without memory. */
static struct wait_group *group_of(const struct profile *profile, wait_groups *groups,
				   struct table *index, const struct wait *wait)
{
	const struct stack *stack = wait->stack;
	const uint32_t roots = profile__root_count(profile, stack);
	const uint64_t hash = hash__bytes(0, stack->frames + roots,
					  (stack->depth - roots) * sizeof(*stack->frames));
	uintptr_t number = (uintptr_t)table__match(index, hash, is_group,
						   &(struct group_key){profile, groups, stack});

	if (!number && (array__push(groups, ((struct wait_group){.longest = wait})) ||
			table__add(index, hash, (void *)(uintptr_t)groups->count)))
		return NULL;
	return &groups->items[(number ?: groups->count) - 1];
}

static int add_up(const struct profile *profile, const wait_list *list, wait_groups *groups,
		  struct table *index)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct wait *wait = list->items[i];
		struct wait_group *group = group_of(profile, groups, index, wait);

		if (!group)
			return -ENOMEM;
		group->count += wait->count;
		group->total += wait->count * (double)wait__length(wait);
		group->recorded++;
		group->estimated |= wait->count > 1;
	}
	return 0;
}

int wait_list__group(const struct wait_graph *graph, const wait_list *list, wait_groups *groups)
{
	struct table index = {0};
	int ret = add_up(graph->profile, list, groups, &index);
	double *longer = ret ? NULL : calloc(groups->count + 1, sizeof(*longer));

	/* A percentile is the shortest wait that at most the remaining share is longer than. */
	for (size_t i = 0; longer && i < list->count; i++) {
		struct wait_group *group = group_of(graph->profile, groups, &index, list->items[i]);
		double *count = &longer[group - groups->items];

		if (*count * 100 <= group->count)
			group->percentile_99 = wait__length(list->items[i]);
		if (*count * 2 <= group->count)
			group->median = wait__length(list->items[i]);
		*count += list->items[i]->count;
	}
	ret = longer ? 0 : -ENOMEM;
	free(longer);
	table__release(&index);
	return ret;
}
