/* A comparison as one JSON object, with a line for each row and binary. */
#include <stdio.h>

#include "formats/diff.h"
#include "formats/report_json.h"

#define KEY_SIZE 32
#define SHARE_DIGITS 9
#define TIME_DIGITS 15
#define NOISE_DIGITS 4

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
	json__double(json, "time", change_basis__time(&comparison->basis, side, whole),
		     TIME_DIGITS);
	json__uint(json, "lost_records", profile->lost_records);
	json__uint(json, "lost_samples", profile->lost_samples);
	json__bool(json, "cut", profile->cut);
	report_json__origin(json, profile);
	json__end_object(json);
}

/* The members for a row's self or total. Without call chains, the totals are null. */
struct change_members {
	struct json *json;
	const char *prefix;
	bool known;
	char key[KEY_SIZE];
};

/* Sets ->key. Returns false if it has written the member as null. */
static bool begin_member(struct change_members *members, const char *name, const char *suffix)
{
	snprintf(members->key, KEY_SIZE, "%s%s%s", members->prefix, name, suffix);
	if (!members->known)
		json__null(members->json, members->key);
	return members->known;
}

static void print_number(struct change_members *members, const char *name, const char *suffix,
			 double value, int digits)
{
	if (begin_member(members, name, suffix))
		json__double(members->json, members->key, value, digits);
}

static void print_count(struct change_members *members, enum side side, const char *suffix,
			uint64_t value)
{
	if (begin_member(members, side__name(side), suffix))
		json__uint(members->json, members->key, value);
}

static void print_verdict(struct change_members *members, const char *measure,
			  const struct share_change *change)
{
	print_number(members, measure, "change", share_change__size(change), SHARE_DIGITS);
	print_number(members, measure, "noise", change->noise, NOISE_DIGITS);
	if (begin_member(members, measure, "significant"))
		json__bool(members->json, members->key, share_change__is_significant(change));
}

static void print_change(struct change_members *members, const struct change_basis *basis,
			 const struct counts counts[SIDES], const struct share_change *of_time)
{
	const struct share_change of_shares = share_change__of_shares(basis, counts);

	for (enum side side = BEFORE; side < SIDES; side++)
		print_number(members, side__name(side), "", of_shares.shares[side], SHARE_DIGITS);
	print_verdict(members, "", &of_shares);
	for (enum side side = BEFORE; side < SIDES; side++) {
		print_count(members, side, "_samples", counts[side].samples);
		print_count(members, side, "_period", counts[side].period);
		print_number(members, side__name(side), "_time",
			     change_basis__time(basis, side, &counts[side]), TIME_DIGITS);
	}
	print_verdict(members, "time_", of_time);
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
	json__string(&json, "per", comparison__per(comparison));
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
		print_change(&(struct change_members){&json, "", .known = true}, &comparison->basis,
			     row->self, &row->self_change);
		print_change(
			&(struct change_members){&json, "total_", .known = comparison->has_totals},
			&comparison->basis_of_totals, row->total, &row->total_change);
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
