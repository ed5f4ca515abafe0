/* The whole profile as one JSON object, with a line for each row, stack and frame. */
#include "formats/report_json.h"

#include <stdlib.h>

#include "base/clock.h"
#include "formats/report.h"

void report_json__text(struct json *json, const char *key, const char *text)
{
	json__string(json, key, text && *text ? text : NULL);
}

static void print_binary(struct json *json, const struct frame *frame)
{
	char id[2 * BUILD_ID_MAX + 1];

	report_json__text(json, "binary", frame->file);
	report_json__text(json, "build_id", build_id__format(&frame->build_id, id));
}

static void print_id(struct json *json, const struct frame *frame)
{
	json__int(json, frame->key == KEY_PROCESS ? "pid" : profile_key__name(frame->key),
		  (int)frame->id);
}

static void print_source_line(struct json *json, const struct frame *frame)
{
	report_json__text(json, "file", frame->line_file);
	if (frame->line)
		json__uint(json, "line", frame->line);
	else
		json__null(json, "line");
}

/* A symbol comes with its binary and a tid with its thread, but no member comes twice. */
void report_json__keys(struct json *json, const struct profile *profile,
		       const struct profile_view *view, const struct row *row)
{
	unsigned int keys = profile_view__keys(view);
	enum profile_key named = keys & 1U << KEY_SYMBOL ? KEY_SYMBOL : KEY_FUNCTION;

	for (const enum profile_key *key = view->keys; *key; key++) {
		const struct frame *frame = row__frame(row, profile, *key);

		if ((*key == KEY_BINARY && (keys & 1U << named)) ||
		    (*key == KEY_THREAD && (keys & 1U << KEY_TID)))
			continue;
		if (*key == KEY_BINARY)
			print_binary(json, frame);
		else if (*key == KEY_LINE)
			print_source_line(json, frame);
		else if (*key == KEY_CPU)
			print_id(json, frame);
		else
			report_json__text(json,
					  profile_key__name(*key == KEY_TID ? KEY_THREAD : *key),
					  frame->name);
		if ((*key == KEY_SYMBOL || *key == KEY_FUNCTION) && frame->label)
			report_json__text(json, *key == named ? "label" : "function_label",
					  frame->label);
		if (*key == named ||
		    (*key == KEY_LINE && !frame->line && (keys & CODE_KEYS) == 1U << KEY_LINE))
			print_binary(json, frame);
		if ((*key == KEY_PROCESS || *key == KEY_TID) && !view->without_ids)
			print_id(json, frame);
	}
}

static void print_counts(struct json *json, const struct row *row)
{
	json__uint(json, "self", row->self.samples);
	json__uint(json, "total", row->total.samples);
	json__uint(json, "self_period", row->self.period);
	json__uint(json, "total_period", row->total.period);
}

static void begin_item(struct json *json)
{
	json__break_line(json, 4);
	json__begin_object(json, NULL);
}

/* An event without samples takes fewer lines. */
static void begin_list(struct json *json, const char *key, const struct profile_event *event)
{
	if (event->counts.samples)
		json__break_line(json, 3);
	json__begin_array(json, key);
}

static int print_rows(struct json *json, const struct profile *profile, uint32_t index,
		      const struct report_style *style, struct printer *printer)
{
	const struct profile_event *event = &profile->events.items[index];
	struct rows rows = {0};
	int ret = event->counts.samples ? rows__by_key(&rows, profile, index, &style->view) : 0;

	if (style->view.side && event->counts.samples) {
		json__break_line(json, 3);
		json__begin_object(json,
				   style->view.side == CALLS_CALLERS ? "callers_of" : "callees_of");
		report_json__text(json, "symbol", style->view.function);
		print_counts(json, &rows.function);
		json__end_object(json);
	}
	begin_list(json, "rows", event);
	for (size_t i = 0; !ret && i < rows.count && (!style->rows || i < style->rows); i++) {
		begin_item(json);
		report_json__keys(json, profile, &style->view, &rows.items[i]);
		print_counts(json, &rows.items[i]);
		json__end_object(json);
		ret = printer__drain(printer);
	}
	json__end_array(json);
	free(rows.items);
	return ret;
}

static int print_unknown(struct json *json, const struct profile *profile, uint32_t event)
{
	struct rows rows;
	int ret = rows__unknown(&rows, profile, event);

	json__uint(json, "unknown_samples", rows.sum.samples);
	json__break_line(json, 3);
	json__begin_array(json, "unknown");
	for (size_t i = 0; i < rows.count; i++) {
		begin_item(json);
		report_json__text(json, "reason",
				  unknown_reason__key(rows.items[i].frame->unknown));
		print_binary(json, rows.items[i].frame);
		json__uint(json, "samples", rows.items[i].self.samples);
		json__end_object(json);
	}
	json__end_array(json);
	free(rows.items);
	return ret;
}

static int print_stacks(struct json *json, const struct profile *profile, uint32_t event,
			struct printer *printer)
{
	struct ranked_stacks stacks;
	int ret = ranked_stacks__make(&stacks, profile, event, NULL);

