/* Which files of one profile are which of another, across new builds, versions and folders. */
#pragma once

#include "profile/compare/share_change.h"

struct binary_side {
	const char *path; /* NULL if no stack of this side is in it */
	struct build_id build_id;
	bool several_builds;
	uint64_t samples, unnamed; /* that have a frame in it, and one without a name */
	enum unknown_reason reason; /* of one of those, unless they only lie between symbols */
	bool has_names;
	bool has_starts; /* of unnamed functions */
	ARRAY(uint64_t) names; /* the hashes of its sampled functions' names, in order */
	const struct stack *counted[2]; /* the last in ->samples and in ->unnamed */
};

/* How sure it is that two paths are one binary. A larger score within a kind is surer. */
enum likeness {
	ALIKE_NOT,
	ALIKE_BUSIEST, /* each is in most of its side's stacks */
	ALIKE_FUNCTIONS,
	ALIKE_NAME,
	ALIKE_PATH,
	ALIKE_BUILD,
};

struct pair_match {
	enum likeness likeness;
	size_t score;
};

/* A binary or a script, as both sides have it. */
struct binary_pair {
	const char *path; /* one of the sides' */
	struct binary_side sides[SIDES];
	struct binary_pair *joined; /* the pair that stands for it, or NULL */
	char *unversioned; /* its path without the numbers of versions */
	struct buffer name; /* what rows call it: the later path, or "OLD -> NEW" for two names */
	struct binary_pair *partner; /* the most alike so far, and how much so */
	struct pair_match best;
	bool renamed;
	bool matched; /* with another path */
	bool is_go, is_script;
};

/* It borrows from the profiles. */
struct binary_pairs {
	ARRAY(struct binary_pair *) all; /* by path; those that are ->joined are only parts */
	struct table by_path;
};

/* Of the shown events. 0 or -ENOMEM; release the pairs either way. */
int binary_pairs__make(struct binary_pairs *pairs, const struct profile *const profiles[SIDES]);
/* NULL if no shown stack has it. */
const struct binary_pair *binary_pairs__find(const struct binary_pairs *pairs, const char *path);
void binary_pairs__release(struct binary_pairs *pairs);

static inline bool binary_pair__is_on_both_sides(const struct binary_pair *pair)
{
	return pair->sides[BEFORE].path && pair->sides[AFTER].path;
}

/* Whether an address means the same throughout. Without a build ID, two sides cannot tell. */
bool binary_pair__is_one_build(const struct binary_pair *pair);
/* Whether the code is known to differ, or else a file was moved. */
bool binary_pair__differs(const struct binary_pair *pair);
/* The side whose lack of symbols would look like a change of functions, or SIDES. */
enum side binary_pair__side_without_symbols(const struct binary_pair *pair);
