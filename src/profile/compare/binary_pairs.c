#include "profile/compare/binary_pairs.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/strings.h"

/* A few stray samples without a name do not make a binary stripped. */
#define UNNAMED_PERCENT_MIN 1
/* Of the binaries that no path or build ID matches, only the busiest are compared in pairs. */
#define GUESSES_MAX 256

enum symbol_lack {
	LACKS_NONE,
	LACKS_SOME, /* it is stripped, or one of its builds could not be read */
	LACKS_ALL,
};

/*
 * Drops the numbers in libssl.so.3, libc-2.31.so, python3.11 and releases/20250314/, not sha1sum's.
 */
static char *without_versions(const char *path)
{
	char *result = malloc(strlen(path) + 1), *end = result;

	for (const char *at = path; result && *at;) {
		size_t digits = strspn(at, "0123456789");
		bool dotted = digits && at[digits] == '.' && isdigit((unsigned char)at[digits + 1]);

		if (digits && (dotted || (at > path && strchr("/.-_", at[-1])))) {
			at += digits;
			end -= end > result && strchr(".-_", end[-1]);
		} else {
			end = mempcpy(end, at, digits ?: 1);
			at += digits ?: 1;
		}
	}
	if (result)
		*end = '\0';
	return result;
}

static bool has_path(const void *pair, const void *path)
{
	return !strcmp(((const struct binary_pair *)pair)->path, path);
}

static struct binary_pair *pair_of_path(struct binary_pairs *pairs, const char *path)
{
	uint64_t hash = hash__string(0, path);
	struct binary_pair *pair = table__match(&pairs->by_path, hash, has_path, path);

	if (pair)
		return pair;
	pair = calloc(1, sizeof(*pair));
	if (!pair || array__push(&pairs->all, pair)) {
		free(pair);
		return NULL;
	}
	pair->path = path;
	pair->unversioned = without_versions(path);
	return pair->unversioned && !table__add(&pairs->by_path, hash, pair) ? pair : NULL;
}

static void add_build(struct binary_side *side, const char *path, const struct build_id *id)
{
	side->several_builds |= side->path && !build_id__equal(&side->build_id, id);
	side->path = side->path ?: path;
	side->build_id = *id;
}

static int add_frame(struct binary_pair *pair, struct binary_side *side, const struct frame *frame)
{
	add_build(side, frame->file, &frame->build_id);
	pair->is_go |= starts_with(frame->name, "runtime.") || !strcmp(frame->name, "main.main");
	pair->is_script |= frame->kind == FRAME_SCRIPT ||
			   (frame->kind == FRAME_JIT && !frame->raw_name && !frame->unknown);
	side->has_names |= !frame->unknown;
	side->has_starts |= frame->unknown && frame->start;
	if (frame->unknown && frame->unknown != UNKNOWN_NO_SYMBOL)
		side->reason = frame->unknown;
	return frame->unknown ? 0 : array__push(&side->names, hash__string(0, frame->name));
}

static void count_stack(struct binary_side *side, const struct stack *stack, bool unnamed)
{
	if (side->counted[0] != stack)
		side->samples += stack->counts.samples;
	if (unnamed && side->counted[1] != stack)
		side->unnamed += stack->counts.samples;
	side->counted[0] = side->counted[unnamed] = stack;
}

/* @of_frame has room for each of the profile's frames. */
static int add_stack(struct binary_pairs *pairs, const struct profile *profile, enum side side,
		     const struct stack *stack, struct binary_pair **of_frame)
{
	for (size_t level = 0; level < stack->depth; level++) {
		const struct frame *frame = profile__frame_at(profile, stack, level);
		struct binary_pair **pair = &of_frame[frame->index];

		if (!*frame->file)
			continue;
		if (!*pair && (!(*pair = pair_of_path(pairs, frame->file)) ||
			       add_frame(*pair, &(*pair)->sides[side], frame)))
			return -ENOMEM;
		count_stack(&(*pair)->sides[side], stack, frame->unknown);
	}
	return 0;
}

static int compare_hashes(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int add_profile(struct binary_pairs *pairs, const struct profile *profile, enum side side,
		       uint64_t *samples)
{
	struct binary_pair **of_frame =
		calloc(profile->frames.count + 1, sizeof(struct binary_pair *));
	int ret = of_frame ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < profile->stacks.count; i++) {
		const struct stack *stack = profile->stacks.items[i];

		if (!profile__selects(profile, SHOWN_EVENTS, stack->event))
			continue;
		*samples += stack->counts.samples;
		ret = add_stack(pairs, profile, side, stack, of_frame);
	}
	for (size_t i = 0; !ret && i < pairs->all.count; i++) {
		struct binary_side *binary = &pairs->all.items[i]->sides[side];

		if (binary->names.count)
			qsort(binary->names.items, binary->names.count, sizeof(uint64_t),
			      compare_hashes);
	}
	free(of_frame);
	return ret;
}

