#include "top/top_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/macros.h"
#include "profile/select.h"
#include "session/intervals.h"

#define FRAMES_KEPT_MAX 3000000

const struct top_tab top_tabs[TOP_TABS] = {
	{KEY_SYMBOL, "symbols", "symbol"},     {KEY_BINARY, "binaries", "binary"},
	{KEY_PROCESS, "processes", "process"}, {KEY_CGROUP, "cgroups", "cgroup"},
	{KEY_TID, "threads", "thread"},	       {KEY_THREAD, "names", "thread name"},
};

static void forget_from(struct top_view *view, size_t first)
{
	for (size_t i = first; i < TOP_WINDOW_MAX; i++) {
		intervals__free_profile(view->recent[i]);
		view->recent[i] = NULL;
	}
}

static size_t count_frames(const struct profile *interval)
{
	size_t frames = 0;

	for (size_t i = 0; i < interval->stacks.count; i++)
		frames += interval->stacks.items[i]->depth;
	return frames;
}

/* Each update goes through all that is kept, and keys wait for it. The newest always stays. */
static void limit_frames(struct top_view *view)
{
	size_t frames = count_frames(view->recent[0]), kept = 1;

	while (kept < TOP_WINDOW_MAX && view->recent[kept] &&
	       (frames += count_frames(view->recent[kept])) <= FRAMES_KEPT_MAX)
		kept++;
	forget_from(view, kept);
}

void top_view__add(struct top_view *view, struct profile *interval)
{
	view->lost_records += interval->lost_records;
	view->lost_samples += interval->lost_samples;
	if (view->paused) {
		view->has_gap = true;
		intervals__free_profile(interval);
		return;
	}
	forget_from(view, view->has_gap ? 0 : view->window - 1);
	view->has_gap = false;
	for (size_t i = view->window - 1; i; i--)
		view->recent[i] = view->recent[i - 1];
	view->recent[0] = interval;
	limit_frames(view);
	view->stale = true;
}

void top_view__name(const struct frame *frame, enum profile_key key, struct buffer *out)
{
	const char *slash = strrchr(frame->file, '/');

	if (key == KEY_SYMBOL)
		frame__label(frame, out);
	else if (key != KEY_BINARY)
		escape__text(out, frame->name);
	else if (!strcmp(frame->file, IMAGE_NAME_KERNEL))
		buffer__puts(out, "[kernel]");
	else if (slash && frame->kind != FRAME_JIT)
		escape__text(out, slash + 1);
	else
		escape__text(out, *frame->file ? frame->file : FRAME_NAME_UNKNOWN);
}

static bool is_same_row(const struct frame *a, const struct frame *b, enum profile_key key)
{
	if (a->key != b->key)
		return false;
	return !(key == KEY_BINARY ? frame_order__by_binary : frame_order__by_function)(a, b, NULL);
}

static bool passes_filter(const struct top_page *page, const struct frame *frame)
{
	char id[16];

	if (!*page->filter)
		return true;
	if (frame->key != (page->key < KEY_THREAD ? KEY_NONE : page->key))
		return false;
	snprintf(id, sizeof(id), "%u", frame->id);
	return (page->key != KEY_BINARY && strcasestr(frame__distinct_name(frame), page->filter)) ||
	       strcasestr(frame->file, page->filter) || (frame->id && !strcmp(id, page->filter));
}

static bool has_row(const struct profile *profile, const struct stack *stack,
		    const struct top_page *page)
{
	for (size_t level = 0; level < stack->depth; level++)
		if (is_same_row(profile__frame_at(profile, stack, level), page->opened,
				page->opened_by))
			return true;
	return false;
}

/* An opened process, thread or cgroup narrows the samples, so that shares are shares of it. */
static bool is_in_scope(const struct profile *profile, const struct stack *stack,
			const void *context)
{
	const struct top_view *view = context;

	for (size_t i = 1; i <= view->depth; i++)
		if (view->pages[i].opened_by >= KEY_THREAD &&
		    !has_row(profile, stack, &view->pages[i]))
			return false;
	return stack->event == view->event;
}

static bool is_behind_rows(const struct profile *profile, const struct stack *stack,
			   const void *context)
{
	const struct top_view *view = context;
	const struct top_page *page = &view->pages[view->depth];
	size_t level = 0;

	while (level < stack->depth &&
	       !passes_filter(page, profile__frame_at(profile, stack, level)))
		level++;
	return level < stack->depth && is_in_scope(profile, stack, view) &&
	       (!page->opened || has_row(profile, stack, page));
}

static int add_up(const struct top_view *view, struct profile *profile, bool behind_rows)
{
	const struct selection selection = {1U << view->pages[view->depth].key,
					    behind_rows ? is_behind_rows : is_in_scope, view};
	int ret = 0;

	for (size_t i = 0; !ret && i < view->window && view->recent[i]; i++) {
		ret = profile__add_selected(profile, view->recent[i], &selection);
		profile->date = view->recent[i]->date;
		profile->duration += view->recent[i]->duration;
		if (profile_event__kind(&view->recent[i]->events.items[view->event])->is_level)
			break;
	}
	return ret ?: profile__prepare(profile, WEIGHT_AUTO);
}

int top_view__stacks(const struct top_view *view, struct profile *profile)
{
	return add_up(view, profile, true);
}

static int add_rows(struct top_view *view, const struct profile_view *wanted)
{
	const struct top_page *page = top_view__page(view);
	bool in_binary = page->opened_by == KEY_BINARY && page->key == KEY_SYMBOL;
	struct rows rows;
	int ret = rows__by_key(&rows, &view->profile, view->event, wanted);

	for (size_t i = 0; !ret && i < rows.count; i++)
		if (passes_filter(page, rows.items[i].frame) &&
		    (!in_binary || is_same_row(rows.items[i].frame, page->opened, KEY_BINARY)))
			ret = array__push(&view->rows, rows.items[i]);
	view->sum = rows.sum;
	view->function = rows.function;
	free(rows.items);
	return ret;
}

