/* All of a page's data that is not a column of numbers. */
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/macros.h"
#include "base/version.h"
#include "formats/html/page.h"
#include "profile/stack_filter.h"

#define UNKNOWN_FILES_MAX 100
#define DIGITS 12
#define NO_HUE (-1)

void page__escaped(struct json *json, const char *key, struct buffer *text)
{
	json__string(json, key, buffer__string(text));
	json->out->failed |= text->failed;
	buffer__release(text);
}

void page__text(struct json *json, const char *key, const char *bytes)
{
	struct buffer text = {0};

	escape__text(&text, bytes ?: "");
	page__escaped(json, key, &text);
}

static void write_label(struct json *json, const struct frame *frame)
{
	struct buffer text = {0};

	frame__label(frame, &text);
	page__escaped(json, NULL, &text);
}

static void write_file(struct json *json, const char *key, const struct frame *frame)
{
	struct buffer text = {0};

	frame__describe_file(frame, &text);
	page__escaped(json, key, &text);
}

struct page_category {
	const char *key, *title;
	int hue;
};

static struct page_category category_of(const struct frame *frame)
{
	const struct language_info *language = &languages[frame->language];

	if (page_tree__is_merged(frame))
		return (struct page_category){"merged", "Callers that were merged", NO_HUE};
	switch (frame->kind) {
	case FRAME_ROOT:
		return (struct page_category){"thread", "Thread", NO_HUE};
	case FRAME_USER:
		return (struct page_category){"user", "Native", 30};
	case FRAME_JIT:
		return (struct page_category){"jit", "JIT", 110};
	case FRAME_SCRIPT:
		return (struct page_category){language->key, language->title, language->hue};
	case FRAME_KERNEL:
		return (struct page_category){"kernel", "Kernel", 210};
	case FRAME_TRUNCATED:
		return (struct page_category){"truncated", "Callers that are missing", NO_HUE};
	default:
		return (struct page_category){"runnable", "Waiting for a CPU", 350};
	}
}

static void write_category(struct json *json, const struct frame *frame)
{
	static const char *const choices[] = {[FRAMES_ALL] = "all",
					      [FRAMES_SCRIPT] = "script",
					      [FRAMES_USER] = "user",
					      [FRAMES_KERNEL] = "kernel"};
	const struct page_category category = category_of(frame);

	json__begin_object(json, NULL);
	json__string(json, "key", category.key);
	json__string(json, "title", category.title);
	json__int(json, "hue", category.hue);
	json__begin_array(json, "frames");
	for (size_t choice = 0; choice < ARRAY_SIZE(choices); choice++)
		if (frame_choice__keeps(choice, frame))
			json__string(json, NULL, choices[choice]);
	json__end_array(json);
	json__end_object(json);
}

static void write_plain_name(struct json *json, const struct frame *frame)
{
	if (frame->label || frame->unknown)
		page__text(json, NULL, frame->name);
	else
		json__null(json, NULL);
}

static void write_listed_file(struct json *json, const struct frame *frame)
{
	write_file(json, NULL, frame);
}

static void write_list(struct json *json, const char *key, const struct ranking *list,
		       void (*write)(struct json *json, const struct frame *frame))
{
	json__begin_array(json, key);
	for (size_t i = 0; i < list->count; i++)
		write(json, list->firsts[i]);
	json__end_array(json);
}

/* A stack's last two roots are its thread's id and name. The first is what -s groups those by. */
static void write_tasks(const struct page *page, struct json *json)
{
	enum profile_key group = KEY_PROCESS;

	json__begin_array(json, "tasks");
	for (size_t i = 0; i < page->tasks.count; i++) {
		const struct stack *stack = page->tasks.items[i];
		const uint32_t level = page__thread_level(page->profile, stack);

		group = profile__frame_at(page->profile, stack, 0)->key;
		json__begin_array(json, NULL);
		write_label(json, profile__frame_at(page->profile, stack, 0));
		write_label(json, profile__frame_at(page->profile, stack, level - 1));
		page__text(json, NULL, profile__frame_at(page->profile, stack, level - 1)->name);
		json__end_array(json);
	}
	json__end_array(json);
	json__string(json, "group_key", profile_key__name(group));
}

static void write_event(struct json *json, const struct profile_event *event, bool by_period)
{
	static const char *const units[] = {
		[UNIT_COUNT] = "count", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"};
	const struct sample_kind *kind = profile_event__kind(event);

	json__begin_object(json, NULL);
	page__text(json, "name", event->name);
	json__string(json, "unit", units[kind->unit]);
	json__bool(json, "by_period", by_period);
	json__bool(json, "is_wait", kind->lasts);
	json__end_object(json);
}

static bool has_heap_levels(const struct page *page)
{
	const struct profile *profile = page->profile;
	const int allocated = profile__find_event(profile, KIND_HEAP_ALLOCATED);

	for (size_t i = 0; i < profile->events.count; i++)
		if (profile_event__kind(&profile->events.items[i])->unit == UNIT_BYTES &&
		    !profile->events.items[i].shown)
			return false;
	return !page->comparison && allocated >= 0 &&
	       page__shows(&profile->events.items[allocated]);
}

static void write_events(const struct page *page, struct json *json)
{
	const struct profile *profile = page->sides[0].profile;

	json__begin_array(json, "events");
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];

		if (!page__shows(event))
			continue;
		write_event(json, event,
			    page->comparison ? page->comparison->basis.by_period
					     : event->by_period);
		if (page->comparison)
			break;
	}
	json__end_array(json);
}

