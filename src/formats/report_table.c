/* The profile as a table for people: one for each event. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/macros.h"
#include "formats/report.h"
#include "formats/row_columns.h"
#include "profile/stack_filter.h"

struct table_layout {
	const char *unit;
	uint64_t whole;
	uint64_t unit_ns; /* of a weight that is a time, which is shown in milliseconds */
	bool has_totals;
	int count_width;
	struct row_columns columns;
};

static double milliseconds(const struct table_layout *layout, uint64_t weight)
{
	return (double)weight * (double)layout->unit_ns / NS_PER_MS;
}

static void print_share(const struct table_layout *layout, struct counts counts, struct buffer *out)
{
	buffer__printf(out, "%6.2f%% ", report__percent(counts.weight, layout->whole));
	if (layout->unit_ns)
		buffer__printf(out, "%*.1f  ", layout->count_width,
			       milliseconds(layout, counts.weight));
	else
		buffer__printf(out, "%*" PRIu64 "  ", layout->count_width, counts.weight);
}

static void print_function(const struct profile_view *view, const struct rows *rows,
			   struct buffer *out)
{
	buffer__puts(out, view->side == CALLS_CALLERS ? "callers of " : "callees of ");
	escape__text(out, view->function);
	buffer__printf(out, ", which has %.2f%% self and %.2f%% total:\n",
		       report__percent(rows->function.self.weight, rows->sum.weight),
		       report__percent(rows->function.total.weight, rows->sum.weight));
}

static int print_rows(const struct profile *profile, uint32_t event, const struct rows *rows,
		      const struct report_style *style, struct printer *printer)
{
	struct table_layout layout = {profile__unit(profile, event), .whole = rows->sum.weight};
	size_t count = style->rows ? MIN(style->rows, rows->count) : rows->count;
	struct buffer *out = &printer->text;
	int ret = 0;

	layout.has_totals = style->view.side || (profile_view__keys(&style->view) & CODE_KEYS);
	layout.count_width = snprintf(NULL, 0, "%7" PRIu64, layout.whole);
	layout.unit_ns = profile__unit_ns(profile, event);
	if (layout.unit_ns) {
		layout.unit = "ms";
		layout.count_width =
			snprintf(NULL, 0, "%7.1f", milliseconds(&layout, layout.whole));
	}
	row_columns__choose(&layout.columns, profile, &style->view);
	for (size_t i = 0; i < count; i++)
		row_columns__fit(&layout.columns, &rows->items[i]);
	if (style->view.side)
		print_function(&style->view, rows, out);
	buffer__printf(out, "%7s %*s  ", layout.has_totals ? "self" : "share", layout.count_width,
		       layout.unit);
	if (layout.has_totals)
		buffer__printf(out, "%7s %*s  ", "total", layout.count_width, layout.unit);
	row_columns__print(&layout.columns, NULL, out);
	for (size_t i = 0; !ret && i < count; i++) {
		print_share(&layout, rows->items[i].self, out);
		if (layout.has_totals)
			print_share(&layout, rows->items[i].total, out);
		row_columns__print(&layout.columns, &rows->items[i], out);
		ret = printer__drain(printer);
	}
	if (count < rows->count)
		buffer__printf(out, "... and %zu more; --top 0 shows all\n", rows->count - count);
	return row_columns__release(&layout.columns) ?: ret;
}

void report__print_line(void *printer, const char *text, bool heading)
{
	struct buffer *out = &((struct printer *)printer)->text;

	buffer__puts(out, heading ? "\n" : "");
	escape__text(out, text);
	buffer__puts(out, "\n");
}

void report__origin_line(const struct profile *profile, struct buffer *out)
{
	time_t seconds = profile->date / (int64_t)NS_PER_SEC;
	struct tm local;
	char date[64];

	if (!profile->hosts.size && !profile->duration && !profile->date)
		return;
	buffer__puts(out, "recorded");
	if (profile->hosts.size) {
		buffer__puts(out, " on ");
		escape__text(out, profile->hosts.data);
	}
	if (profile->date && localtime_r(&seconds, &local) &&
	    strftime(date, sizeof(date), "%F %T %z", &local))
		buffer__printf(out, " at %s", date);
	if (profile->duration)
		buffer__printf(out, " for %.3f s", (double)profile->duration / 1e9);
	buffer__puts(out, "\n");
}

