#include "profile/compare/comparison.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "profile/compare/align.h"

/* What the slower side weighs in ->both. */
#define SIDE_WEIGHT 1e12
/* In standard errors. */
#define RUN_NOISE_ERRORS 3
/* Runs that differ by more do other work, which says nothing about the machine's noise. */
#define RUN_SPREAD_MAX 0.1

static int order_by_identity(const void *left, const void *right, void *context)
{
	const struct comparison *comparison = context;
	int order = 0;

	for (const enum profile_key *key = comparison->view->keys; !order && *key; key++)
		order = COMPARE(row__frame(left, &comparison->both, *key)->index,
				row__frame(right, &comparison->both, *key)->index);
	return order;
}

/* Both are in the order of identity. */
static int join_rows(struct comparison *comparison, const struct rows rows[SIDES])
{
	size_t next[SIDES] = {0};

	while (next[BEFORE] < rows[BEFORE].count || next[AFTER] < rows[AFTER].count) {
		struct compared_row joined = {0};
		int order =
			COMPARE(next[AFTER] < rows[AFTER].count, next[BEFORE] < rows[BEFORE].count)
				?: order_by_identity(&rows[BEFORE].items[next[BEFORE]],
						     &rows[AFTER].items[next[AFTER]], comparison);

		for (enum side side = BEFORE; side < SIDES; side++) {
			if (side == BEFORE ? order > 0 : order < 0)
				continue;
			joined.row = rows[side].items[next[side]++];
			joined.self[side] = joined.row.self;
			joined.total[side] = joined.row.total;
		}
		if (array__push(&comparison->rows, joined))
			return -ENOMEM;
	}
	return 0;
}

static void measure_rows(struct comparison *comparison)
{
	struct compared_row *rows = comparison->rows.items;
	double samples = 0;

	for (size_t i = 0; i < comparison->rows.count; i++)
		samples += (double)rows[i].total[BEFORE].samples +
			   (double)rows[i].total[AFTER].samples;
	comparison->basis_of_totals = change_basis__of_overlapping(comparison->basis, samples);
	for (size_t i = 0; i < comparison->rows.count; i++) {
		rows[i].self_change = share_change__of_time(&comparison->basis, rows[i].self);
		rows[i].total_change =
			share_change__of_time(&comparison->basis_of_totals, rows[i].total);
	}
}

static const struct share_change *change_of(const struct compared_row *row, bool total)
{
	return total ? &row->total_change : &row->self_change;
}

/* Sizes that differ only by rounding are equal, and then a growth comes first. */
static int compare_sizes(const struct share_change *a, const struct share_change *b)
{
	long long of_a = llround(share_change__size(a) * SIDE_WEIGHT);
	long long of_b = llround(share_change__size(b) * SIDE_WEIGHT);

	return COMPARE(llabs(of_b), llabs(of_a)) ?: COMPARE(of_b, of_a);
}

static int order_by_change(const void *left, const void *right, void *context)
{
	const struct comparison *comparison = context;
	const bool total = comparison->view->by_total;
	const struct compared_row *a = left, *b = right;
	const struct share_change *of_a = change_of(a, total), *of_b = change_of(b, total);
	const struct share_change *other_a = change_of(a, !total), *other_b = change_of(b, !total);
	int order = COMPARE(share_change__is_significant(of_b), share_change__is_significant(of_a));

	if (!order && !share_change__is_significant(of_a)) {
		order = COMPARE(share_change__is_significant(other_b),
				share_change__is_significant(other_a));
		if (!order && share_change__is_significant(other_a))
			order = compare_sizes(other_a, other_b);
	}
	order = order ?: compare_sizes(of_a, of_b) ?: compare_sizes(other_a, other_b);
	return order ?: COMPARE(of_b->shares[AFTER], of_a->shares[AFTER]) ?: order_by_identity(&a->row, &b->row, context);
}

/* A regression is what most readers look for, even beside a larger gain. */
static void order_rows(struct comparison *comparison)
{
	struct compared_row *rows = comparison->rows.items;

	if (!rows)
		return;
	qsort_r(rows, comparison->rows.count, sizeof(*rows), order_by_change, comparison);
	for (size_t i = 0; i < comparison->rows.count; i++) {
		const struct compared_row row = rows[i];
		const struct share_change *change = change_of(&row, comparison->view->by_total);

		if (share_change__is_significant(change) && share_change__size(change) > 0) {
			memmove(rows + 1, rows, i * sizeof(*rows));
			rows[0] = row;
			return;
		}
	}
}

static int make_rows(struct comparison *comparison)
{
	struct rows rows[SIDES] = {0};
	int ret = 0;

	for (enum side side = BEFORE; !ret && side < SIDES; side++) {
		ret = rows__by_key(&rows[side], &comparison->both, side, comparison->view);
		if (rows[side].count)
			qsort_r(rows[side].items, rows[side].count, sizeof(struct row),
				order_by_identity, comparison);
	}
	ret = ret ?: join_rows(comparison, rows);
	free(rows[BEFORE].items);
	free(rows[AFTER].items);
	if (ret)
		return ret;
	measure_rows(comparison);
	order_rows(comparison);
	return 0;
}

