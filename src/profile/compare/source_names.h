/*
 * A JIT puts a function's tier, file and position into its name, as in "JS:*fib /srv/app.js:1:13".
 * All three can change while the function stays the same, so a comparison takes them apart.
 * A runtime's own frames come apart already, and only their first lines have to be matched.
 */
#pragma once

#include "profile/compare/binary_pairs.h"

struct source_name {
	struct frame **frame; /* its place in one of the profiles */
	struct frame
		*unmatched; /* what that was before it was renamed; the scripts point into it */
	enum side side;
	uint64_t position; /* the line in the upper half, and the column; 0 where there is none */
	const struct binary_pair *script;
};

/* Zero is empty. */
struct source_names {
	/* They borrow all but these frames, whose ->file is their source. */
	struct profile profiles[SIDES];
	ARRAY(struct source_name) names;
};

/* Both return 0 or -ENOMEM. Release the names either way. */
int source_names__split(struct source_names *names, const struct profile *const profiles[SIDES]);
/*
 * Renames the namesakes of each script so that those which match, by their order, have one name.
 * @scripts were made from ->profiles.
 */
int source_names__match(struct source_names *names, const struct binary_pairs *scripts);
void source_names__release(struct source_names *names);
