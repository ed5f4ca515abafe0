#include "profile/waits/critical_path.h"

#include "base/hash.h"
#include "base/macros.h"
#include "base/radix_sort.h"

/* Only a corrupt recording has threads that wake each other at one instant. */
#define MOVES_AT_ONCE_MAX 64
/* A sample stands for at most this many times its period. The rest of the time has no stack. */
#define STRETCH_MAX 2
#define NEARBY_STEPS 8

struct backward_walk {
	struct critical_path *path;
	const struct wait_graph *graph;
	struct table forks; /* the markers, by the child and the time */
	struct path_step at; /* the thread, and in ->end how far back the walk is */
};

/* The time of one thread's running steps, and what its samples in those stand for. */
struct running_time {
	uint64_t length, sampled, shared_out;
	struct path_share *earliest;
	uint32_t last_step;
};

const char *path_step__comm(const struct path_step *step, uint64_t time)
{
	return comm__or_default(step->thread ? thread__comm(step->thread, time) : NULL, step->tid);
}

uint32_t critical_path__default_thread(const struct wait_graph *graph)
{
	const struct model *tasks = graph->timeline->tasks;
	const struct process *process = NULL;
	uint32_t root = 0;

	while ((process = model__next_process(tasks, process))) {
		uint64_t start = process__lifetime(process).start;

		if (model__process(tasks, process__ppid(process), start))
			continue;
		if (root)
			return 0;
		root = process__pid(process);
	}
	return root;
}

static uint64_t fork_key(uint64_t child, uint64_t time)
{
	return hash__mix(hash__mix(0, child), time);
}

static int index_forks(struct backward_walk *walk)
{
	const struct timeline *timeline = walk->graph->timeline;

	for (size_t i = 0; i < timeline->markers.count; i++) {
		struct marker *marker = &timeline->markers.items[i];

		if (marker->type == MARKER_FORK &&
		    table__put(&walk->forks, fork_key(marker->number, marker->time), marker))
			return -ENOMEM;
	}
	return 0;
}

static void move_to(struct backward_walk *walk, uint32_t pid, uint32_t tid)
{
	walk->at.pid = pid;
	walk->at.tid = tid;
	walk->at.thread = model__thread(walk->graph->timeline->tasks, tid, walk->at.end);
}

/* Takes the walk back to @time, if that is earlier, with one step. */
static int step_back(struct backward_walk *walk, enum step_kind kind, const struct wait *wait,
		     uint64_t time)
{
	struct path_step step = walk->at;

	walk->at.end = MIN(walk->at.end, time);
	step.kind = kind;
	step.wait = wait;
	step.start = MAX(time, walk->path->from);
	step.end = MIN(step.end, walk->path->to);
	return step.start < step.end ? array__push(&walk->path->steps, step) : 0;
}

/* A wait that stands for others is like a CPU sample, unless the path can follow its waker. */
static bool is_step(const struct wait *wait)
{
	return wait->count <= 1 || wait->waker_is_traced;
}

/* The thread's last wait before the walk's time and since @since that makes a step, or NULL. */
static const struct wait *last_wait(const struct backward_walk *walk, uint64_t since)
{
	const struct wait_graph *graph = walk->graph;
	const struct wait *wait = wait_graph__before(graph, walk->at.tid, walk->at.end);

	for (; wait && wait->tid == walk->at.tid && wait->end > since; wait--) {
		if (is_step(wait))
			return wait;
		if (wait == graph->waits.items)
			break;
	}
	return NULL;
}

static int pass_birth(struct backward_walk *walk, uint64_t born)
{
	const struct marker *fork = table__get(&walk->forks, fork_key(walk->at.tid, born));
	int ret = step_back(walk, STEP_RUNNING, NULL, born);

	if (!fork || fork->tid == walk->at.tid ||
	    !model__thread(walk->graph->timeline->tasks, fork->tid, born))
		return ret ?: step_back(walk, STEP_UNBORN, NULL, 0);
	move_to(walk, fork->pid, fork->tid);
	return ret;
}

