/* A comparison as a table for people. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/macros.h"
#include "formats/diff.h"
#include "formats/row_columns.h"

struct diff_layout {
	const struct comparison *comparison;
	struct row_columns columns;
	bool has_totals;
	int amount_width;
};

static void print_side(const struct comparison *comparison, enum side side, struct buffer *out)
{
	const struct profile *profile = comparison->profiles[side];
	size_t size;

	buffer__printf(out, "%-8s", side__name(side));
	escape__text(out, profile->names.data);
	if (profile->recordings > 1)
		buffer__printf(out, " (%zu recordings)", profile->recordings);
	buffer__puts(out, ", ");
	size = out->size;
	report__origin_line(profile, out);
	if (out->size == size && !out->failed) {
		out->size -= strlen(", ");
		buffer__puts(out, "\n");
	}
	for (uint32_t i = 0; i < profile->events.count; i++) {
		if (!profile->events.items[i].shown)
			continue;
		buffer__printf(out, "%8s", "");
		report__event_line(profile, i, out);
	}
}

const char *diff__unit(const struct comparison *comparison)
{
	if (comparison__is_of_time(comparison))
		return "ms";
	if (!comparison->basis.by_period)
		return "samples";
	return comparison__kind(comparison)->unit == UNIT_BYTES ? "bytes" : "events";
}

double diff__amount(const struct comparison *comparison, enum side side,
		    const struct counts *counts)
{
	return change_basis__time(&comparison->basis, side, counts) /
	       (comparison__is_of_time(comparison) ? NS_PER_MS : 1);
}

static void print_change(const struct diff_layout *layout, const struct share_change *change,
			 const struct counts counts[SIDES], struct buffer *out)
{
	if (share_change__size(change))
		buffer__printf(out, "%+8.2f%%%c", 100 * share_change__size(change),
			       share_change__is_significant(change) ? ' ' : '~');
	else
		buffer__printf(out, "%8.2f%% ", 0.0);
	for (enum side side = BEFORE; side < SIDES; side++)
		buffer__printf(out, " %*.1f", layout->amount_width,
			       diff__amount(layout->comparison, side, &counts[side]));
	buffer__puts(out, "  ");
}

static void print_row(struct diff_layout *layout, const struct compared_row *row,
		      struct buffer *out)
{
	print_change(layout, &row->self_change, row->self, out);
	if (layout->has_totals)
		print_change(layout, &row->total_change, row->total, out);
	row_columns__print(&layout->columns, &row->row, out);
}

static void print_titles(const struct diff_layout *layout, const char *change, struct buffer *out)
{
	buffer__printf(out, "%9s  %*s %*s  ", change, layout->amount_width, side__name(BEFORE),
		       layout->amount_width, side__name(AFTER));
}

static void print_heading(struct diff_layout *layout, struct buffer *out)
{
	const struct comparison *comparison = layout->comparison;
	const double before = diff__amount(comparison, BEFORE, &comparison->basis.wholes[BEFORE]);
	const double after = diff__amount(comparison, AFTER, &comparison->basis.wholes[AFTER]);
	const struct profile_view *view = comparison->view;

	layout->amount_width = snprintf(NULL, 0, "%6.1f", MAX(before, after));
	buffer__printf(out, "%s per %s: %.1f before, %.1f after, %+.2f%%\n\n",
		       diff__unit(comparison), comparison__per(comparison), before, after,
		       100 * (after / before - 1));
	if (view->side) {
		buffer__puts(out, view->side == CALLS_CALLERS ? "callers of " : "callees of ");
		escape__text(out, view->function);
		buffer__puts(out, ":\n");
	}
	print_titles(layout, layout->has_totals ? "self" : "change", out);
	if (layout->has_totals)
		print_titles(layout, "total", out);
	row_columns__print(&layout->columns, NULL, out);
}

static void print_legend(const struct diff_layout *layout, struct buffer *out)
{
	const struct comparison *comparison = layout->comparison;
	const struct compared_row *first = comparison->rows.items;

	buffer__printf(
		out,
		"\nRows are in %s per %s, and changes in percent of the whole before; ~ marks noise.\n",
		diff__unit(comparison), comparison__per(comparison));
	if (first && !share_change__is_significant(&first->self_change) &&
	    !share_change__is_significant(&first->total_change))
		buffer__puts(out, "No row changed by more than noise.\n");
	if (!comparison->has_totals && (layout->columns.keys & CODE_KEYS))
		buffer__printf(
			out, "There are no totals, since call chains were not recorded %s.\n",
			side__name(comparison->profiles[BEFORE]->lacks_chains ? BEFORE : AFTER));
}

int diff__table(const struct comparison *comparison, const struct report_style *style,
		struct printer *printer)
{
	const size_t all = comparison->rows.count,
		     count = style->rows ? MIN(style->rows, all) : all;
	struct diff_layout layout = {.comparison = comparison};
	struct buffer *out = &printer->text;
	int ret = 0;

	row_columns__choose(&layout.columns, &comparison->both, comparison->view);
	layout.has_totals = comparison->has_totals &&
			    (comparison->view->side || (layout.columns.keys & CODE_KEYS));
	for (size_t i = 0; i < count; i++)
		row_columns__fit(&layout.columns, &comparison->rows.items[i].row);
	print_side(comparison, BEFORE, out);
	print_side(comparison, AFTER, out);
	print_heading(&layout, out);
	for (size_t i = 0; !ret && i < count; i++) {
		print_row(&layout, &comparison->rows.items[i], out);
		ret = printer__drain(printer);
	}
	if (count < all)
		buffer__printf(out, "... and %zu more; --top 0 shows all\n", all - count);
	print_legend(&layout, out);
	ret = row_columns__release(&layout.columns) ?: ret;
	return ret ?: diff__explain_binaries(comparison, report__print_line, printer);
}
