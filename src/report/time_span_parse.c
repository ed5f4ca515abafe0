/* Reads the value of --time. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "report/time_span.h"
#include "report/timestamp.h"

#define BLANKS " \t\r\n"
#define UNIT_LETTERS "smhd"
#define DAY_NS (SECS_PER_DAY * NS_PER_SEC)
/* Ten times 10% may come to a little more than 1. */
#define ROUNDING 1e-12

/* These return what time_span__parse() does. Each may change its text. */
static int take_seconds(struct time_span *span, const char *from, const char *to, struct error *err)
{
	struct time_range range = {0, UINT64_MAX};
	uint64_t unused;

	/* With a unit, it would be an offset. */
	if (strpbrk(from, UNIT_LETTERS) || strpbrk(to, UNIT_LETTERS))
		return -EINVAL;
	if ((*from && !timestamp__parse(from, &range.from, &unused)) ||
	    (*to && !timestamp__parse(to, &unused, &range.to)))
		return -EINVAL;
	if (range.from > range.to)
		return error__set(err, SPAN_SENSELESS, "--%s '%s' ends before it starts",
				  span->option, span->text);
	return array__push(&span->seconds, range);
}

/* As in perf, blanks part several spans: "1,2 5,6". */
static int take_lists_of_seconds(struct time_span *span, char *text, struct error *err)
{
	int ret = 0;

	span->kind = SPAN_SECONDS;
	while (!ret && text) {
		char *from = strsep(&text, ","), *to = text;

		if (!to)
			return -EINVAL;
		text = strchr(to, ',') ? to + strspn(to, BLANKS) : NULL;
		if (text) {
			to = strsep(&text, BLANKS);
			if (!text)
				return -EINVAL;
		}
		ret = take_seconds(span, from, to, err);
	}
	return ret;
}

/* "1.5s" or "-20s". A bare 0 is the start too, and an empty text leaves @offset as it is. */
static bool take_offset(const char *text, struct span_offset *offset, bool *has_unit)
{
	char word[TIMESTAMP_SIZE];
	const char *number = timestamp__trim(text, word);
	bool is_bare;

	if (!text[strspn(text, BLANKS)])
		return true;
	offset->from_end = *number == '-';
	if (!parse__seconds(number + (*number == '-' || *number == '+'), &offset->ns))
		return false;
	is_bare = !isalpha((unsigned char)number[strlen(number) - 1]);
	*has_unit |= !is_bare;
	return !is_bare || !offset->ns;
}

/* "1s,", "1s,-20s", or "-20s" for the last 20 seconds. */
static int take_offsets(struct time_span *span, char *text, struct error *err)
{
	struct span_offset *from = &span->offsets[0], *to = &span->offsets[1];
	const char *first = strsep(&text, ",");
	bool has_unit = false;

	span->kind = SPAN_OFFSETS;
	to->from_end = true;
	if (!take_offset(first, from, &has_unit) || !take_offset(text ?: "", to, &has_unit) ||
	    !has_unit)
		return -EINVAL;
	if (!text && !from->from_end)
		return error__set(
			err, SPAN_SENSELESS,
			"--%s '%s' needs a comma: '%s,' leaves that much of the start out, and ',%s' keeps only that",
			span->option, first, first, first);
	if (from->from_end == to->from_end &&
	    (from->from_end ? from->ns < to->ns : from->ns > to->ns))
		return error__set(err, SPAN_SENSELESS, "--%s '%s' ends before it starts",
				  span->option, span->text);
	return 0;
}

static bool take_percent(char **at, double *fraction)
{
	const char *start = *at;

	*fraction = strtod(start, at) / 100;
	return *at != start && *fraction >= 0 && *(*at)++ == '%';
}

/* 10%-30%, or 10%/2 for the second tenth, or 10% for the first. */
static int take_fraction(struct time_span *span, char *at, struct error *err)
{
	struct span_fraction part = {0};

	if (!take_percent(&at, &part.to))
		return -EINVAL;
	if (*at == '-') {
		at++;
		part.from = part.to;
		if (!take_percent(&at, &part.to))
			return -EINVAL;
	} else if (*at == '/') {
		double slice = (double)strtol(at + 1, &at, 10);

		part = (struct span_fraction){part.to * (slice - 1), part.to * slice};
	}
	if (at[strspn(at, BLANKS)] || !(part.from >= 0 && part.to > 0 && part.to <= 1 + ROUNDING))
		return -EINVAL;
	if (part.from > part.to)
		return error__set(err, SPAN_SENSELESS, "--%s '%s' ends before it starts",
				  span->option, span->text);
	part.to = fmin(part.to, 1);
	return array__push(&span->fractions, part);
}

static int take_fractions(struct time_span *span, char *text, struct error *err)
{
	int ret = 0;

	span->kind = SPAN_PERCENT;
	while (!ret && text)
		ret = take_fraction(span, strsep(&text, ","), err);
	return ret;
}

static bool take_end(const char *text, struct clock_time *time)
{
	return !text || !text[strspn(text, BLANKS)] || clock_time__parse(text, time);
}

static int take_clock_times(struct time_span *span, char *text, struct error *err)
{
	struct clock_time *from = &span->from, *to = &span->to;
	const char *first = strsep(&text, ",");

	span->kind = SPAN_CLOCK;
	span->is_single = !text;
	if (!take_end(first, from) || !take_end(text, to) || !(from->unit || to->unit))
		return -EINVAL;
	from->zone = from->zone.fixed ? from->zone : to->zone;
	to->zone = to->zone.fixed ? to->zone : from->zone;
	if (!from->unit || !to->unit || from->has_date || to->has_date ||
	    from->zone.offset != to->zone.offset)
		return 0;
	if (from->of_day == to->of_day)
		return error__set(err, SPAN_SENSELESS, "--%s '%s' ends where it starts",
				  span->option, span->text);
	/* 23:58,00:02 passes midnight, but 06:59,06:58 is a slip. */
	if (from->of_day > to->of_day && from->of_day - to->of_day < DAY_NS / 2)
		return error__set(
			err, SPAN_SENSELESS,
			"--%s '%s' ends before it starts; to pass midnight in over 12 hours, it needs a date",
			span->option, span->text);
	return 0;
}

int time_span__parse(struct time_span *span, const char *option, const char *text,
		     struct error *err)
{
	char *copy = strdup(text);
	int ret;

	if (!copy)
		return -ENOMEM;
	time_span__release(span);
	*span = (struct time_span){.option = option, .text = text};
	ret = (strchr(text, '%') ? take_fractions : take_offsets)(span, copy, err);
	if (ret == -EINVAL && span->kind == SPAN_OFFSETS)
		ret = take_lists_of_seconds(span, memcpy(copy, text, strlen(text) + 1), err);
	if (ret == -EINVAL && span->kind == SPAN_SECONDS)
		ret = take_clock_times(span, memcpy(copy, text, strlen(text) + 1), err);
	free(copy);
	return ret;
}

void time_span__release(struct time_span *span)
{
	free(span->seconds.items);
	free(span->fractions.items);
}
