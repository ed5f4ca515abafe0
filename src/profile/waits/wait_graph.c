#include "profile/waits/wait_graph.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/radix_sort.h"

/* The recorder allows a retry far less time on the CPU, but a short wait for one may be unseen. */
#define RETRY_GAP_MAX (20 * NS_PER_MS)

/* A sample of one phase of a wait, or of the wake-up that ended that. */
struct wait_piece {
	uint64_t start;
	uint32_t tid; /* of the thread that waited */
	uint32_t sample; /* its index in the timeline */
};

struct phase_samples {
	const struct timed_sample *last, *wakeup; /* each may be NULL */
};

typedef ARRAY(struct wait_piece) wait_pieces;

const char *waker__name(enum waker waker)
{
	static const char *const names[] = {
		[WAKER_UNKNOWN] = "unknown", [WAKER_THREAD] = "thread",
		[WAKER_TIMER] = "timer",     [WAKER_DEVICE] = "device",
		[WAKER_NETWORK] = "network", [WAKER_INTERRUPT] = "interrupt",
	};

	return names[waker];
}

static struct wakeup wakeup_of(const struct timeline *timeline, const struct timed_sample *sample)
{
	const struct sample_facts *facts = timeline__facts(timeline, sample);
	struct wakeup wakeup = {0};

	if (facts->detail_size >= sizeof(wakeup))
		memcpy(&wakeup, timeline->details.data + facts->detail_at, sizeof(wakeup));
	wakeup.comm[sizeof(wakeup.comm) - 1] = '\0';
	return wakeup;
}

struct wakeup wait_graph__wakeup(const struct wait_graph *graph, const struct wait *wait)
{
	return wait->wakeup ? wakeup_of(graph->timeline, wait->wakeup) : (struct wakeup){0};
}

const char *wait_graph__comm(const struct wait_graph *graph, const struct wait *wait)
{
	const uint32_t roots = profile__root_count(graph->profile, wait->stack);

	return profile__frame_at(graph->profile, wait->stack, roots - 1)->name;
}

static int gather(struct wait_graph *graph, wait_pieces *pieces)
{
	const struct timeline *timeline = graph->timeline;
	int ret = timeline->samples.count < UINT32_MAX ? 0 : -ENOMEM;
	bool has_phases = false;

	for (uint32_t i = 0; !ret && i < timeline->samples.count; i++) {
		const struct timed_sample *sample = &timeline->samples.items[i];
		const struct sample_facts *facts = timeline__facts(timeline, sample);
		enum sample_kind_id kind = graph->profile->events.items[sample->event].kind;

		if (kind == KIND_WAKEUP) {
			ret = array__push(
				pieces,
				((struct wait_piece){facts->peer,
						     wakeup_of(timeline, sample).woken_tid, i}));
		} else if (kind == KIND_WAIT && facts->size &&
			   facts->size < UINT64_MAX - facts->peer) {
			ret = array__push(pieces,
					  ((struct wait_piece){facts->peer, sample->tid, i}));
			has_phases = true;
		} else if (kind == KIND_WAIT) {
			graph->has_only_sums = true;
		}
	}
	graph->has_only_sums &= !has_phases;
	return ret;
}

static uint64_t start_of_piece(const void *piece)
{
	return ((const struct wait_piece *)piece)->start;
}

static uint64_t thread_of_piece(const void *piece)
{
	return ((const struct wait_piece *)piece)->tid;
}

/* The piece that reaches furthest says all, and has the best stack. Moves *@next past the phase. */
static struct phase_samples take_phase(const struct wait_graph *graph, const wait_pieces *pieces,
				       size_t *next)
{
	const struct timeline *timeline = graph->timeline;
	const struct wait_piece *first = &pieces->items[*next], *piece = first;
	struct phase_samples phase = {0};

	for (; *next < pieces->count && piece->tid == first->tid && piece->start == first->start;
	     ++*next, piece++) {
		const struct timed_sample *sample = &timeline->samples.items[piece->sample];

		if (graph->profile->events.items[sample->event].kind == KIND_WAKEUP)
			phase.wakeup = sample;
		else if (!phase.last || timeline__facts(timeline, sample)->size >
						timeline__facts(timeline, phase.last)->size)
			phase.last = sample;
	}
	return phase;
}

