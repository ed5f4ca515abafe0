/* `synthtrace waits` for a terminal. */
#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/macros.h"
#include "formats/waits/wait_formats.h"
#include "formats/waits/wait_text.h"

static double in_ms(double nanoseconds)
{
	return nanoseconds / NS_PER_MS;
}

/* A ">" marks a wait that reaches beyond the recording. */
static void put_length(struct buffer *out, const struct wait *wait)
{
	char text[32];

	snprintf(text, sizeof(text), "%s%.3f",
		 wait->flags & (WAIT_UNFINISHED | WAIT_BEGAN_EARLIER) ? ">" : "",
		 in_ms((double)wait__length(wait)));
	buffer__printf(out, "%11s  ", text);
}

static void put_wait(struct buffer *out, const struct wait_graph *graph, const struct wait *wait)
{
	put_length(out, wait);
	wait_text__time(out, wait->start);
	buffer__puts(out, "  ");
	wait_text__thread(out, graph, wait);
	buffer__printf(out, "\n%13sin ", "");
	wait_text__place(out, graph->profile, wait->stack);
	buffer__printf(out, "\n%13s", "");
	wait_text__ending(out, graph, wait);
	buffer__puts(out, "\n");
}

static void put_number(struct buffer *out, bool estimated, int decimals, double value)
{
	char text[48];

	snprintf(text, sizeof(text), "%s%.*f", estimated ? "~" : "", decimals, value);
	buffer__printf(out, "%10s ", text);
}

static void put_group(struct buffer *out, const struct profile *profile,
		      const struct wait_group *group)
{
	put_number(out, group->estimated, 0, group->count);
	put_number(out, group->estimated, 3, in_ms((double)group->median));
	put_number(out, group->estimated, 3, in_ms((double)group->percentile_99));
	put_length(out, group->longest);
	/* Two groups often differ only far from where they wait. */
	wait_text__callers(out, profile, group->longest->stack, group->longest->stack->depth,
			   2 * (size_t)PLACE_WIDTH);
	buffer__puts(out, group->longest->woken == group->longest->start ? " [runnable]\n" : "\n");
}

static void put_groups(const struct wait_report *report, struct printer *printer)
{
	struct buffer *out = &printer->text;
	bool estimated = false;

	buffer__printf(out, "%10s %10s %10s %11s  place\n", "count", "median ms", "99% ms",
		       "max ms");
	for (size_t i = 0; i < MIN(report->groups->count, report->rows); i++) {
		put_group(out, report->graph->profile, &report->groups->items[i]);
		estimated |= report->groups->items[i].estimated;
		printer__drain(printer);
	}
	if (estimated)
		buffer__puts(
			out,
			"\n~ is estimated from a sample of the waits. The maximum is the longest that was recorded.\n");
}

static void put_input(struct buffer *out, const char *path)
{
	struct buffer word = {0};

	if (!path)
		return;
	escape__shell(&word, path);
	buffer__puts(out, " -i ");
	escape__text(out, buffer__string(&word));
	buffer__release(&word);
}

static void put_waits(const struct wait_report *report, struct printer *printer)
{
	struct buffer *out = &printer->text;
	const struct wait *longest = report->waits.items[0];

	buffer__printf(out, "%11s  start (s), thread\n", "ms");
	for (size_t i = 0; i < MIN(report->waits.count, report->rows); i++) {
		put_wait(out, report->graph, report->waits.items[i]);
		printer__drain(printer);
	}
	buffer__puts(out, "\nWhat held up the first: synthtrace critical-path");
	put_input(out, report->input);
	buffer__printf(out, " -t %u --time ", longest->tid);
	wait_text__time(out, longest->start);
	buffer__puts(out, ",");
	wait_text__time(out, longest->end);
	buffer__puts(out, "\n");
}

int wait_report__table(const struct wait_report *report, struct printer *printer)
{
	const size_t count = report->groups ? report->groups->count : report->waits.count;
	struct buffer *out = &printer->text;

	buffer__printf(out, "%zu wait%s", report->waits.count, report->waits.count == 1 ? "" : "s");
	if (report->groups)
		buffer__printf(out, " in %zu place%s", count, count == 1 ? "" : "s");
	if (count > report->rows)
		buffer__printf(out, "; these are the %zu longest", report->rows);
	if (report->graph->sampled_below)
		buffer__printf(out, ". Waits under %.3g ms were sampled.",
			       in_ms((double)report->graph->sampled_below));
	buffer__puts(out, count ? "\n\n" : "\n");
	if (count)
		(report->groups ? put_groups : put_waits)(report, printer);
	return 0;
}
