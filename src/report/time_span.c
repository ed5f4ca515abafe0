#include "report/time_span.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "report/timestamp.h"

#define DAY_NS (SECS_PER_DAY * NS_PER_SEC)
/* A local day differs from UTC's by one at most, and a span may start on the day before. */
#define DAYS_AROUND 2

/* Looks for the time at which a span of clock times is nearest to some recording. */
struct span_search {
	const struct time_span *span;
	const struct input_set *set;
	struct resolved_span *resolved;
	struct time_range best;
	uint64_t distance; /* of ->best; UINT64_MAX while there is none */
};

static uint64_t clamp(__int128 time)
{
	return time < 0 ? 0 : (uint64_t)MIN(time, (__int128)UINT64_MAX);
}

/*
 * The time that a recording covers; if it does not say, from its first sample to its last. False if
 * there is none, or it cannot be put on the span's clock.
 */
static bool find_covered(const struct resolved_span *resolved,
			 const struct perfdata_outline *outline, struct time_range *covered)
{
	const __int128 offset = resolved->on_wall_clock ? outline->wall_offset : 0;
	struct bounds times = {outline->has_samples, outline->first, outline->last};

	if (outline->span.to) {
		bounds__add(&times, outline->span.from);
		bounds__add(&times, outline->span.to);
	}
	*covered = (struct time_range){clamp(times.least + offset), clamp(times.most + offset)};
	return outline->has_times && times.any && (offset || !resolved->on_wall_clock);
}

static struct bounds find_extent(const struct resolved_span *resolved, const struct input_set *set,
				 bool of_samples)
{
	struct bounds extent = {0};
	struct time_range covered;

	for (size_t i = 0; i < set->recordings.count; i++) {
		struct perfdata_outline outline = set->recordings.items[i].outline;

		if (of_samples)
			outline.span = (struct stretch){0};
		if (find_covered(resolved, &outline, &covered)) {
			bounds__add(&extent, covered.from);
			bounds__add(&extent, covered.to);
		}
	}
	return extent;
}

struct bounds resolved_span__extent(const struct resolved_span *resolved,
				    const struct input_set *set)
{
	return find_extent(resolved, set, false);
}

static uint64_t distance_between(struct time_range a, struct time_range b)
{
	return MAX(a.from, b.from) - MIN(MAX(a.from, b.from), MIN(a.to, b.to));
}

/* Of those that are equally near, the last one stays. An open span counts by its one end. */
static void consider(struct span_search *search, struct time_range range)
{
	const struct time_range ends = {range.from ?: range.to,
					range.to == UINT64_MAX ? range.from : range.to};
	uint64_t distance = UINT64_MAX - 1;
	struct time_range covered;

	for (size_t i = 0; distance && i < search->set->recordings.count; i++)
		if (find_covered(search->resolved, &search->set->recordings.items[i].outline,
				 &covered))
			distance = MIN(distance, distance_between(ends, covered));
	search->resolved->ambiguous |= !distance && !search->distance;
	if (distance <= search->distance) {
		search->best = range;
		search->distance = distance;
	}
}

/* The nearest instant of @time after @other, or before it. 0 if there is none. */
static uint64_t find_other_end(const struct clock_time *time, uint64_t other, bool after)
{
	const int64_t near = time->has_date ? time->day : (int64_t)(other / DAY_NS);
	const int64_t around = time->has_date ? 0 : DAYS_AROUND;
	uint64_t found = 0, instants[2];

	for (int64_t day = near - around; day <= near + around; day++) {
		size_t count = clock_time__instants(time, day, instants);

		for (size_t i = 0; i < count; i++)
			if (after ? instants[i] > other && !found : instants[i] < other)
				found = instants[i];
	}
	return found;
}

/* A day does not always have 24 hours. */
static uint64_t end_of_unit(const struct clock_time *time, uint64_t start)
{
	uint64_t next[2];

	return time->unit == DAY_NS && clock_time__instants(time, time->day + 1, next)
		       ? next[0]
		       : start + time->unit;
}

