/*
 * `synthtrace critical-path` for a terminal. A path can have thousands of steps, so a row is one
 * long wait, or all that a thread did in one go, or a run of such rows that are too short to
 * matter.
 */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/macros.h"
#include "base/radix_sort.h"
#include "formats/waits/wait_formats.h"
#include "formats/waits/wait_text.h"

/* A wait has a row of its own from this part of the span on, and no shorter row is named unless all
 * are. */
#define SHORT_PART 500
#define CAUSE_UNTRACED WAKER_THREAD

/* What a path can end in. Those before CAUSE_RUNNING are an enum waker. */
enum {
	CAUSE_RUNNING = WAKER_INTERRUPT + 1,
	CAUSE_RUNNABLE,
	CAUSE_NOT_SAMPLED,
	CAUSES,
};

/* The steps from ->first up to ->end, and their shares. */
struct path_row {
	size_t first, end;
	size_t first_share, end_share;
	uint64_t length;
};

struct path_writer {
	const struct critical_path *path;
	const struct wait_graph *graph;
	struct buffer *out;
	uint64_t span;
	uint64_t least; /* the length of the shortest row that is named */
	struct buffer place; /* of the row whose text is in ->out */
	path_line_fn *take;
	void *context;
};

static bool is_long_wait(const struct path_writer *writer, const struct path_step *step)
{
	return step->kind >= STEP_BLOCKED && step->end - step->start >= writer->span / SHORT_PART;
}

static struct path_row row_after(const struct path_writer *writer, struct path_row last)
{
	const struct critical_path *path = writer->path;
	const struct path_step *steps = path->steps.items, *first = &steps[last.end];
	struct path_row row = {last.end, last.end + 1, last.end_share, last.end_share, 0};

	while (row.end < path->steps.count && !is_long_wait(writer, first) &&
	       steps[row.end].tid == first->tid && !is_long_wait(writer, &steps[row.end]))
		row.end++;
	while (row.end_share < path->shares.count &&
	       path->shares.items[row.end_share].step < row.end)
		row.end_share++;
	row.length = steps[row.end - 1].end - first->start;
	return row;
}

static int cause_of(const struct path_writer *writer, const struct path_share *share)
{
	const struct path_step *step = &writer->path->steps.items[share->step];

	if (step->kind == STEP_UNBORN)
		return CAUSE_UNTRACED;
	if (step->kind == STEP_BLOCKED)
		return (int)step->wait->waker;
	if (!share->stack)
		return CAUSE_NOT_SAMPLED;
	if (!share->off_cpu)
		return CAUSE_RUNNING;
	return share->runnable ? CAUSE_RUNNABLE : WAKER_UNKNOWN;
}

/* Adds up the shares from @first up to @end by their causes, and returns their sum. */
static uint64_t add_up_causes(const struct path_writer *writer, size_t first, size_t end,
			      uint64_t times[static CAUSES])
{
	uint64_t sum = 0;

	for (const struct path_share *share = writer->path->shares.items; first < end; first++) {
		times[cause_of(writer, &share[first])] += share[first].length;
		sum += share[first].length;
	}
	return sum;
}

/* Those that have at least a hundredth of the shares from @first up to @end, the largest first. */
static void put_causes(const struct path_writer *writer, size_t first, size_t end)
{
	static const char *const phrases[CAUSES] = {
		[WAKER_UNKNOWN] = "in waits with no known waker",
		[CAUSE_UNTRACED] = "waiting for an untraced process",
		[WAKER_TIMER] = "waiting for a timer",
		[WAKER_DEVICE] = "waiting for a device",
		[WAKER_NETWORK] = "waiting for the network",
		[WAKER_INTERRUPT] = "waiting for an interrupt",
		[CAUSE_RUNNING] = "on a CPU",
		[CAUSE_RUNNABLE] = "waiting for a CPU",
		[CAUSE_NOT_SAMPLED] = "not sampled",
	};
	uint64_t times[CAUSES] = {0};
	const uint64_t sum = add_up_causes(writer, first, end, times);

	if (!sum)
		buffer__puts(writer->out, phrases[CAUSE_NOT_SAMPLED]);
	for (int place = 0; place < CAUSES; place++) {
		int most = 0;

		for (int cause = 0; cause < CAUSES; cause++)
			most = times[cause] > times[most] ? cause : most;
		if (!times[most] || times[most] < sum / 100)
			break;
		buffer__printf(writer->out, "%s%.0f%% %s", place ? ", " : "",
			       report__percent(times[most], sum), phrases[most]);
		times[most] = 0;
	}
}

