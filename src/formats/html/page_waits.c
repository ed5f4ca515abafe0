/* A page's longest waits, each with its critical path. */
#include <stdlib.h>

#include "base/clock.h"
#include "formats/html/page.h"
#include "formats/waits/wait_formats.h"
#include "formats/waits/wait_text.h"

/* Each path takes a pass over the samples. */
#define WAITS_MAX 50
/* Otherwise one idle thread's sleeps would fill the list. */
#define WAITS_OF_A_STACK_MAX 5
#define NAMED_STEPS 20
#define TIME_DIGITS 12
#define SHARE_DIGITS 3

static void write_step(void *json, const struct path_line *line)
{
	json__begin_object(json, NULL);
	json__uint(json, "at", line->at);
	json__uint(json, "length", line->length);
	json__double(json, "running", line->running, SHARE_DIGITS);
	json__double(json, "runnable", line->runnable, SHARE_DIGITS);
	json__string(json, "text", line->text);
	json__string(json, "place", line->place);
	json__end_object(json);
}

static int write_path(const struct wait_graph *graph, const struct wait *wait, struct json *json)
{
	struct critical_path path = {0};
	int ret = critical_path__find(&path, graph, wait->tid, wait->start, wait->end);

	json__begin_array(json, "path");
	ret = ret ?: critical_path__lines(&path, graph, NAMED_STEPS, write_step, json);
	json__end_array(json);
	critical_path__release(&path);
	return ret == -ESRCH ? 0 : ret;
}

/* The root stands for a stack that the page does not have. */
static uint32_t node_of(const struct page *page, const struct stack *stack)
{
	const int path = stack ? page->path_of_stack[stack->index] : SAMPLE_LOG_DROPPED;

	return path == SAMPLE_LOG_DROPPED ? 0 : page->tree.paths.items[path].node;
}

/* The profile's date is that of its first sample. */
static double step_at(const struct page *page, uint64_t time)
{
	const struct profile *profile = page->profile;
	const uint64_t offset = profile->date ? (uint64_t)profile->date - profile->times.least : 0;
	const int64_t since = (int64_t)(time + offset - page->sides[0].times.least * NS_PER_MS);

	return (double)since / (double)(sample_log__step(&page->log) * NS_PER_MS);
}

static int write_wait(const struct page *page, const struct wait_graph *graph,
		      const struct wait *wait, struct json *json)
{
	struct buffer text = {0};
	int ret;

	json__begin_object(json, NULL);
	json__double(json, "from", step_at(page, wait->start), TIME_DIGITS);
	json__uint(json, "length", wait__length(wait));
	json__bool(json, "is_cut", wait->flags & (WAIT_UNFINISHED | WAIT_BEGAN_EARLIER));
	json__uint(json, "task", page->task_of_path[page->path_of_stack[wait->stack->index]]);
	json__uint(json, "node", node_of(page, wait->stack));
	json__uint(json, "waker_node", node_of(page, wait->wakeup ? wait->wakeup->stack : NULL));
	wait_text__place(&text, graph->profile, wait->stack);
	page__escaped(json, "place", &text);
	wait_text__ending(&text, graph, wait);
	page__escaped(json, "ending", &text);
	ret = write_path(graph, wait, json);
	json__end_object(json);
	return ret;
}

static int write_longest(const struct page *page, const struct wait_graph *graph, struct json *json)
{
	static const struct profile_filter all = {.to = UINT64_MAX};
	const struct stack *listed[WAITS_MAX];
	wait_list waits = {0};
	int ret = wait_list__longest(graph, &all, &waits);

	for (size_t i = 0, count = 0; !ret && i < waits.count && count < WAITS_MAX; i++) {
		const struct wait *wait = waits.items[i];
		size_t alike = 0;

		for (size_t other = 0; other < count; other++)
			alike += listed[other] == wait->stack;
		if (alike == WAITS_OF_A_STACK_MAX || !node_of(page, wait->stack))
			continue;
		listed[count++] = wait->stack;
		ret = write_wait(page, graph, wait, json);
	}
	free(waits.items);
	return ret;
}

int page__write_waits(const struct page *page, struct json *json)
{
	const struct timeline *timeline = page->style->timeline;
	struct wait_graph graph = {0};
	int ret = 0;

	json__begin_array(json, "waits");
	if (timeline && timeline->facts.count)
		ret = wait_graph__build(&graph, page->profile, timeline)
			      ?: write_longest(page, &graph, json);
	json__end_array(json);
	wait_graph__release(&graph);
	return ret;
}