static int pass_wait(struct backward_walk *walk, const struct wait *wait, bool may_move)
{
	int ret = step_back(walk, STEP_RUNNING, NULL, wait->end)
			  ?: step_back(walk, STEP_RUNNABLE, wait, wait->woken);

	if (!may_move || walk->at.end != wait->woken || !wait->waker_is_traced)
		return ret ?: step_back(walk, STEP_BLOCKED, wait, wait->start);
	move_to(walk, wait->wakeup->pid, wait->wakeup->tid);
	return ret;
}

static int walk_back(struct backward_walk *walk)
{
	const struct wait *last = last_wait(walk, walk->at.end);
	unsigned int moves = 0;
	int ret = 0;

	/* A span that ends in a wait is held up by whatever ends that wait later. */
	if (last)
		walk->at.end = last->end;
	while (!ret && walk->at.end > walk->path->from) {
		const uint64_t time = walk->at.end;
		const uint64_t born = walk->at.thread ? thread__lifetime(walk->at.thread).start : 0;
		const struct wait *wait = last_wait(walk, MAX(born, walk->path->from));

		if (wait)
			ret = pass_wait(walk, wait, moves < MOVES_AT_ONCE_MAX);
		else if (moves < MOVES_AT_ONCE_MAX)
			ret = pass_birth(walk, born);
		else
			ret = step_back(walk, STEP_UNBORN, NULL, 0);
		moves = walk->at.end == time ? moves + 1 : 0;
	}
	for (size_t i = 0, count = walk->path->steps.count; i < count / 2; i++) {
		struct path_step *steps = walk->path->steps.items, step = steps[i];

		steps[i] = steps[count - 1 - i];
		steps[count - 1 - i] = step;
	}
	return ret;
}

/* The running step that holds @time in thread @tid, or NULL. */
static const struct path_step *running_at(const struct critical_path *path, uint32_t tid,
					  uint64_t time, size_t *guess)
{
	const struct path_step *steps = path->steps.items;
	size_t low = 0, high = path->steps.count;

	if (time < path->from || time >= path->to)
		return NULL;
	/* Samples come nearly in order of time. */
	for (int i = 0; i < NEARBY_STEPS && time >= steps[*guess].end; i++)
		++*guess;
	if (time < steps[*guess].start || time >= steps[*guess].end) {
		while (high - low > 1) {
			size_t middle = low + (high - low) / 2;

			*(steps[middle].start <= time ? &low : &high) = middle;
		}
		*guess = low;
	}
	return steps[*guess].kind == STEP_RUNNING && steps[*guess].tid == tid ? &steps[*guess]
									      : NULL;
}

/* Makes a share of each CPU sample, and of each sample of a wait, that lies in a running
 * step. */
static int gather_samples(struct critical_path *path, const struct wait_graph *graph)
{
	const struct timeline *timeline = graph->timeline;
	const int clock = profile__find_event(graph->profile, KIND_CLOCK);
	const int waits = profile__find_event(graph->profile, KIND_WAIT);
	size_t guess = 0;

	for (size_t i = 0; i < timeline->samples.count; i++) {
		const struct timed_sample *sample = &timeline->samples.items[i];
		const bool off_cpu = (int)sample->event == waits;
		const struct sample_facts *facts = timeline__facts(timeline, sample);
		const uint64_t time = off_cpu ? facts->peer : sample->time;
		const struct path_step *step = off_cpu || (int)sample->event == clock
						       ? running_at(path, sample->tid, time, &guess)
						       : NULL;

		if (step &&
		    array__push(&path->shares,
				((struct path_share){sample->stack, time,
						     MIN(sample->period, path->to - path->from),
						     (uint32_t)guess, off_cpu,
						     facts->flags & WAIT_RUNNABLE})))
			return -ENOMEM;
	}
	return 0;
}