	begin_list(json, "stacks", &profile->events.items[event]);
	for (size_t i = 0; !ret && i < stacks.count; i++) {
		const struct stack *stack = stacks.items[i].stack;
		struct json frames = {.out = json->out};

		begin_item(json);
		json__uint(json, "samples", stack->counts.samples);
		json__uint(json, "period", stack->counts.period);
		json__begin_array(json, "frames");
		for (size_t level = 0; level < stack->depth; level++)
			json__uint(&frames, NULL, stack->frames[level]);
		json__end_array(json);
		json__end_object(json);
		ret = printer__drain(printer);
	}
	json__end_array(json);
	free(stacks.items);
	return ret;
}

void report_json__chains(struct json *json, const uint64_t chains[static CHAIN_ENDS])
{
	json__begin_object(json, "chains");
	for (enum chain_end end = CHAIN_WHOLE; end < CHAIN_ENDS; end++)
		json__uint(json, chain_end__key(end), chains[end]);
	json__end_object(json);
}

static int print_event(struct json *json, const struct profile *profile, uint32_t index,
		       const struct report_style *style, struct printer *printer)
{
	const struct profile_event *event = &profile->events.items[index];
	int ret;

	json__break_line(json, 2);
	json__begin_object(json, NULL);
	report_json__text(json, "name", event->name);
	json__uint(json, "samples", event->counts.samples);
	json__uint(json, "period", event->counts.period);
	json__string(json, "weight", event->by_period ? "period" : "samples");
	report_json__chains(json, event->chains);
	ret = print_unknown(json, profile, index)
		      ?: print_rows(json, profile, index, style, printer);
	ret = ret ?: print_stacks(json, profile, index, printer);
	json__end_object(json);
	return ret;
}

static void print_frame(struct json *json, const struct frame *frame)
{
	static const char *const kinds[] = {[FRAME_USER] = "user",
					    [FRAME_STATE] = "runnable",
					    [FRAME_JIT] = "jit",
					    [FRAME_KERNEL] = "kernel",
					    [FRAME_TRUNCATED] = "truncated"};

	begin_item(json);
	report_json__text(json, "kind", frame->kind == FRAME_SCRIPT ? languages[frame->language].key : kinds[frame->kind] ?: profile_key__name(frame->key));
	report_json__text(json, "name", frame->name);
	if (frame->label)
		report_json__text(json, "label", frame->label);
	if (frame->kind != FRAME_ROOT)
		print_binary(json, frame);
	if (frame->inlined)
		json__bool(json, "inlined", true);
	if (frame->line)
		print_source_line(json, frame);
	if (frame->unknown)
		report_json__text(json, "unknown", unknown_reason__key(frame->unknown));
	if (frame->key == KEY_PROCESS || frame->key == KEY_TID || frame->key == KEY_CPU)
		print_id(json, frame);
	json__end_object(json);
}

void report_json__origin(struct json *json, const struct profile *profile)
{
	time_t seconds = profile->date / (int64_t)NS_PER_SEC;
	char date[64] = "";
	struct tm utc;

	if (profile->date && gmtime_r(&seconds, &utc))
		strftime(date, sizeof(date), "%FT%TZ", &utc);
	json__break_line(json, 1);
	report_json__text(json, "host", profile->hosts.data);
	report_json__text(json, "date", date);
	json__uint(json, "duration_ns", profile->duration);
}

void report_json__sort(struct json *json, const struct profile_view *view)
{
	struct buffer keys = {0};

	for (const enum profile_key *key = view->keys; *key; key++)
		buffer__printf(&keys, "%s%s", keys.size ? "," : "", profile_key__name(*key));
	json__string(json, "sort", buffer__string(&keys));
	json->out->failed |= keys.failed;
	buffer__release(&keys);
}

int report__json(const struct profile *profile, const struct report_style *style,
		 struct printer *printer)
{
	struct json json = {&printer->text,
			    .layout = style->one_line ? JSON_SPACED_LINE : JSON_SPACED};
	int ret = 0;

	json__begin_object(&json, NULL);
	json__uint(&json, "samples", profile->samples);
	json__uint(&json, "lost_records", profile->lost_records);
	json__uint(&json, "lost_samples", profile->lost_samples);
	json__bool(&json, "cut", profile->cut);
	report_json__sort(&json, &style->view);
	report_json__origin(&json, profile);
	json__break_line(&json, 1);
	json__begin_array(&json, "events");
	for (uint32_t i = 0; !ret && i < profile->events.count; i++)
		if (profile->events.items[i].shown)
			ret = print_event(&json, profile, i, style, printer);
	json__end_array(&json);
	json__break_line(&json, 1);
	json__begin_array(&json, "frames");
	for (size_t i = 0; !ret && i < profile->frames.count; i++) {
		print_frame(&json, profile->frames.items[i]);
		ret = printer__drain(printer);
	}
	json__end_array(&json);
	json__end_object(&json);
	buffer__puts(json.out, "\n");
	return ret;
}
