/* `synthtrace waits --format json`. */
#include "base/json.h"
#include "base/macros.h"
#include "formats/waits/wait_formats.h"

struct wait_writer {
	struct json json;
	const struct wait_graph *graph;
};

static void put_stack(struct wait_writer *writer, const struct stack *stack)
{
	const struct profile *profile = writer->graph->profile;

	json__begin_array(&writer->json, "stack");
	for (size_t level = profile__root_count(profile, stack); level < stack->depth; level++)
		json__string(&writer->json, NULL,
			     frame__distinct_name(profile__frame_at(profile, stack, level)));
	json__end_array(&writer->json);
}

static void put_waker(struct wait_writer *writer, const struct wait *wait)
{
	const struct wakeup wakeup = wait_graph__wakeup(writer->graph, wait);
	struct json *json = &writer->json;

	if (wait->waker == WAKER_UNKNOWN) {
		json__null(json, "waker");
		return;
	}
	json__begin_object(json, "waker");
	json__string(json, "kind", waker__name(wait->waker));
	if (wait->wakeup) {
		json__uint(json, "pid", wait->wakeup->pid);
		json__uint(json, "tid", wait->wakeup->tid);
		json__string(json, "comm", wakeup.comm);
		json__bool(json, "traced", wakeup.traced);
		put_stack(writer, wait->wakeup->stack);
	}
	json__end_object(json);
}

static void put_wait(struct wait_writer *writer, const char *key, const struct wait *wait)
{
	struct json *json = &writer->json;

	json__begin_object(json, key);
	json__uint(json, "pid", wait->pid);
	json__uint(json, "tid", wait->tid);
	json__string(json, "comm", wait_graph__comm(writer->graph, wait));
	json__uint(json, "start", wait->start);
	json__uint(json, "duration", wait__length(wait));
	json__uint(json, "runnable", wait->end - wait->woken);
	if (wait->timeouts)
		json__uint(json, "timeouts", wait->timeouts);
	if (wait->flags & WAIT_BEGAN_EARLIER)
		json__bool(json, "began_earlier", true);
	if (wait->flags & WAIT_UNFINISHED)
		json__bool(json, "unfinished", true);
	put_stack(writer, wait->stack);
	put_waker(writer, wait);
	json__end_object(json);
}

static void put_group(struct wait_writer *writer, const struct wait_group *group)
{
	struct json *json = &writer->json;

	json__begin_object(json, NULL);
	json__uint(json, "count", (uint64_t)MIN(group->count + 0.5, 0x1p63));
	json__uint(json, "total", (uint64_t)MIN(group->total, 0x1p63));
	json__uint(json, "median", group->median);
	json__uint(json, "p99", group->percentile_99);
	json__uint(json, "max", wait__length(group->longest));
	json__bool(json, "estimated", group->estimated);
	json__uint(json, "recorded", group->recorded);
	put_stack(writer, group->longest->stack);
	put_wait(writer, "longest", group->longest);
	json__end_object(json);
}

int wait_report__json(const struct wait_report *report, struct printer *printer)
{
	struct wait_writer writer = {.json = {.out = &printer->text}, .graph = report->graph};
	const size_t count = report->groups ? report->groups->count : report->waits.count;
	struct json *json = &writer.json;

	json__begin_object(json, NULL);
	json__uint(json, "sampled_below", report->graph->sampled_below);
	json__begin_array(json, report->groups ? "groups" : "waits");
	for (size_t i = 0; i < MIN(count, report->rows) && !printer__drain(printer); i++) {
		json__break_line(json, 0);
		if (report->groups)
			put_group(&writer, &report->groups->items[i]);
		else
			put_wait(&writer, NULL, report->waits.items[i]);
	}
	json__end_array(json);
	json__end_object(json);
	buffer__puts(&printer->text, "\n");
	return 0;
}
