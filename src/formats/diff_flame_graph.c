/*
 * A comparison as a flame graph. A box is as wide as the mean of its two times, so that what has
 * vanished has a box too, and its colour says how its time changed.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/diff.h"
#include "formats/flame_graph.h"

/* Each takes about three times the bytes that it does in the graph of one profile. */
#define CALLS_MAX 150000

/* @changes has room for each call. */
static int measure_calls(const struct comparison *comparison, const struct call_tree *tree,
			 struct share_change *changes)
{
	const size_t count = tree->calls.count;
	struct counts *counts = calloc(SIDES * count + 1, sizeof(*counts));
	int ret = counts ? 0 : -ENOMEM;
	struct change_basis basis;
	double samples = 0;

	for (enum side side = BEFORE; !ret && side < SIDES; side++)
		ret = call_tree__count(tree, &comparison->both, side, counts + side * count);
	for (size_t i = 0; !ret && i < SIDES * count; i++)
		samples += (double)counts[i].samples;
	basis = change_basis__of_overlapping(comparison->basis, samples);
	for (size_t i = 0; !ret && i < count; i++)
		changes[i] = share_change__of_time(
			&basis, (struct counts[SIDES]){counts[i], counts[count + i]});
	free(counts);
	return ret;
}

/* Where no key tells stacks apart by their roots, the one root would only repeat "all". */
static void drop_root(struct call_tree *tree, struct share_change *changes)
{
	tree->calls.count--;
	memmove(tree->calls.items, tree->calls.items + 1, tree->calls.count * sizeof(struct call));
	memmove(changes, changes + 1, tree->calls.count * sizeof(*changes));
	for (size_t i = 0; i < tree->calls.count; i++)
		tree->calls.items[i].depth--;
}

static void summarize(const struct comparison *comparison, struct buffer *text)
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct counts *whole = &comparison->basis.wholes[side];
		const struct profile *profile = comparison->profiles[side];

		buffer__printf(text, "%s%s: %" PRIu64 " samples", side ? " · " : "",
			       side__name(side), whole->samples);
		buffer__printf(text, ", %.1f %s per %s", diff__amount(comparison, side, whole),
			       diff__unit(comparison), comparison__per(comparison));
		if (profile->lost_records || profile->lost_samples || profile->cut)
			buffer__puts(text, ", incomplete");
	}
	for (size_t i = 0; i < comparison->profiles[AFTER]->events.count; i++)
		if (comparison->profiles[AFTER]->events.items[i].shown)
			buffer__printf(text, " · %s",
				       comparison->profiles[AFTER]->events.items[i].name);
}

int diff__flame_graph(const struct comparison *comparison, const struct report_style *style,
		      struct printer *printer)
{
	struct flame_graph graph = {.profile = &comparison->both};
	struct buffer title = {0}, summary = {0};
	int ret = call_tree__make(&graph.tree, graph.profile, CALLS_MAX);
	struct share_change *changes = calloc(graph.tree.calls.count + 1, sizeof(*changes));

	ret = ret ?: changes ? measure_calls(comparison, &graph.tree, changes) : -ENOMEM;
	if (!ret && !(profile_view__keys(comparison->view) & ~CODE_KEYS))
		drop_root(&graph.tree, changes);
	buffer__printf(&title, "%s → %s", comparison->profiles[BEFORE]->names.data,
		       comparison->profiles[AFTER]->names.data);
	summarize(comparison, &summary);
	graph.title = style->title ?: buffer__string(&title);
	graph.summary = buffer__string(&summary);
	graph.changes = changes;
	graph.whole = share_change__of_time(&comparison->basis, comparison->basis.wholes);
	ret = ret ?: buffer__status(&title) ?: buffer__status(&summary) ?: flame_graph__write(&graph, printer);
	call_tree__release(&graph.tree);
	buffer__release(&title);
	buffer__release(&summary);
	free(changes);
	return ret;
}
