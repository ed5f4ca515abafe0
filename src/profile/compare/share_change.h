/* How a part of a profile differs from that of another, and how much of it chance explains. */
#pragma once

#include <math.h>

#include "profile/profile.h"

enum side {
	BEFORE,
	AFTER,
	SIDES
};

struct share_change {
	double shares[SIDES]; /* of some whole, which is 1 */
	double noise; /* chance explains a difference up to this, in the direction that it has */
};

/* What the parts that are compared together have in common. */
struct change_basis {
	struct counts wholes[SIDES];
	bool by_period;
	double extents[SIDES]; /* how many runs or seconds each whole stands for */
	double run_noise; /* by how much, for its size, any time may differ between the runs */
	/* What their shares add up to on one side: 1 unless they overlap, as totals do. */
	double overlap;
};

/* The time of @part for each run or second, in the unit of its weights. */
double change_basis__time(const struct change_basis *basis, enum side side,
			  const struct counts *part);
/* That time as a share of the whole before, which after a slowdown may be more than 1. */
double change_basis__share_of_before(const struct change_basis *basis, enum side side,
				     const struct counts *part);

/* Both shares are of the whole before, so a part changes only if its own time does. */
struct share_change share_change__of_time(const struct change_basis *basis,
					  const struct counts parts[SIDES]);
/* Each share is of its own side. */
struct share_change share_change__of_shares(const struct change_basis *basis,
					    const struct counts parts[SIDES]);

/* The basis for parts whose samples, on both sides together, add up to @samples. */
struct change_basis change_basis__of_overlapping(struct change_basis basis, double samples);

static inline double share_change__size(const struct share_change *change)
{
	return change->shares[AFTER] - change->shares[BEFORE];
}

static inline bool share_change__is_significant(const struct share_change *change)
{
	return fabs(share_change__size(change)) > change->noise;
}

/*
 * The growth that it takes to be above @limit beyond noise. A limit allows for the ways in which
 * runs differ, and those are independent of sampling, so the two add in quadrature.
 */
static inline double share_change__threshold(const struct share_change *change, double limit)
{
	return hypot(limit, change->noise);
}