static void write_cause(struct json *json, const char *text, const struct frame *frame,
			uint64_t samples)
{
	json__begin_object(json, NULL);
	json__string(json, "text", text);
	if (frame)
		write_file(json, "file", frame);
	json__uint(json, "samples", samples);
	json__end_object(json);
}

/* What the samples of one event lack, and why. */
static int write_flaws(struct json *json, const struct profile *profile, uint32_t index)
{
	const struct profile_event *event = &profile->events.items[index];
	uint64_t others = 0;
	struct rows rows;
	int ret = rows__unknown(&rows, profile, index);

	json__begin_object(json, NULL);
	page__text(json, "name", event->name);
	json__uint(json, "samples", event->counts.samples);
	json__begin_array(json, "truncated");
	for (enum chain_end end = 0; end < CHAIN_ENDS; end++)
		if (chain_end__is_truncated(end) && event->chains[end])
			write_cause(json, chain_end__text(end), NULL, event->chains[end]);
	json__end_array(json);
	json__begin_array(json, "unknown");
	for (size_t i = 0; i < rows.count; i++) {
		const struct row *row = &rows.items[i];

		if (i < UNKNOWN_FILES_MAX)
			write_cause(json, unknown_reason__text(row->frame->unknown), row->frame,
				    row->self.samples);
		else
			others += row->self.samples;
	}
	if (others)
		write_cause(json, "in further files", NULL, others);
	json__end_array(json);
	json__end_object(json);
	free(rows.items);
	return ret;
}

static int write_side(struct json *json, const struct page *page, enum side index)
{
	const struct page_side *side = &page->sides[index];
	const struct profile *profile = side->profile;
	int ret = 0;

	json__begin_object(json, NULL);
	page__text(json, "name", profile->names.data);
	page__text(json, "hosts", profile->hosts.data);
	json__uint(json, "recordings", profile->recordings);
	json__uint(json, "origin", side->times.least);
	json__bool(json, "dated", profile->date && side->times.any);
	json__uint(json, "from", side->from);
	json__uint(json, "to", side->to);
	if (page->comparison)
		json__double(json, "extent", page->comparison->basis.extents[index], DIGITS);
	json__uint(json, "duration", profile->duration);
	json__uint(json, "lost_records", profile->lost_records);
	json__uint(json, "lost_samples", profile->lost_samples);
	json__bool(json, "cut", profile->cut);
	json__begin_array(json, "events");
	for (uint32_t i = 0; !ret && i < profile->events.count; i++)
		if (page__shows(&profile->events.items[i]))
			ret = write_flaws(json, profile, i);
	json__end_array(json);
	json__end_object(json);
	return ret;
}

int page__write_meta(const struct page *page, struct buffer *out)
{
	struct json json = {.out = out};
	int ret = 0;

	json__begin_object(&json, NULL);
	if (page->style->title)
		page__text(&json, "title", page->style->title);
	json__string(&json, "version", SYNTHTRACE_VERSION);
	json__uint(&json, "step", sample_log__step(&page->log));
	json__uint(&json, "merged_samples", page->tree.merged_samples);
	json__string(&json, "per", page->comparison ? comparison__per(page->comparison) : "second");
	json__double(&json, "run_noise", page->comparison ? page->comparison->basis.run_noise : 0,
		     DIGITS);
	json__bool(&json, "has_source", page->style->with_source);
	json__bool(&json, "has_heap_levels", has_heap_levels(page));
	json__bool(&json, "opens_wall", page->profile->in_microseconds);
	json__bool(&json, "opens_inverted", page->style->opens_inverted);
	json__begin_array(&json, "sides");
	for (size_t i = 0; !ret && i < page->side_count; i++)
		ret = write_side(&json, page, i);
	json__end_array(&json);
	json__begin_array(&json, "reasons");
	for (enum unknown_reason reason = 0; reason < UNKNOWN_REASONS; reason++)
		json__string(&json, NULL, unknown_reason__text(reason));
	json__end_array(&json);
	write_events(page, &json);
	write_tasks(page, &json);
	write_list(&json, "categories", &page->lists[LIST_CATEGORIES], write_category);
	write_list(&json, "files", &page->lists[LIST_FILES], write_listed_file);
	write_list(&json, "labels", &page->lists[LIST_FUNCTIONS], write_label);
	write_list(&json, "names", &page->lists[LIST_FUNCTIONS], write_plain_name);
	ret = ret ?: page__write_sources(page, &json) ?: page__write_waits(page, &json);
	json__end_object(&json);
	return ret ?: buffer__status(out);
}