static int add_up_running_times(const struct critical_path *path, struct table *threads)
{
	struct running_time *time;

	for (size_t i = 0; i < path->steps.count; i++) {
		const struct path_step *step = &path->steps.items[i];

		if (step->kind != STEP_RUNNING)
			continue;
		time = table__get(threads, step->tid);
		if (!time &&
		    (!(time = calloc(1, sizeof(*time))) || table__put(threads, step->tid, time))) {
			free(time);
			return -ENOMEM;
		}
		time->length += step->end - step->start;
		time->last_step = (uint32_t)i;
	}
	for (size_t i = 0; i < path->shares.count; i++) {
		time = table__get(threads, path->steps.items[path->shares.items[i].step].tid);
		time->sampled += path->shares.items[i].length;
		if (!time->earliest || path->shares.items[i].time < time->earliest->time)
			time->earliest = &path->shares.items[i];
	}
	return 0;
}

/*
 * Most steps may be shorter than a period and have no sample, so each thread's samples share the
 * time of all its running steps.
 */
static void scale_samples(struct critical_path *path, const struct table *threads)
{
	struct running_time *time;

	for (size_t i = 0; i < path->shares.count; i++) {
		struct path_share *share = &path->shares.items[i];
		double scale;

		time = table__get(threads, path->steps.items[share->step].tid);
		scale = MIN((double)time->length / (double)MAX(time->sampled, 1), STRETCH_MAX);
		share->length = MIN((uint64_t)((double)share->length * scale),
				    time->length - time->shared_out);
		time->shared_out += share->length;
	}
	/* What rounding left over. */
	table__for_each(threads, time) {
		if (!time->earliest || time->length / STRETCH_MAX > time->sampled)
			continue;
		time->earliest->length += time->length - time->shared_out;
		time->shared_out = time->length;
	}
}

static int add_other_shares(struct critical_path *path, const struct table *threads)
{
	for (size_t i = 0; i < path->steps.count; i++) {
		const struct path_step *step = &path->steps.items[i];
		struct path_share share = {NULL,
					   step->end - 1,
					   step->end - step->start,
					   (uint32_t)i,
					   step->kind != STEP_RUNNING,
					   step->kind == STEP_RUNNABLE};

		if (step->kind == STEP_RUNNING) {
			const struct running_time *time = table__get(threads, step->tid);

			share.length = time->last_step == i ? time->length - time->shared_out : 0;
		} else if (step->wait) {
			share.stack = step->kind == STEP_BLOCKED ? step->wait->stack
								 : step->wait->runnable_stack;
		}
		if (share.length && array__push(&path->shares, share))
			return -ENOMEM;
	}
	return 0;
}

static uint64_t step_of_share(const void *share)
{
	return ((const struct path_share *)share)->step;
}

static int share_out(struct critical_path *path, const struct wait_graph *graph)
{
	struct table threads = {0};
	int ret = gather_samples(path, graph) ?: add_up_running_times(path, &threads);

	if (!ret)
		scale_samples(path, &threads);
	ret = ret ?: add_other_shares(path, &threads) ?: radix_sort(&path->shares, step_of_share);
	table__free_all(&threads);
	return ret;
}

/* A thread goes on in the kernel after its exit event, and may wait there. */
static uint64_t end_of_thread(const struct wait_graph *graph, const struct thread *thread,
			      uint64_t to)
{
	const struct wait *wait = wait_graph__before(graph, thread__tid(thread), to);

	return MAX(thread__lifetime(thread).end, wait ? wait->end : 0);
}

int critical_path__find(struct critical_path *path, const struct wait_graph *graph, uint32_t tid,
			uint64_t from, uint64_t to)
{
	const struct bounds times = graph->timeline->times;
	const struct thread *thread = model__thread(graph->timeline->tasks, tid, to);
	struct backward_walk walk = {.path = path, .graph = graph};
	int ret;

	if (!thread)
		return -ESRCH;
	path->tid = tid;
	path->from = MAX(from, times.least);
	path->to = MAX(MIN(MIN(to, times.most), end_of_thread(graph, thread, to)), path->from);
	walk.at.end = path->to;
	move_to(&walk, process__pid(thread__process(thread)), tid);
	ret = index_forks(&walk) ?: walk_back(&walk) ?: share_out(path, graph);
	table__release(&walk.forks);
	return ret;
}

void critical_path__release(struct critical_path *path)
{
	free(path->steps.items);
	free(path->shares.items);
}
