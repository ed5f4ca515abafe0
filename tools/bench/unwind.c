/*
 * unwind FILE THREADS SAMPLES
 *
 * Replays the stacks of a `--call-graph dwarf` recording through the recorder's unwinding stage, in
 * batches as large as 128 busy CPUs give. Prints the seconds, and how many chains were whole.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "formats/perfdata/read/reader.h"
#include "model/event_copy.h"
#include "unwind/machine.h"
#include "runtime/unwind_stage.h"
#include "unwind/unwinder.h"

#define BATCH (128 * 20)

struct stored_sample {
	struct event *event;
	struct stack_copy stack;
	struct stack_region region;
};

typedef ARRAY(struct stored_sample) stored_samples;

static int keep(void *samples, const struct event *event)
{
	struct stored_sample stored = {.event = event->sample.raw ? event__copy(event) : NULL};

	return stored.event ? array__push((stored_samples *)samples, stored) : 0;
}

static void point_at_stack(const struct machine *machine, struct stored_sample *stored)
{
	struct raw_sample *sample = (struct raw_sample *)stored->event->sample.raw;
	uint64_t below = ~(~0ULL << machine->perf_numbers[machine->stack_pointer]);

	stored->region =
		(struct stack_region){sample->regs[__builtin_popcountll(sample->regs_mask & below)],
				      sample->stack_size, sample->stack};
	stored->stack = (struct stack_copy){&stored->region, 1, .shortfall = CHAIN_COPY_TOO_SHORT};
	sample->stack_copy = &stored->stack;
	sample->stack = NULL;
	sample->stack_size = 0;
}

static int discard(struct sink *sink, const struct event *event, struct error *err)
{
	return 0;
}

static int replay(struct sink *stage, const stored_samples *samples, size_t count)
{
	int ret = 0;

	for (size_t i = 1; i <= count && !ret; i++) {
		ret = sink__write(stage, samples->items[i % samples->count].event, NULL);
		if (!ret && (i % BATCH == 0 || i == count))
			ret = sink__end_batch(stage, NULL);
	}
	return ret;
}

int main(int argc, char **argv)
{
	static stored_samples samples;
	static struct buffer scratch;
	struct sink end = {.ops = &(struct sink_ops){.write = discard}}, *stage;
	struct reader *reader =
		argc == 4 ? reader__open(argv[1], &(struct reader_options){0}, NULL) : NULL;
	uint64_t ends[CHAIN_ENDS] = {0}, began, whole;
	struct unwind_stage_config config = {.depth_limit = UNWIND_DEPTH_DEFAULT, .ends = ends};

	if (!reader)
		return 2;
	config.arch = reader__summary(reader)->arch;
	config.threads = (unsigned int)strtoul(argv[2], NULL, 10);
	config.store = binary_store__new(&(struct lookup_config){0}, NULL, NULL);
	for (size_t i = 0; i < reader__chunk_count(reader); i++)
		reader__samples(reader, i, &scratch, keep, &samples, NULL);
	for (size_t i = 0; i < samples.count; i++)
		point_at_stack(machine__find(config.arch, false), &samples.items[i]);
	stage = unwind_stage__new(&config, &end);
	/* The first batches read the tables. */
	if (!stage || !samples.count || replay(stage, &samples, samples.count + 4 * BATCH))
		return 1;
	whole = ends[CHAIN_WHOLE];
	began = clock__now();
	if (replay(stage, &samples, strtoul(argv[3], NULL, 10)))
		return 1;
	printf("%f %llu\n", (double)(clock__now() - began) / NS_PER_SEC,
	       (unsigned long long)(ends[CHAIN_WHOLE] - whole));
	return 0;
}