static size_t count_common_names(const struct binary_side *a, const struct binary_side *b)
{
	size_t common = 0;

	for (size_t i = 0, j = 0; i < a->names.count && j < b->names.count;) {
		int order = COMPARE(a->names.items[i], b->names.items[j]);

		common += !order;
		i += order <= 0;
		j += order >= 0;
	}
	return common;
}

static size_t common_end(const char *a, const char *b)
{
	size_t length = 0, of_a = strlen(a), of_b = strlen(b);

	while (length < MIN(of_a, of_b) && a[of_a - 1 - length] == b[of_b - 1 - length])
		length++;
	return length;
}

static size_t count_folders(const char *path)
{
	size_t count = 0;

	for (; *path; path++)
		count += *path == '/';
	return count;
}

/* By the last folders that they have in common, then by their depth, then by the numbers. */
static size_t score_folders(const struct binary_pair *a, const struct binary_pair *b)
{
	const char *end = strchr(a->unversioned, '\0') - common_end(a->unversioned, b->unversioned);
	const bool as_deep = count_folders(a->path) == count_folders(b->path);

	return (2 * count_folders(end) + as_deep) * PATH_MAX + common_end(a->path, b->path);
}

/*
 * @pair is only on @side. A path that both sides have takes only what is surely another version of
 * it, as during a rolling restart. Scripts share too many names, such as main, to go by those.
 */
static struct pair_match match(const struct binary_pair *pair, enum side side,
			       const struct binary_pair *other, const uint64_t samples[SIDES])
{
	const struct binary_side *ours = &pair->sides[side], *theirs = &other->sides[!side];
	size_t common;

	if (!theirs->path)
		return (struct pair_match){0};
	if (ours->build_id.size && build_id__equal(&ours->build_id, &theirs->build_id))
		return (struct pair_match){ALIKE_BUILD, 0};
	if (!strcmp(pair->unversioned, other->unversioned))
		return (struct pair_match){ALIKE_PATH, common_end(pair->path, other->path)};
	if (other->sides[side].path)
		return (struct pair_match){0};
	if (!strcmp(basename(pair->unversioned), basename(other->unversioned)))
		return (struct pair_match){ALIKE_NAME, score_folders(pair, other)};
	if (*pair->path != '/' || *other->path != '/' || pair->is_script != other->is_script)
		return (struct pair_match){0};
	common = pair->is_script ? 0 : count_common_names(ours, theirs);
	if (2 * common > MIN(ours->names.count, theirs->names.count))
		return (struct pair_match){ALIKE_FUNCTIONS, common};
	if (2 * ours->samples > samples[side] && 2 * theirs->samples > samples[!side])
		return (struct pair_match){ALIKE_BUSIEST, theirs->samples};
	return (struct pair_match){0};
}

static struct binary_pair *leader_of(struct binary_pair *pair)
{
	for (; pair->joined; pair = pair->joined)
		pair->joined = pair->joined->joined ?: pair->joined;
	return pair;
}

static enum side side_of(const struct binary_pair *pair)
{
	return pair->sides[BEFORE].path ? BEFORE : AFTER;
}

static void consider(struct binary_pair *pair, struct binary_pair *other, enum likeness least,
		     const uint64_t samples[SIDES])
{
	const struct pair_match found =
		other ? match(pair, side_of(pair), other, samples) : (struct pair_match){0};

	if (found.likeness >= least && (COMPARE(found.likeness, pair->best.likeness)
						?: COMPARE(found.score, pair->best.score)) > 0) {
		pair->best = found;
		pair->partner = other;
	}
}

static void join_partner(struct binary_pair *pair)
{
	struct binary_pair *partner = pair->partner;

	if (!partner)
		return;
	pair->matched = partner->matched = true;
	pair->renamed = strcmp(basename(pair->unversioned), basename(partner->unversioned)) != 0;
	if (leader_of(pair) != leader_of(partner))
		leader_of(pair)->joined = leader_of(partner);
}