static bool may_be_timeout(const struct wait *wait)
{
	return wait->waker == WAKER_TIMER || wait->waker == WAKER_UNKNOWN;
}

/*
 * A lock that is taken with a timeout, as Python's GIL and Java's monitors are, looks like many
 * waits for a timer and a last one for its holder. Those are one wait. Returns where it is now.
 */
static struct wait *join_retries(struct wait_graph *graph, struct wait *last)
{
	struct wait *first = last;
	uint32_t timeouts = 0;

	for (struct wait *wait = last;
	     (first->flags & WAIT_RETRY) && wait-- > graph->waits.items;) {
		if (wait->tid != last->tid || wait->end + RETRY_GAP_MAX < wait[1].start)
			break;
		if (wait->woken == wait->start)
			continue;
		if (!may_be_timeout(wait))
			break;
		first = wait;
		timeouts++;
	}
	last->start = first->start;
	last->flags = (last->flags & WAIT_UNFINISHED) | (first->flags & WAIT_BEGAN_EARLIER);
	last->timeouts = timeouts;
	*first = *last;
	return first;
}

static int add_phase(struct wait_graph *graph, const struct timed_sample *sample,
		     const struct timed_sample *wakeup)
{
	const struct sample_facts *facts = timeline__facts(graph->timeline, sample);
	struct wait *latest =
		graph->waits.count ? &graph->waits.items[graph->waits.count - 1] : NULL;
	struct wait wait = {
		.start = facts->peer,
		.woken = facts->peer + facts->size,
		.end = facts->peer + facts->size,
		.pid = sample->pid,
		.tid = sample->tid,
		.stack = sample->stack,
		.count = MAX((float)sample->period / (float)facts->size, 1),
		.flags = facts->flags & (WAIT_UNFINISHED | WAIT_BEGAN_EARLIER | WAIT_RETRY),
		.waker = MIN(WAIT_WAKER(facts->flags), WAKER_INTERRUPT),
	};

	if (sample->period > facts->size)
		graph->sampled_below = MAX(graph->sampled_below, sample->period);
	if (facts->flags & WAIT_RUNNABLE) {
		if (latest && latest->tid == wait.tid && latest->end == wait.start &&
		    !latest->runnable_stack) {
			latest->end = wait.end;
			latest->runnable_stack = sample->stack;
			latest->flags |= wait.flags & WAIT_UNFINISHED;
			return 0;
		}
		wait.woken = wait.start;
		wait.runnable_stack = sample->stack;
	}
	if (wait.waker == WAKER_THREAD)
		wait.wakeup = wakeup;
	if (wait.waker == WAKER_THREAD && !wait.wakeup)
		wait.waker = WAKER_UNKNOWN;
	wait.waker_is_traced = wait_graph__wakeup(graph, &wait).traced;
	if (array__push(&graph->waits, wait))
		return -ENOMEM;
	latest = &graph->waits.items[graph->waits.count - 1];
	if ((wait.flags & WAIT_RETRY) && !may_be_timeout(&wait))
		graph->waits.count = (size_t)(join_retries(graph, latest) - graph->waits.items) + 1;
	return 0;
}

int wait_graph__build(struct wait_graph *graph, const struct profile *profile,
		      const struct timeline *timeline)
{
	wait_pieces pieces = {0};
	int ret;

	*graph = (struct wait_graph){.profile = profile, .timeline = timeline};
	ret = gather(graph, &pieces);
	ret = ret ?: radix_sort(&pieces, start_of_piece) ?: radix_sort(&pieces, thread_of_piece);
	for (size_t next = 0; !ret && next < pieces.count;) {
		const struct phase_samples phase = take_phase(graph, &pieces, &next);

		ret = phase.last ? add_phase(graph, phase.last, phase.wakeup) : 0;
	}
	free(pieces.items);
	return ret;
}

const struct wait *wait_graph__before(const struct wait_graph *graph, uint32_t tid, uint64_t time)
{
	const struct wait *waits = graph->waits.items;
	size_t low = 0, high = graph->waits.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((COMPARE(waits[middle].tid, tid) ?: COMPARE(waits[middle].start, time)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && waits[low - 1].tid == tid ? &waits[low - 1] : NULL;
}

void wait_graph__release(struct wait_graph *graph)
{
	free(graph->waits.items);
}
