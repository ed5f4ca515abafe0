/*
 * Each side gets a confidence limit from the Chernoff bound, for a Poisson count or for a binomial
 * share, which also holds for a handful of samples. The two margins are added in quadrature. All
 * the parts that are compared share one risk of a false alarm, in proportion to their sizes. So
 * thousands of rare functions neither raise false alarms nor hide a change in a hot one.
 */
#include "profile/compare/share_change.h"

#include "base/macros.h"

/* A bound. The true rate is about a tenth of it. */
#define FALSE_ALARM_RISK 0.05
#define BISECTIONS 24

/*
 * How heavy the samples of a part are beside the mean sample of its whole, where each counts by its
 * own weight. 0 for a part that is empty.
 */
static double relative_weight(uint64_t period, double squares, const struct counts *whole)
{
	return period ? squares / (double)period / ((double)whole->period / (double)whole->samples)
		      : 0;
}

/* A side that has no sample of a part may have missed a heavy one, so both take the larger. */
static double weight_inside(const struct counts wholes[SIDES], const struct counts parts[SIDES])
{
	return fmax(relative_weight(parts[BEFORE].period, parts[BEFORE].squares, &wholes[BEFORE]),
		    relative_weight(parts[AFTER].period, parts[AFTER].squares, &wholes[AFTER]));
}

/* How many times more a share near @share varies than it would if all samples weighed the same. */
static double design_effect(const struct counts wholes[SIDES], const struct counts parts[SIDES],
			    double share)
{
	struct counts rest[SIDES];

	for (enum side side = BEFORE; side < SIDES; side++)
		rest[side] = (struct counts){.period = wholes[side].period - parts[side].period,
					     .squares = wholes[side].squares - parts[side].squares};
	return (1 - share) * weight_inside(wholes, parts) + share * weight_inside(wholes, rest);
}

/* Kullback-Leibler's. */
static double poisson_divergence(double seen, double truth)
{
	return (seen > 0 ? seen * log(seen / truth) : 0) + truth - seen;
}

static double binomial_divergence(double seen, double truth)
{
	return poisson_divergence(seen, truth) + poisson_divergence(1 - seen, 1 - truth);
}

/* How far from @seen towards @end the divergence stays within @most. */
static double margin(double (*divergence)(double seen, double truth), double seen, double end,
		     double most)
{
	/* The limit is no further than this, by Bernstein's inequality. */
	double near = 0, far = MIN(fabs(end - seen), sqrt(2 * seen * most) + 2 * most);

	for (int i = 0; far > 0 && i < BISECTIONS; i++) {
		double middle = (near + far) / 2;

		if (divergence(seen, end ? seen + middle : seen - middle) > most)
			far = middle;
		else
			near = middle;
	}
	return far;
}

/* Whether the other side lies above this one. */
static bool looks_up(const struct share_change *change, enum side side)
{
	return (side == BEFORE) == (share_change__size(change) >= 0);
}

/* The divergence, times the samples, that a part with this share of the risk may show by chance. */
static double chance_level(const struct change_basis *basis, double share)
{
	return log(2 * basis->overlap / (FALSE_ALARM_RISK * share));
}

static double weight_of(const struct change_basis *basis, const struct counts *part)
{
	return (double)(basis->by_period ? part->period : part->samples);
}

static double own_share(const struct change_basis *basis, enum side side, const struct counts *part)
{
	return weight_of(basis, part) / weight_of(basis, &basis->wholes[side]);
}

static double pooled_share(const struct change_basis *basis, const struct counts parts[SIDES])
{
	const double before = (double)basis->wholes[BEFORE].samples;
	const double after = (double)basis->wholes[AFTER].samples;

	return (own_share(basis, BEFORE, &parts[BEFORE]) * before +
		own_share(basis, AFTER, &parts[AFTER]) * after) /
	       (before + after);
}

double change_basis__time(const struct change_basis *basis, enum side side,
			  const struct counts *part)
{
	return weight_of(basis, part) / basis->extents[side];
}

double change_basis__share_of_before(const struct change_basis *basis, enum side side,
				     const struct counts *part)
{
	return change_basis__time(basis, side, part) /
	       change_basis__time(basis, BEFORE, &basis->wholes[BEFORE]);
}

struct share_change share_change__of_time(const struct change_basis *basis,
					  const struct counts parts[SIDES])
{
	const double pooled = pooled_share(basis, parts);
	struct share_change change = {0};
	double level;

	for (enum side side = BEFORE; side < SIDES; side++)
		change.shares[side] = change_basis__share_of_before(basis, side, &parts[side]);
	if (pooled <= 0)
		return change;
	level = chance_level(basis, pooled) *
		(basis->by_period ? weight_inside(basis->wholes, parts) : 1);
	change.noise = basis->run_noise * fmin(change.shares[BEFORE], change.shares[AFTER]);
	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct counts *whole = &basis->wholes[side];
		const double sample =
			change_basis__share_of_before(basis, side, whole) / (double)whole->samples;

		change.noise = hypot(change.noise, margin(poisson_divergence, change.shares[side],
							  looks_up(&change, side) ? INFINITY : 0,
							  level * sample));
	}
	return change;
}

struct share_change share_change__of_shares(const struct change_basis *basis,
					    const struct counts parts[SIDES])
{
	const double pooled = pooled_share(basis, parts);
	struct share_change change = {0};
	double level;

	for (enum side side = BEFORE; side < SIDES; side++)
		change.shares[side] = own_share(basis, side, &parts[side]);
	if (pooled <= 0 || pooled >= 1)
		return change;
	level = chance_level(basis, MIN(pooled, 1 - pooled)) *
		(basis->by_period ? design_effect(basis->wholes, parts, pooled) : 1);
	for (enum side side = BEFORE; side < SIDES; side++)
		change.noise =
			hypot(change.noise, margin(binomial_divergence, change.shares[side],
						   looks_up(&change, side),
						   level / (double)basis->wholes[side].samples));
	return change;
}

struct change_basis change_basis__of_overlapping(struct change_basis basis, double samples)
{
	basis.overlap = MAX(1, samples / ((double)basis.wholes[BEFORE].samples +
					  (double)basis.wholes[AFTER].samples));
	return basis;
}
