/* A comparison as one JSON object, with a line for each row and binary. */
#include <stdio.h>

#include "formats/diff.h"
#include "formats/report_json.h"

#define KEY_SIZE 32

static void print_side(struct json *json, const struct comparison *comparison, enum side side)
{
	const struct profile *profile = comparison->profiles[side];
	const struct counts *whole = &comparison->basis.wholes[side];

	json__break_line(json, 1);
	json__begin_object(json, side__name(side));
	report_json__text(json, "name", profile->names.data);
	json__uint(json, "recordings", profile->recordings);
	json__begin_array(json, "events");
	for (size_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].shown)
			json__string(json, NULL, profile->events.items[i].name);
	json__end_array(json);
	json__uint(json, "samples", whole->samples);
	json__uint(json, "period", whole->period);
	json__uint(json, "lost_records", profile->lost_records);
	json__uint(json, "lost_samples", profile->lost_samples);
	json__bool(json, "cut", profile->cut);
	report_json__origin(json, profile);
	json__end_object(json);
}

static const char *join(char key[static KEY_SIZE], const char *prefix, const char *name,
			const char *suffix)
{
	snprintf(key, KEY_SIZE, "%s%s%s", prefix, name, suffix);
	return key;
}

static void print_change(struct json *json, const char *prefix, const struct share_change *change,
			 const struct counts counts[SIDES])
{
	char key[KEY_SIZE];

	for (enum side side = BEFORE; side < SIDES; side++)
		json__double(json, join(key, prefix, side__name(side), ""), change->shares[side],
			     9);
	json__double(json, join(key, prefix, "change", ""), share_change__size(change), 9);
	json__double(json, join(key, prefix, "noise", ""), change->noise, 4);
	json__bool(json, join(key, prefix, "significant", ""),
		   share_change__is_significant(change));
	for (enum side side = BEFORE; side < SIDES; side++) {
		json__uint(json, join(key, prefix, side__name(side), "_samples"),
			   counts[side].samples);
		json__uint(json, join(key, prefix, side__name(side), "_period"),
			   counts[side].period);
	}
}

static void print_binary(struct json *json, const struct binary_pair *pair)
{
	const enum side without_symbols = binary_pair__side_without_symbols(pair);

	json__break_line(json, 2);
	json__begin_object(json, NULL);
	report_json__text(json, "before", pair->sides[BEFORE].path);
	report_json__text(json, "after", pair->sides[AFTER].path);
	json__bool(json, "same_build",
		   binary_pair__is_on_both_sides(pair) && binary_pair__is_one_build(pair));
	json__string(json, "lacks_symbols",
		     without_symbols == SIDES ? NULL : side__name(without_symbols));
	json__end_object(json);
}

int diff__json(const struct comparison *comparison, const struct report_style *style,
	       struct printer *printer)
{
	struct json json = {&printer->text, .layout = JSON_SPACED};
	int ret = 0;

	json__begin_object(&json, NULL);
	json__string(&json, "weight", comparison->basis.by_period ? "period" : "samples");
	report_json__sort(&json, comparison->view);
	print_side(&json, comparison, BEFORE);
	print_side(&json, comparison, AFTER);
	json__break_line(&json, 1);
	json__begin_array(&json, "rows");
	for (size_t i = 0; !ret && i < comparison->rows.count && (!style->rows || i < style->rows);
	     i++) {
		const struct compared_row *row = &comparison->rows.items[i];

		json__break_line(&json, 2);
		json__begin_object(&json, NULL);
		report_json__keys(&json, &comparison->both, comparison->view, &row->row);
		print_change(&json, "", &row->self_change, row->self);
		print_change(&json, "total_", &row->total_change, row->total);
		json__end_object(&json);
		ret = printer__drain(printer);
	}
	json__end_array(&json);
	json__break_line(&json, 1);
	json__begin_array(&json, "binaries");
	for (size_t i = 0; i < comparison->binaries.all.count; i++)
		if (!comparison->binaries.all.items[i]->joined)
			print_binary(&json, comparison->binaries.all.items[i]);
	json__end_array(&json);
	json__end_object(&json);
	buffer__puts(json.out, "\n");
	return ret;
}
