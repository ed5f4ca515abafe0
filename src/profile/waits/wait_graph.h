/* A timeline's single waits, each in one piece and with what ended it. It points into the timeline.
 */
#pragma once

#include "event/waits/wait_facts.h"
#include "profile/timeline.h"

/* Blocked from ->start to ->woken, and then runnable until ->end. Either may be empty. */
struct wait {
	uint64_t start, woken, end;
	uint32_t pid, tid;
	const struct stack *stack;
	const struct stack *runnable_stack; /* the same, but ending in [runnable]; or NULL */
	float count; /* how many waits it stands for: above 1 if most of its length were left out */
	uint32_t timeouts; /* how often a timer woke the thread, only for it to wait on */
	uint16_t flags; /* WAIT_UNFINISHED, WAIT_BEGAN_EARLIER and WAIT_RETRY */
	bool waker_is_traced;
	enum waker waker;
	const struct timed_sample *wakeup; /* in the waker; there is one just for WAKER_THREAD */
};

struct wait_graph {
	const struct profile *profile;
	const struct timeline *timeline;
	ARRAY(struct wait) waits; /* by thread, then by time */
	uint64_t sampled_below; /* some waits shorter than this were left out, and no longer ones */
	bool has_only_sums; /* it has time off the CPU, but from a recorder that kept no single
			       waits */
};

/*
 * @timeline should have had no filter, since a waker may be any thread at any time. 0 or -ENOMEM;
 * release the graph either way.
 */
int wait_graph__build(struct wait_graph *graph, const struct profile *profile,
		      const struct timeline *timeline);
void wait_graph__release(struct wait_graph *graph);

/* The last wait of thread @tid that started before @time, or NULL. */
const struct wait *wait_graph__before(const struct wait_graph *graph, uint32_t tid, uint64_t time);

/* The name of the thread that waited. */
const char *wait_graph__comm(const struct wait_graph *graph, const struct wait *wait);

/* The name of a wait's waker, and whether it was traced. Zero unless that is a thread. */
struct wakeup wait_graph__wakeup(const struct wait_graph *graph, const struct wait *wait);

/* "timer", "device" and so on. */
const char *waker__name(enum waker waker);

static inline uint64_t wait__length(const struct wait *wait)
{
	return wait->end - wait->start;
}
