#include "runtime/java/validity.h"

#include "base/macros.h"

static struct epoch *current(struct free_watch *watch)
{
	return &watch->epochs[watch->epoch % EPOCHS_KEPT];
}

void free_watch__add(struct free_watch *watch, struct free_counter counter)
{
	if (counter.address && watch->count < FREE_COUNTERS_MAX)
		watch->counters[watch->count++] = counter;
}

/* Clears what does not count. Returns whether the values tell an epoch. */
static bool reduce_values(const struct free_watch *watch, uint64_t *values)
{
	bool counts = true;

	for (unsigned int i = 0; i < FREE_COUNTERS_MAX; i++) {
		const struct free_counter *counter = &watch->counters[i];
		unsigned int bits = counts && i < watch->count ? 8U * counter->size : 0;

		values[i] &= bits < 64 ? (1ULL << bits) - 1 : UINT64_MAX;
		counts &= !counter->enables_next || values[i];
	}
	return watch->count && !(counts && watch->counters[watch->count - 1].enables_next);
}

static bool is_same_epoch(const struct epoch *a, const struct epoch *b)
{
	return a->known && b->known && !memcmp(a->values, b->values, sizeof(a->values));
}

void free_watch__poll(struct free_watch *watch, const struct jvm_memory *memory)
{
	struct epoch now = {.until = memory->now(memory->context)};
	bool untouched = true;

	for (unsigned int i = 0; i < watch->count; i++) {
		const struct free_counter *counter = &watch->counters[i];

		if (!jvm_memory__read(memory, counter->address, &now.values[i], counter->size))
			return;
		untouched &= now.values[i] <= counter->untouched;
		if (counter->enables_next && !now.values[i])
			break;
	}
	now.known = reduce_values(watch, now.values);
	if (!is_same_epoch(current(watch), &now)) {
		watch->epoch++;
		watch->since = untouched && now.known ? 0 : memory->now(memory->context);
	}
	*current(watch) = now;
}

void free_watch__reach(struct free_watch *watch, const struct jvm_memory *memory, uint64_t time,
		       const __u64 *values)
{
	struct epoch sampled = {0};

	if (values) {
		memcpy(sampled.values, values, sizeof(sampled.values));
		sampled.known = reduce_values(watch, sampled.values);
	}
	if (time > current(watch)->until && !is_same_epoch(current(watch), &sampled))
		free_watch__poll(watch, memory);
	for (uint64_t age = 0; sampled.known && age < MIN(watch->epoch, EPOCHS_KEPT); age++) {
		struct epoch *epoch = &watch->epochs[(watch->epoch - age) % EPOCHS_KEPT];

		if (is_same_epoch(epoch, &sampled)) {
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
