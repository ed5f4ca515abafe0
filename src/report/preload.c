#include "report/preload.h"

#include <stdlib.h>

#include "base/table.h"
#include "model/maps.h"
#include "symbols/binary_source.h"
#include "symbols/binary_symbols.h"

/* Enough to meet a function without a name, if many have none. */
#define ADDRESSES 8

/* Some addresses in one binary, as one process had it mapped. */
struct sampled_code {
	uint32_t pid;
	uint64_t time;
	struct mapping mapping;
	size_t count;
	uint64_t addresses[ADDRESSES];
};

struct scout {
	struct preload *preload;
	struct table numbers; /* in ->seen, from 1, by an image's serial */
};

static int note_address(struct scout *scout, const struct event *sample,
			const struct mapping *mapping, uint64_t address)
{
	uintptr_t number = (uintptr_t)table__get(&scout->numbers, mapping->image->serial);
	struct sampled_code *code;

	if (!number) {
		number = scout->preload->seen.count + 1;
		if (table__put(&scout->numbers, mapping->image->serial, (void *)number) ||
		    array__push(&scout->preload->seen,
				((struct sampled_code){sample->pid, sample->time,
						       .mapping = *mapping})))
			return -ENOMEM;
	}
	code = &scout->preload->seen.items[number - 1];
	if (code->count < ADDRESSES && mapping->offset == code->mapping.offset &&
	    mapping__holds(&code->mapping, address - mapping->start + code->mapping.start))
		code->addresses[code->count++] = address - mapping->start + code->mapping.start;
	return 0;
}

static int note_sample(void *scout, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	const struct mapping *mapping = NULL;
	int ret = 0;

	for (uint32_t i = sample->kernel_depth; !ret && i < sample->depth; i++) {
		const struct stack_frame *frame = &sample->frames[i];

		if (frame->kind >= STACK_RUNTIME || mapping__holds(mapping, frame->address))
			continue;
		mapping = maps__find(sample->maps, frame->address);
		if (mapping && mapping->prot & PROT_EXEC && image__is_binary(mapping->image))
			ret = note_address(scout, event, mapping, frame->address);
	}
	return ret;
}

int preload__scout(struct preload *preload, struct reader *reader, bool with_source)
{
	struct scout scout = {.preload = preload};
	struct buffer scratch = {0};
	int ret = reader__samples(reader, 0, &scratch, note_sample, &scout, NULL);

	preload->with_source = with_source;
	buffer__release(&scratch);
	table__release(&scout.numbers);
	/* Any other failure comes again when the chunk is counted, and is explained then. */
	return ret == -ENOMEM ? ret : 0;
}

static size_t source_jobs(const struct preload *preload)
{
	return preload->with_source ? preload->seen.count : 0;
}

size_t preload__count(const struct preload *preload)
{
	return source_jobs(preload) + preload->listed + preload->seen.count;
}

static int look_up(struct binary_store *store, const struct sampled_code *code, bool source)
{
	source_frames frames = {0};
	int ret = 0;

	for (size_t i = 0; !ret && i < code->count; i++)
		ret = source ? binary_source__find(store, code->pid, code->time, &code->mapping,
						   code->addresses[i], &frames)
			     : binary_symbols__resolve(store, code->pid, code->time, &code->mapping,
						       code->addresses[i], &(struct location){0});
	free(frames.items);
	return ret;
}

/* Debug information takes longest, so it begins first. */
int preload__run(const struct preload *preload, size_t job)
{
	struct binary_store *store = symbolizer__store(preload->symbolizer);

	if (job < source_jobs(preload))
		return look_up(store, &preload->seen.items[job], true);
	job -= source_jobs(preload);
	if (job < preload->listed)
		return symbolizer__preload(preload->symbolizer, job);
	return look_up(store, &preload->seen.items[job - preload->listed], false);
}

void preload__release(struct preload *preload)
{
	free(preload->seen.items);
}