/* Fills @stacks with the row's time by stack. Returns all its time, or 0 without memory. */
static uint64_t add_up_stacks(const struct critical_path *path, const struct path_row *row,
			      struct table *stacks)
{
	uint64_t all = 0;

	for (size_t i = row->first_share; i < row->end_share; i++) {
		const struct path_share *share = &path->shares.items[i];
		uintptr_t sum =
			(uintptr_t)table__get(stacks, (uintptr_t)share->stack) + share->length;

		if (share->stack && sum && table__put(stacks, (uintptr_t)share->stack, (void *)sum))
			return 0;
		all += share->length;
	}
	return all;
}

/* The stack of a slot if it goes on past the first @depth frames of @like, or NULL. */
static const struct stack *extending(const struct table_slot *slot, const struct stack *like,
				     size_t roots, size_t depth)
{
	const struct stack *stack = slot->value ? (const void *)(uintptr_t)slot->key : NULL;

	return stack && stack->depth > depth &&
			       !memcmp(stack->frames + roots, like->frames + roots,
				       (depth - roots) * sizeof(*stack->frames))
		       ? stack
		       : NULL;
}

/*
 * Of the frames that follow the first @depth of *@like, finds the only one that can have most of
 * their time, by Boyer and Moore's vote. Sets *@like to a stack with it, and returns its time.
 */
static uint64_t find_majority(const struct table *stacks, const struct stack **like, size_t roots,
			      size_t depth)
{
	const struct stack *stack, *leader = NULL;
	uint64_t lead = 0, sum = 0;

	for (size_t i = 0; i < stacks->room; i++) {
		uint64_t time = (uintptr_t)stacks->slots[i].value;

		if (!(stack = extending(&stacks->slots[i], *like, roots, depth)))
			continue;
		if (leader && stack->frames[depth] == leader->frames[depth]) {
			lead += time;
		} else {
			leader = time > lead ? stack : leader;
			lead = time > lead ? time - lead : lead - time;
		}
	}
	for (size_t i = 0; leader && i < stacks->room; i++)
		if ((stack = extending(&stacks->slots[i], *like, roots, depth)) &&
		    stack->frames[depth] == leader->frames[depth])
			sum += (uintptr_t)stacks->slots[i].value;
	*like = leader;
	return sum;
}

/* The deepest call that holds more than half of the row, but not from a program into the kernel. */
static void put_main_place(struct path_writer *writer, const struct path_row *row)
{
	const struct profile *profile = writer->graph->profile;
	struct table stacks = {0};
	const uint64_t all = add_up_stacks(writer->path, row, &stacks);
	const struct stack *best = stacks.count ? profile->stacks.items[0] : NULL;
	const size_t roots = best ? profile__root_count(profile, best) : 0;
	uint64_t most = 0;
	size_t depth = roots;

	for (; best; depth++) {
		const struct stack *next = best;
		const uint64_t time = find_majority(&stacks, &next, roots, depth);

		if (time <= all / 2 ||
		    (depth > roots &&
		     profile__frame_at(profile, next, depth)->kind >= FRAME_KERNEL &&
		     profile__frame_at(profile, next, depth - 1)->kind < FRAME_KERNEL))
			break;
		best = next;
		most = time;
	}
	table__release(&stacks);
	if (!most)
		return;
	if (most < all)
		buffer__printf(&writer->place, "%.0f%% ", report__percent(most, all));
	buffer__puts(&writer->place, "in ");
	wait_text__callers(&writer->place, profile, best, depth, PLACE_WIDTH);
}

static void put_thread(struct buffer *out, const struct path_step *step)
{
	const struct process *process = step->thread ? thread__process(step->thread) : NULL;
	const char *args =
		process && step->pid == step->tid ? process__args(process, step->end - 1) : NULL;

	escape__text(out, args ?: path_step__comm(step, step->end - 1));
	buffer__printf(out, " (%u)", step->tid);
}

static void end_row(struct path_writer *writer, const struct path_row *row)
{
	const struct critical_path *path = writer->path;
	struct path_line line = {path->steps.items[row->first].start - path->from, row->length,
				 .text = buffer__string(writer->out),
				 .place = buffer__string(&writer->place)};
	uint64_t times[CAUSES] = {0};
	const uint64_t sum = add_up_causes(writer, row->first_share, row->end_share, times);

	line.running = report__percent(times[CAUSE_RUNNING] + times[CAUSE_NOT_SAMPLED], sum) / 100;
	line.runnable = report__percent(times[CAUSE_RUNNABLE], sum) / 100;
	writer->take(writer->context, &line);
	writer->out->size = writer->place.size = 0;
}