/* @anchor is the end of the span that lies on @day. The end of a span is not a part of it. */
static void search_day(struct span_search *search, const struct clock_time *anchor, int64_t day)
{
	const struct time_span *span = search->span;
	uint64_t instants[2];
	size_t count = clock_time__instants(anchor, day, instants);

	for (size_t i = 0; i < count; i++) {
		uint64_t from = instants[i], to = instants[i];

		if (span->is_single)
			to = end_of_unit(anchor, from);
		else if (anchor == &span->from)
			to = span->to.unit ? find_other_end(&span->to, from, true) : 0;
		else
			from = span->from.unit ? find_other_end(&span->from, to, false) : 0;
		if ((from || !span->from.unit) && (to || !span->to.unit))
			consider(search, (struct time_range){from, to - 1});
	}
}

static bool is_skipped(const struct clock_time *time)
{
	return time->has_date && !clock_time__instants(time, time->day, (uint64_t[2]){0});
}

static int resolve_clock_times(const struct time_span *span, const struct input_set *set,
			       struct resolved_span *resolved, struct error *err)
{
	const bool by_end = !span->from.unit || (span->to.has_date && !span->from.has_date);
	const struct clock_time *anchor = by_end ? &span->to : &span->from;
	struct span_search search = {span, set, resolved, .distance = UINT64_MAX};
	struct bounds extent = resolved_span__extent(resolved, set);

	if (is_skipped(&span->from) || is_skipped(&span->to))
		return error__set(err, SPAN_SENSELESS,
				  "--%s '%s' has a time that the local clock skipped", span->option,
				  span->text);
	if (!extent.any)
		extent.least = extent.most = clock__read(CLOCK_REALTIME);
	if (anchor->has_date)
		search_day(&search, anchor, anchor->day);
	for (int64_t day = (int64_t)(extent.least / DAY_NS) - DAYS_AROUND;
	     !anchor->has_date && day <= (int64_t)(extent.most / DAY_NS) + DAYS_AROUND; day++)
		search_day(&search, anchor, day);
	if (search.distance == UINT64_MAX)
		return error__set(err, SPAN_SENSELESS, "--%s '%s' ends before it starts",
				  span->option, span->text);
	return array__push(&resolved->ranges, search.best);
}

static bool all_have_clocks(const struct input_set *set)
{
	for (size_t i = 0; i < set->recordings.count; i++) {
		const struct perfdata_outline *outline = &set->recordings.items[i].outline;

		if (outline->has_times && outline->has_samples && !outline->wall_offset)
			return false;
	}
	return true;
}

/*
 * As in perf: of the time between the samples, and with its rounding. A slice leaves its last
 * nanosecond to the next, unless there is none.
 */
static int resolve_fractions(const struct time_span *span, const struct input_set *set,
			     struct resolved_span *resolved)
{
	const struct bounds extent = find_extent(resolved, set, true);
	const double length = (double)(extent.most - extent.least);

	for (size_t i = 0; i < span->fractions.count; i++) {
		const struct span_fraction *part = &span->fractions.items[i];
		struct time_range range = {
			clamp(extent.least + (__int128)round(part->from * length)),
			clamp(extent.least + (__int128)round(part->to * length))};

		if (part->to == 1)
			range.to = extent.most;
		else if (range.to > range.from)
			range.to--;
		if (array__push(&resolved->ranges, range))
			return -ENOMEM;
	}
	return 0;
}

/* The end of a span is not a part of it, unless it is that of the recordings. */
static int resolve_offsets(const struct time_span *span, const struct input_set *set,
			   struct resolved_span *resolved, struct error *err)
{
	const struct bounds extent = resolved_span__extent(resolved, set);
	uint64_t ends[2];

