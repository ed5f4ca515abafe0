#include "profile/held_stacks.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "model/event_copy.h"

struct held_sample {
	uint64_t time, period, log_time;
	uint32_t pid, tid, facts;
};

/* The first sample with a key stands for all, and keeps its maps. */
struct held_stack {
	struct raw_stack raw;
	size_t key_size;
	ARRAY(struct held_sample)
	later; /* the others, for a timeline, a log, or for a JIT, whose names depend on the time */
	char key[];
};

void held_stacks__observe(struct held_stacks *held, const struct event *event)
{
	if (event->type == EVENT_KSYMBOL || event->pid == KERNEL_PID)
		held->kernel_version++;
}

static int make_key(struct held_stacks *held, const struct raw_stack *stack, bool *has_jit)
{
	const struct sample_event *sample = &stack->sample->sample;
	uint64_t rest[6] = {2ULL * stack->event + !!sample__state(sample), sample->kernel_depth,
			    sample->chain_end};

	held->key.size = 0;
	buffer__append(&held->key, sample->frames, sample->kernel_depth * sizeof(*sample->frames));
	*has_jit = stack_resolver__user_key(stack->sample, &held->key);
	if (sample->in_kernel) {
		rest[3] = sample->ip;
		rest[4] = held->kernel_version + 1;
	}
	if (*has_jit)
		rest[5] = (uintptr_t)stack->sample->generation;
	buffer__append(&held->key, rest, sizeof(rest));
	for (size_t i = 0; i < stack->root_count; i++)
		buffer__append(&held->key, &(uint64_t){stack->roots[i]}, sizeof(uint64_t));
	return buffer__status(&held->key);
}

static bool has_key(const void *value, const void *wanted)
{
	const struct held_stack *stack = value;
	const struct buffer *key = wanted;

	return stack->key_size == key->size && !memcmp(stack->key, key->data, key->size);
}

int held_stacks__add(struct held_stacks *held, const struct raw_stack *stack)
{
	const struct buffer *key = &held->key;
	struct held_stack *same;
	struct event sample;
	uint64_t hash;
	bool has_jit;

	if (make_key(held, stack, &has_jit))
		return -ENOMEM;
	hash = hash__bytes(0, key->data, key->size);
	same = table__match(&held->stacks, hash, has_key, key);
	if (same && (has_jit || stack->timeline || stack->logs))
		return array__push(&same->later,
				   ((struct held_sample){stack->sample->time, stack->counts.period,
							 stack->log_time, stack->sample->pid,
							 stack->sample->tid, stack->facts}));
	if (same) {
		counts__add(&same->raw.counts, stack->counts);
		return 0;
	}
	same = malloc(sizeof(*same) + key->size);
	if (!same || table__add(&held->stacks, hash, same)) {
		free(same);
		return -ENOMEM;
	}
	*same = (struct held_stack){*stack, .key_size = key->size};
	memcpy(same->key, key->data, key->size);
	sample = *stack->sample;
	sample.sample.raw = NULL; /* it has been unwound */
	same->raw.sample = event__copy(&sample);
	return same->raw.sample ? 0 : -ENOMEM;
}

int held_stacks__resolve(const struct held_stacks *held, struct stack_resolver *resolver)
{
	const struct held_stack *stack;

	table__for_each(&held->stacks, stack) {
		struct event sample = *stack->raw.sample;
		struct raw_stack later = stack->raw;

		if (stack_resolver__add(resolver, &stack->raw))
			return -ENOMEM;
		later.sample = &sample;
		for (size_t i = 0; i < stack->later.count; i++) {
			sample.time = stack->later.items[i].time;
			sample.pid = stack->later.items[i].pid;
			sample.tid = stack->later.items[i].tid;
			later.facts = stack->later.items[i].facts;
			later.log_time = stack->later.items[i].log_time;
			later.counts.period = stack->later.items[i].period;
			if (stack_resolver__add(resolver, &later))
				return -ENOMEM;
		}
	}
	return 0;
}

void held_stacks__release(struct held_stacks *held)
{
	struct held_stack *stack;

	table__for_each(&held->stacks, stack) {
		event__release((struct event *)stack->raw.sample);
		free(stack->later.items);
		free(stack);
	}
	table__release(&held->stacks);
	buffer__release(&held->key);
}