static int add_calls(struct top_view *view, const struct frame *function)
{
	struct profile_view wanted = {
		{KEY_SYMBOL}, true, CALLS_CALLERS, "", .file = function->file};
	int ret;

	/* Its label depends on which of its namesakes have samples just now. */
	for (size_t i = 0; i < view->profile.frames.count; i++)
		if (is_same_row(view->profile.frames.items[i], function, KEY_SYMBOL))
			wanted.function = frame__distinct_name(view->profile.frames.items[i]);
	ret = add_rows(view, &wanted);
	view->callers = view->rows.count;
	wanted.side = CALLS_CALLEES;
	return ret ?: add_rows(view, &wanted);
}

static void weigh_kinds(struct top_view *view)
{
	view->kernel_weight = view->unknown_weight = 0;
	for (size_t i = 0; i < view->profile.stacks.count; i++) {
		const struct stack *stack = view->profile.stacks.items[i];
		const struct frame *leaf =
			profile__frame_at(&view->profile, stack, stack->depth - 1);

		view->kernel_weight += leaf->kind == FRAME_KERNEL ? stack->counts.weight : 0;
		view->unknown_weight += leaf->unknown ? stack->counts.weight : 0;
	}
}

/* A recursive function is among both callers and callees, so the search starts on its side. */
static void follow_selection(struct top_view *view, bool among_callees)
{
	struct top_page *page = top_view__page(view);

	for (size_t i = 0; page->selected && i < view->rows.count; i++) {
		size_t at = (i + (among_callees ? view->callers : 0)) % view->rows.count;

		if (is_same_row(view->rows.items[at].frame, page->selected, page->key)) {
			page->cursor = at;
			break;
		}
	}
	page->cursor = MIN(page->cursor, MAX(view->rows.count, 1) - 1);
}

int top_view__update(struct top_view *view)
{
	const struct top_page *page = top_view__page(view);
	bool among_callees = page->cursor >= view->callers;
	int ret;

	if (!view->stale)
		return 0;
	view->stale = false;
	view->rows.count = view->callers = 0;
	profile__reset(&view->profile);
	ret = add_up(view, &view->profile, false);
	if (ret)
		return ret;
	ret = top_page__lists_calls(page)
		      ? add_calls(view, page->opened)
		      : add_rows(view,
				 &(struct profile_view){{page->key}, .by_total = view->by_total});
	weigh_kinds(view);
	follow_selection(view, among_callees);
	return ret;
}

/* Without memory for the copy, the cursor only stays in its place. */
static void select_row(struct top_page *page, size_t cursor, const struct frame *frame)
{
	free(page->selected);
	page->selected = frame ? frame__copy(frame) : NULL;
	page->cursor = cursor;
}

void top_view__move(struct top_view *view, long rows)
{
	struct top_page *page = top_view__page(view);
	long cursor = MIN((long)page->cursor + rows, (long)view->rows.count - 1);

	/* At the top, the cursor stays on whatever is hottest. */
	if (cursor <= 0)
		select_row(page, 0, NULL);
	else
		select_row(page, (size_t)cursor, view->rows.items[cursor].frame);
}

static void close_page(struct top_page *page)
{
	free(page->opened);
	free(page->selected);
	*page = (struct top_page){0};
}

void top_view__back(struct top_view *view)
{
	struct top_page *page = top_view__page(view);

	if (*page->filter)
		*page->filter = '\0';
	else if (view->depth)
		close_page(&view->pages[view->depth--]);
}

void top_view__switch(struct top_view *view, enum profile_key key)
{
	while (view->depth && top_view__page(view)->opened_by < KEY_THREAD)
		close_page(&view->pages[view->depth--]);
	top_view__page(view)->key = key;
	*top_view__page(view)->filter = '\0';
	select_row(top_view__page(view), 0, NULL);
}

void top_view__open(struct top_view *view)
{
	struct top_page *page = top_view__page(view), next = {KEY_SYMBOL, .opened_by = page->key};
	const struct frame *frame = view->rows.count ? view->rows.items[page->cursor].frame : NULL;

	/* FRAMES_MAX marks the row for samples that have no caller. */
	if (!frame || frame->index == FRAMES_MAX || !(next.opened = frame__copy(frame)))
		return;
	select_row(page, page->cursor, frame);
	if (view->depth + 1 < TOP_DEPTH_MAX)
		view->depth++;
	else
		close_page(page);
	*top_view__page(view) = next;
}

void top_view__path(const struct top_view *view, struct buffer *out)
{
	const char *filter = view->pages[view->depth].filter;

	for (size_t i = 1; i <= view->depth; i++) {
		const struct top_page *page = &view->pages[i];

		/* Of a walk along calls, only the last function decides what is shown. */
		if (top_page__lists_calls(page) && i < view->depth)
			continue;
		buffer__puts(out, " > ");
		top_view__name(page->opened,
			       page->opened_by == KEY_BINARY ? KEY_BINARY : KEY_SYMBOL, out);
	}
	if (*filter) {
		buffer__puts(out, " > /");
		escape__text(out, filter);
	}
}

void top_view__release(struct top_view *view)
{
	forget_from(view, 0);
	for (size_t i = 0; i <= view->depth; i++)
		close_page(&view->pages[i]);
	profile__release(&view->profile);
	free(view->rows.items);
}