static int compare_ends(const char *a, const char *b)
{
	const size_t common = common_end(a, b), of_a = strlen(a) - common,
		     of_b = strlen(b) - common;

	return COMPARE(of_a ? a[of_a - 1] : 0, of_b ? b[of_b - 1] : 0);
}

/* A search for partners of one likeness, for the pairs that are only on one side. */
struct pair_search {
	enum likeness likeness;
	enum side side;
	bool by_depth; /* for a tree of files whose top folder was renamed */
};

static const struct build_id *sought_build(const struct binary_pair *pair, enum side side)
{
	return &pair->sides[pair->sides[!side].path ? !side : side].build_id;
}

/* An order in which a pair's best partner is the nearest candidate before or after it. */
static int compare_for_search(const void *left, const void *right, void *context)
{
	const struct binary_pair *a = *(struct binary_pair *const *)left,
				 *b = *(struct binary_pair *const *)right;
	const struct pair_search *search = context;
	int order;

	if (search->by_depth)
		order = COMPARE(count_folders(a->path), count_folders(b->path));
	else if (search->likeness == ALIKE_BUILD)
		order = memcmp(sought_build(a, search->side), sought_build(b, search->side),
			       sizeof(struct build_id));
	else if (search->likeness == ALIKE_PATH)
		order = strcmp(a->unversioned, b->unversioned);
	else
		order = strcmp(basename(a->unversioned), basename(b->unversioned))
				?: compare_ends(a->unversioned, b->unversioned);
	return order ?: compare_ends(a->path, b->path);
}

static void search_neighbours(struct binary_pairs *pairs, struct pair_search search,
			      const uint64_t samples[SIDES])
{
	const size_t count = pairs->all.count;

	qsort_r(pairs->all.items, count, sizeof(struct binary_pair *), compare_for_search, &search);
	for (int backwards = 0; backwards < 2; backwards++) {
		struct binary_pair *candidate = NULL;

		for (size_t i = 0; i < count; i++) {
			struct binary_pair *pair = pairs->all.items[backwards ? count - 1 - i : i];

			if (!pair->sides[!search.side].path)
				consider(pair, candidate, search.likeness, samples);
			else if (search.likeness > ALIKE_NAME || !pair->sides[search.side].path)
				candidate = pair;
		}
	}
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp((*(struct binary_pair *const *)a)->path,
		      (*(struct binary_pair *const *)b)->path);
}

static uint64_t unmatched_samples(const struct binary_pair *pair)
{
	return pair->matched || binary_pair__is_on_both_sides(pair)
		       ? 0
		       : pair->sides[side_of(pair)].samples;
}

static int compare_unmatched(const void *a, const void *b)
{
	return COMPARE(unmatched_samples(*(struct binary_pair *const *)b),
		       unmatched_samples(*(struct binary_pair *const *)a))
		       ?: compare_paths(a, b);
}

/* A guess is only for two that have found nothing better. */
static void guess_partners(struct binary_pairs *pairs, const uint64_t samples[SIDES])
{
	const size_t count = MIN(pairs->all.count, GUESSES_MAX);
	struct binary_pair **all = pairs->all.items;

	qsort(all, pairs->all.count, sizeof(struct binary_pair *), compare_unmatched);
	for (size_t i = 0; i < count; i++) {
		if (!unmatched_samples(all[i]))
			continue;
		for (size_t j = 0; j < count; j++)
			if (unmatched_samples(all[j]))
				consider(all[i], all[j], ALIKE_BUSIEST, samples);
		join_partner(all[i]);
	}
}

/* Leaves the pairs in the order of their paths. */
static void join_pairs(struct binary_pairs *pairs, const uint64_t samples[SIDES])
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		for (enum likeness likeness = ALIKE_BUILD; likeness >= ALIKE_NAME; likeness--)
			search_neighbours(pairs, (struct pair_search){likeness, side, false},
					  samples);
		search_neighbours(pairs, (struct pair_search){ALIKE_NAME, side, true}, samples);
	}
	for (size_t i = 0; i < pairs->all.count; i++)
		join_partner(pairs->all.items[i]);
	guess_partners(pairs, samples);
	qsort(pairs->all.items, pairs->all.count, sizeof(struct binary_pair *), compare_paths);
}

