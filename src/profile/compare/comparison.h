/* Two profiles side by side: their rows, with how each one's time changed. */
#pragma once

#include "profile/compare/binary_pairs.h"
#include "profile/rows.h"
#include "profile/compare/source_names.h"

/* What the times of the two sides are divided by. */
enum comparison_extent {
	PER_AUTO, /* by run if all recordings are runs of a command */
	PER_RUN,
	PER_SECOND,
};

struct compared_row {
	struct row row; /* of either side; its frames are those of ->both */
	struct counts self[SIDES], total[SIDES];
	struct share_change self_change, total_change; /* as share_change__of_time() has them */
};

struct comparison {
	/* The caller's to set; the rest is zero. */
	const struct profile
		*profiles[SIDES]; /* prepared, and with samples in their shown events */
	const struct profile_view *view;
	bool by_samples;
	enum comparison_extent per; /* PER_AUTO is replaced */

	bool has_totals; /* both sides have call chains; if not, stacks have no callers */
	struct source_names sources;
	struct binary_pairs binaries;
	/* Its events are the sides. Its weights are in proportion to their times. */
	struct profile both;
	struct change_basis basis, basis_of_totals;
	/*
	 * The largest growth beyond noise is first. The other changes beyond noise follow, and then
	 * the rest, each by size.
	 */
	ARRAY(struct compared_row) rows;
};

/* 0 or -ENOMEM. Release it either way. */
int comparison__make(struct comparison *comparison);
void comparison__release(struct comparison *comparison);

static inline const char *comparison__per(const struct comparison *comparison)
{
	return comparison->per == PER_RUN ? "run" : "second";
}

/* Whether the weights of both sides are nanoseconds. */
bool comparison__is_of_time(const struct comparison *comparison);
/* That of the first event that is compared. */
const struct sample_kind *comparison__kind(const struct comparison *comparison);