static void put_row(struct path_writer *writer, const struct path_row *row)
{
	const struct path_step *step = &writer->path->steps.items[row->end - 1];

	put_thread(writer->out, step);
	buffer__puts(writer->out, ": ");
	if (row->end - row->first == 1 && step->kind == STEP_BLOCKED) {
		buffer__puts(writer->out, "waiting for ");
		wait_text__waker(writer->out, writer->graph, step->wait);
	} else {
		put_causes(writer, row->first_share, row->end_share);
	}
	put_main_place(writer, row);
	end_row(writer, row);
}

static void put_short_rows(struct path_writer *writer, struct path_row *rows)
{
	if (rows->length > writer->span / 100) {
		buffer__printf(writer->out, "%zu short steps: ", rows->end - rows->first);
		put_causes(writer, rows->first_share, rows->end_share);
		put_main_place(writer, rows);
	} else if (rows->length) {
		buffer__printf(writer->out, "%zu short step%s", rows->end - rows->first,
			       rows->end - rows->first > 1 ? "s" : "");
	}
	if (rows->length)
		end_row(writer, rows);
	rows->length = 0;
}

static void put_rows(struct path_writer *writer)
{
	struct path_row row = {0}, short_rows = {0};

	while (row.end < writer->path->steps.count) {
		row = row_after(writer, row);
		if (row.length >= writer->least) {
			put_short_rows(writer, &short_rows);
			put_row(writer, &row);
		} else if (short_rows.length) {
			short_rows.end = row.end;
			short_rows.end_share = row.end_share;
			short_rows.length += row.length;
		} else {
			short_rows = row;
		}
	}
	put_short_rows(writer, &short_rows);
}

static uint64_t length_of(const void *length)
{
	return *(const uint64_t *)length;
}

static int choose_least(struct path_writer *writer, size_t most)
{
	ARRAY(uint64_t) lengths = {0};
	struct path_row row = {0};
	int ret = 0;

	writer->least = most ? writer->span / SHORT_PART : 0;
	while (!ret && most && row.end < writer->path->steps.count) {
		row = row_after(writer, row);
		ret = row.length >= writer->least ? array__push(&lengths, row.length) : 0;
	}
	ret = ret ?: radix_sort(&lengths, length_of);
	if (lengths.count > most)
		writer->least = lengths.items[lengths.count - most];
	free(lengths.items);
	return ret;
}

int critical_path__lines(const struct critical_path *path, const struct wait_graph *graph,
			 size_t rows, path_line_fn *take, void *context)
{
	struct buffer text = {0};
	struct path_writer writer = {
		path, graph, &text, path->to - path->from, .take = take, .context = context};
	int ret = choose_least(&writer, rows);

	if (!ret)
		put_rows(&writer);
	ret = ret ?: buffer__status(&text) ?: buffer__status(&writer.place);
	buffer__release(&text);
	buffer__release(&writer.place);
	return ret;
}

static void put_line(void *context, const struct path_line *line)
{
	const struct path_writer *writer = context;

	buffer__printf(writer->out, "%10.3f %10.3f %6.1f%%  %s\n", (double)line->at / NS_PER_MS,
		       (double)line->length / NS_PER_MS,
		       report__percent(line->length, writer->span), line->text);
	if (*line->place)
		buffer__printf(writer->out, "%31s%s\n", "", line->place);
}

int critical_path__table(const struct critical_path *path, const struct wait_graph *graph,
			 size_t rows, struct printer *printer)
{
	struct path_writer writer = {path, graph, &printer->text, .span = path->to - path->from};

	buffer__printf(writer.out, "critical path of thread %u: %.3f ms, from ", path->tid,
		       (double)writer.span / NS_PER_MS);
	wait_text__time(writer.out, path->from);
	buffer__puts(writer.out, " to ");
	wait_text__time(writer.out, path->to);
	buffer__puts(writer.out, "\n");
	put_causes(&writer, 0, path->shares.count);
	buffer__printf(writer.out, "\n\n%10s %10s %7s  step\n", "at ms", "ms", "share");
	return critical_path__lines(path, graph, rows, put_line, &writer);
}