static void add_to_leader(struct binary_pair *pair)
{
	struct binary_pair *leader = leader_of(pair);

	leader->is_go |= pair->is_go;
	leader->renamed |= pair->renamed;
	for (enum side side = BEFORE; side < SIDES; side++) {
		struct binary_side *into = &leader->sides[side], *from = &pair->sides[side];

		if (!from->path)
			continue;
		add_build(into, from->path, &from->build_id);
		into->several_builds |= from->several_builds;
		into->samples += from->samples;
		into->unnamed += from->unnamed;
		into->reason = into->reason ?: from->reason;
		into->has_starts |= from->has_starts;
		into->has_names |= from->has_names;
	}
}

static int set_name(struct binary_pair *pair)
{
	const char *before = pair->sides[BEFORE].path, *after = pair->sides[AFTER].path;

	if (pair->renamed && !pair->joined && strcmp(before, after) != 0)
		buffer__printf(&pair->name, "%s -> ", before);
	buffer__puts(&pair->name, after ?: before);
	buffer__string(&pair->name);
	return buffer__status(&pair->name);
}

int binary_pairs__make(struct binary_pairs *pairs, const struct profile *const profiles[SIDES])
{
	uint64_t samples[SIDES] = {0};
	int ret;

	*pairs = (struct binary_pairs){0};
	ret = add_profile(pairs, profiles[BEFORE], BEFORE, &samples[BEFORE])
		      ?: add_profile(pairs, profiles[AFTER], AFTER, &samples[AFTER]);
	if (ret || !pairs->all.count)
		return ret;
	join_pairs(pairs, samples);
	for (size_t i = 0; i < pairs->all.count; i++)
		if (pairs->all.items[i]->joined)
			add_to_leader(pairs->all.items[i]);
	for (size_t i = 0; !ret && i < pairs->all.count; i++)
		ret = set_name(pairs->all.items[i]);
	return ret;
}

const struct binary_pair *binary_pairs__find(const struct binary_pairs *pairs, const char *path)
{
	struct binary_pair *pair =
		table__match(&pairs->by_path, hash__string(0, path), has_path, path);

	return pair ? leader_of(pair) : NULL;
}

void binary_pairs__release(struct binary_pairs *pairs)
{
	for (size_t i = 0; i < pairs->all.count; i++) {
		struct binary_pair *pair = pairs->all.items[i];

		free(pair->sides[BEFORE].names.items);
		free(pair->sides[AFTER].names.items);
		free(pair->unversioned);
		buffer__release(&pair->name);
		free(pair);
	}
	free(pairs->all.items);
	table__release(&pairs->by_path);
}

bool binary_pair__is_one_build(const struct binary_pair *pair)
{
	const struct binary_side *before = &pair->sides[BEFORE], *after = &pair->sides[AFTER];

	return !before->several_builds && !after->several_builds &&
	       (!binary_pair__is_on_both_sides(pair) ||
		(before->build_id.size && build_id__equal(&before->build_id, &after->build_id)));
}

bool binary_pair__differs(const struct binary_pair *pair)
{
	const struct binary_side *before = &pair->sides[BEFORE], *after = &pair->sides[AFTER];
	/* perf lists no ID for a file that only has callers. */
	bool has_ids = before->build_id.size && after->build_id.size;

	return before->several_builds || after->several_builds ||
	       (binary_pair__is_on_both_sides(pair) &&
		((has_ids && !build_id__equal(&before->build_id, &after->build_id)) ||
		 strcmp(before->path, after->path) != 0));
}

/* JIT code often has a few samples that came before their names. */
static enum symbol_lack lack_of(const struct binary_side *side)
{
	if (side->reason && side->reason != UNKNOWN_STRIPPED && !side->has_names)
		return LACKS_ALL;
	if (side->reason == UNKNOWN_ANONYMOUS || side->reason == UNKNOWN_AMBIGUOUS)
		return LACKS_NONE;
	return side->reason ? LACKS_SOME : LACKS_NONE;
}

enum side binary_pair__side_without_symbols(const struct binary_pair *pair)
{
	const enum symbol_lack lacks[SIDES] = {lack_of(&pair->sides[BEFORE]),
					       lack_of(&pair->sides[AFTER])};
	const enum side side = lacks[AFTER] > lacks[BEFORE] ? AFTER : BEFORE;
	const struct binary_side *binary = &pair->sides[side];

	/* Within one build, the bounds of a stripped function lead to its name. */
	if (!binary_pair__is_on_both_sides(pair) || lacks[BEFORE] == lacks[AFTER] ||
	    binary->unnamed * 100 < binary->samples * UNNAMED_PERCENT_MIN ||
	    (binary_pair__is_one_build(pair) && lacks[side] == LACKS_SOME && binary->has_starts))
		return SIDES;
	return side;
}