static void print_total(const struct profile *profile, uint32_t index, struct buffer *out)
{
	const struct profile_event *event = &profile->events.items[index];
	const struct sample_kind *kind = profile_event__kind(event);
	struct counts in_state = {0};

	for (size_t i = 0; kind->state && i < profile->stacks.count; i++) {
		const struct stack *stack = profile->stacks.items[i];

		if (stack->event == index &&
		    profile__frame_at(profile, stack, stack->depth - 1)->kind == FRAME_STATE)
			counts__add(&in_state, stack->counts);
	}
	buffer__puts(out, ", ");
	profile_event__put_amount(event, event->counts.period, out);
	if (kind->total)
		buffer__printf(out, " %s", kind->total);
	if (!in_state.samples)
		return;
	buffer__puts(out, ", ");
	profile_event__put_amount(event, in_state.period, out);
	buffer__printf(out, " of it %s", kind->state);
}

void report__event_line(const struct profile *profile, uint32_t index, struct buffer *out)
{
	const struct profile_event *event = &profile->events.items[index];

	buffer__printf(out, "%" PRIu64 " sample%s of ", event->counts.samples,
		       event->counts.samples == 1 ? "" : "s");
	escape__text(out, event->name);
	if (profile_event__kind(event)->total || event->by_period)
		print_total(profile, index, out);
	buffer__puts(out, "\n");
}

static bool is_below_script(const struct profile *profile, const struct stack *stack)
{
	for (size_t level = stack->depth; level--;)
		if (frame__is_script(profile__frame_at(profile, stack, level)))
			return level + 1 < stack->depth;
	return false;
}

static void suggest_script_frames(const struct profile *profile, uint32_t index, uint64_t whole,
				  struct buffer *out)
{
	struct counts below = {0};

	for (size_t i = 0; i < profile->stacks.count; i++)
		if (profile__selects(profile, index, profile->stacks.items[i]->event) &&
		    is_below_script(profile, profile->stacks.items[i]))
			counts__add(&below, profile->stacks.items[i]->counts);
	if (below.weight > whole / 2)
		buffer__printf(
			out,
			"\n%.0f%% is in the runtime or the kernel; --frames script gives it to the program's own functions\n",
			report__percent(below.weight, whole));
}

/* @index may be SHOWN_EVENTS. */
static int print_event(const struct profile *profile, uint32_t index,
		       const struct report_style *style, struct printer *printer)
{
	struct rows rows;
	int ret = rows__by_key(&rows, profile, index, &style->view);

	for (uint32_t i = 0; i < profile->events.count; i++)
		if (profile__selects(profile, index, i))
			report__event_line(profile, i, &printer->text);
	report__origin_line(profile, &printer->text);
	buffer__puts(&printer->text, "\n");
	if (!ret)
		ret = print_rows(profile, index, &rows, style, printer);
	if (!ret && !style->view.side &&
	    (profile_view__keys(&style->view) & CODE_KEYS & ~(1U << KEY_BINARY)))
		suggest_script_frames(profile, index, rows.sum.weight, &printer->text);
	free(rows.items);
	return ret
		       ?: report__explain_unknown(profile, index, style->verbose,
						  report__print_line, printer);
}

int report__table(const struct profile *profile, const struct report_style *style,
		  struct printer *printer)
{
	bool first = true;
	int ret = 0;

	if (profile->in_microseconds)
		return print_event(profile, SHOWN_EVENTS, style, printer);
	for (uint32_t i = 0; !ret && i < profile->events.count; i++) {
		if (!profile->events.items[i].shown || !profile->events.items[i].counts.samples)
			continue;
		buffer__puts(&printer->text, first ? "" : "\n");
		ret = print_event(profile, i, style, printer);
		first = false;
	}
	if (first)
		buffer__puts(&printer->text, "0 samples\n");
	return ret;
}