static bool are_all_runs(const struct profile *profile)
{
	return profile->runs == profile->recordings;
}

/*
 * On a busy machine, a whole run is slower or faster than the next. How much so shows in the totals
 * of the runs on each side.
 */
static double run_noise(const struct profile *const profiles[SIDES])
{
	double deviations = 0, freedom = 0, inverse_runs = 0;

	for (enum side side = BEFORE; side < SIDES; side++) {
		const double runs = (double)MAX(profiles[side]->recordings, 1);
		const double mean = (double)profiles[side]->samples / runs;

		deviations += runs > 1 ? profiles[side]->sample_squares / (mean * mean) - runs : 0;
		freedom += runs - 1;
		inverse_runs += 1 / runs;
	}
	if (deviations <= 0)
		return 0;
	return RUN_NOISE_ERRORS * fmin(sqrt(deviations / freedom), RUN_SPREAD_MAX) *
	       sqrt(inverse_runs);
}

const struct sample_kind *comparison__kind(const struct comparison *comparison)
{
	const struct profile *profile = comparison->profiles[BEFORE];

	for (size_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].shown)
			return profile_event__kind(&profile->events.items[i]);
	return &sample_kinds[KIND_COUNTER];
}

/* A file may give its samples no periods, or no times. */
static void choose_basis(struct comparison *comparison)
{
	const struct profile *before = comparison->profiles[BEFORE],
			     *after = comparison->profiles[AFTER];
	const struct profile_event *sides = comparison->both.events.items;
	struct change_basis *basis = &comparison->basis;

	*basis = (struct change_basis){{sides[BEFORE].counts, sides[AFTER].counts}, .overlap = 1};
	basis->by_period = !comparison->by_samples && basis->wholes[BEFORE].period &&
			   basis->wholes[AFTER].period;
	if (!comparison->per)
		comparison->per =
			are_all_runs(before) && are_all_runs(after) ? PER_RUN : PER_SECOND;
	if (!before->duration || !after->duration)
		comparison->per = PER_RUN;
	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct profile *profile = comparison->profiles[side];

		basis->extents[side] = comparison->per == PER_RUN
					       ? (double)MAX(profile->recordings, 1)
					       : (double)profile->duration / NS_PER_SEC;
	}
	if (comparison->per == PER_RUN)
		basis->run_noise = run_noise(comparison->profiles);
	/* A level does not grow with the time recorded, and a run's rotated files give it once. */
	if (comparison__kind(comparison)->is_level) {
		comparison->per = PER_RUN;
		for (enum side side = BEFORE; side < SIDES; side++)
			basis->extents[side] = (double)MAX(comparison->profiles[side]->runs, 1);
	}
}

static void weigh_stacks(struct comparison *comparison)
{
	const struct change_basis *basis = &comparison->basis;
	const double scale =
		SIDE_WEIGHT /
		fmax(1, change_basis__share_of_before(basis, AFTER, &basis->wholes[AFTER]));

	for (size_t i = 0; i < comparison->both.stacks.count; i++) {
		struct stack *stack = comparison->both.stacks.items[i];

		stack->counts.weight =
			(uint64_t)(scale * change_basis__share_of_before(basis, stack->event,
									 &stack->counts));
	}
}

int comparison__make(struct comparison *comparison)
{
	struct source_names *sources = &comparison->sources;
	const struct profile *const split[SIDES] = {&sources->profiles[BEFORE],
						    &sources->profiles[AFTER]};
	int ret = source_names__split(sources, comparison->profiles);

	comparison->has_totals = !split[BEFORE]->lacks_chains && !split[AFTER]->lacks_chains;
	ret = ret ?: binary_pairs__make(&comparison->binaries, split);
	ret = ret ?: source_names__match(sources, &comparison->binaries);
	ret = ret
		      ?: profile__align(&comparison->both, split, &comparison->binaries,
					profile_view__keys(comparison->view),
					comparison->has_totals);
	ret = ret ?: profile__prepare(&comparison->both, WEIGHT_SAMPLES);
	if (ret)
		return ret;
	choose_basis(comparison);
	weigh_stacks(comparison);
	return make_rows(comparison);
}

void comparison__release(struct comparison *comparison)
{
	free(comparison->rows.items);
	profile__release(&comparison->both);
	binary_pairs__release(&comparison->binaries);
	source_names__release(&comparison->sources);
}

bool comparison__is_of_time(const struct comparison *comparison)
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct profile *profile = comparison->profiles[side];

		for (size_t i = 0; i < profile->events.count; i++)
			if (profile->events.items[i].shown &&
			    !profile_event__is_time(&profile->events.items[i]))
				return false;
	}
	return comparison->basis.by_period;
}
