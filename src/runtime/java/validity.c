#include "runtime/java/validity.h"

#include "base/macros.h"

static struct epoch *current(struct free_watch *watch)
{
	return &watch->epochs[watch->epoch % EPOCHS_KEPT];
}

/* No earlier epoch has the values of one with more counters. */
void free_watch__add(struct free_watch *watch, struct free_counter counter)
{
	if (!counter.address || watch->count == FREE_COUNTERS_MAX)
		return;
	for (size_t i = 0; i < EPOCHS_KEPT; i++)
		watch->epochs[i].values[watch->count] = UINT64_MAX;
	watch->counters[watch->count++] = counter;
}

static bool has_values(const struct free_watch *watch, const struct epoch *epoch,
		       const void *values)
{
	return watch->count && !memcmp(epoch->values, values, watch->count * sizeof(uint64_t));
}

void free_watch__poll(struct free_watch *watch, const struct jvm_memory *memory)
{
	struct epoch now = {.until = memory->now(memory->context)};
	bool untouched = watch->count;

	for (unsigned int i = 0; i < watch->count; i++) {
		if (!jvm_memory__read(memory, watch->counters[i].address, &now.values[i],
				      sizeof(now.values[i])))
			return;
		untouched &= now.values[i] <= watch->counters[i].untouched;
	}
	if (!has_values(watch, current(watch), now.values)) {
		watch->epoch++;
		watch->since = untouched ? 0 : memory->now(memory->context);
	}
	*current(watch) = now;
}

void free_watch__reach(struct free_watch *watch, const struct jvm_memory *memory, uint64_t time,
		       const __u64 *values)
{
	if (time > current(watch)->until && !(values && has_values(watch, current(watch), values)))
		free_watch__poll(watch, memory);
	for (uint64_t age = 0; values && age < MIN(watch->epoch, EPOCHS_KEPT); age++) {
		struct epoch *epoch = &watch->epochs[(watch->epoch - age) % EPOCHS_KEPT];

		if (has_values(watch, epoch, values)) {
			epoch->until = MAX(epoch->until, time);
			watch->since = age ? watch->since : MIN(watch->since, time);
			return;
		}
	}
}

static uint64_t end_of(const struct validity *validity, const struct free_watch *watch)
{
	if (!validity->epoch || watch->epoch - validity->epoch >= EPOCHS_KEPT)
		return validity->to;
	return MAX(validity->to, watch->epochs[validity->epoch % EPOCHS_KEPT].until);
}

bool validity__covers(const struct validity *validity, const struct free_watch *watch,
		      uint64_t time)
{
	return time >= validity->from && time <= end_of(validity, watch);
}

void validity__note(struct validity *validity, struct free_watch *watch,
		    const struct jvm_memory *memory, bool first, uint64_t read_at, uint64_t time)
{
	uint64_t read_by = memory->now(memory->context);

	if (first)
		*validity = (struct validity){.from = read_by};
	validity->to = read_at;
	free_watch__poll(watch, memory);
	/*
	 * Only a sample shows that a thing is alive. Its bytes may outlast it, and then something
	 * else can take its place while no counter moves.
	 */
	if (time >= watch->since && current(watch)->until >= read_by) {
		validity->from = MIN(validity->from, watch->since);
		validity->epoch = watch->epoch;
	}
}