	for (size_t i = 0; i < 2; i++)
		ends[i] = span->offsets[i].from_end
				  ? clamp((__int128)extent.most - span->offsets[i].ns)
				  : clamp((__int128)extent.least + span->offsets[i].ns);
	if (span->offsets[1].from_end && !span->offsets[1].ns)
		ends[1] = UINT64_MAX;
	if (extent.any && (ends[0] >= ends[1] || ends[0] > extent.most))
		return error__set(err, -ERANGE, "--%s '%s' leaves nothing of the %.3f s of %s",
				  span->option, span->text,
				  (double)(extent.most - extent.least) / NS_PER_SEC,
				  set->name.data);
	return array__push(&resolved->ranges,
			   ((struct time_range){ends[0], ends[1] - (ends[1] != UINT64_MAX &&
								    ends[1] > ends[0])}));
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct time_range *)a)->from, ((const struct time_range *)b)->from);
}

static void merge_ranges(time_ranges *ranges)
{
	struct time_range *last = ranges->items;

	qsort(ranges->items, ranges->count, sizeof(*ranges->items), compare_ranges);
	for (size_t i = 1; i < ranges->count; i++) {
		if (ranges->items[i].from <= (__int128)last->to + 1)
			last->to = MAX(last->to, ranges->items[i].to);
		else
			*++last = ranges->items[i];
	}
	ranges->count = (size_t)(last - ranges->items) + 1;
}

int time_span__resolve(const struct time_span *span, const struct input_set *set,
		       struct resolved_span *resolved, struct error *err)
{
	int ret = 0;

	*resolved = (struct resolved_span){.zone = span->from.zone};
	switch (span->kind) {
	case SPAN_ALL:
		ret = array__push(&resolved->ranges, ((struct time_range){0, UINT64_MAX}));
		break;
	case SPAN_SECONDS:
		for (size_t i = 0; !ret && i < span->seconds.count; i++)
			ret = array__push(&resolved->ranges, span->seconds.items[i]);
		break;
	case SPAN_OFFSETS:
	case SPAN_PERCENT:
		resolved->on_wall_clock = set->recordings.count > 1 && all_have_clocks(set);
		ret = span->kind == SPAN_OFFSETS ? resolve_offsets(span, set, resolved, err)
						 : resolve_fractions(span, set, resolved);
		break;
	case SPAN_CLOCK:
		resolved->on_wall_clock = true;
		ret = resolve_clock_times(span, set, resolved, err);
		break;
	}
	if (!ret)
		merge_ranges(&resolved->ranges);
	return ret;
}

bool resolved_span__touches(const struct resolved_span *resolved,
			    const struct perfdata_outline *outline)
{
	struct time_range covered;

	if (!find_covered(resolved, outline, &covered))
		return !outline->has_times;
	for (size_t i = 0; i < resolved->ranges.count; i++)
		if (!distance_between(resolved->ranges.items[i], covered))
			return true;
	return false;
}

int resolved_span__set_filter(const struct resolved_span *resolved, int64_t wall_offset,
			      struct profile_filter *filter, time_ranges *gaps)
{
	const __int128 offset = resolved->on_wall_clock ? wall_offset : 0;
	const struct time_range *first = resolved->ranges.items;
	const struct time_range *last = first + resolved->ranges.count - 1;

	filter->from = first->from ? clamp(first->from - offset) : 0;
	filter->to = last->to == UINT64_MAX ? UINT64_MAX : clamp(last->to - offset);
	gaps->count = 0;
	for (const struct time_range *range = first; range < last; range++)
		if (array__push(gaps, ((struct time_range){clamp(range[0].to - offset + 1),
							   clamp(range[1].from - offset - 1)})))
			return -ENOMEM;
	filter->gaps = gaps->items;
	filter->gap_count = gaps->count;
	return 0;
}

void resolved_span__format(const struct resolved_span *resolved, uint64_t time, struct buffer *out)
{
	char text[TIMESTAMP_SIZE];

	if (resolved->on_wall_clock)
		clock_time__format(out, time, resolved->zone);
	else
		buffer__puts(out, timestamp__format(time, text));
}
