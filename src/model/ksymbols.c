#include "model/ksymbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static void free_symbol(const struct ksymbols *ksymbols, struct ksymbol *symbol)
{
	if (symbol->data)
		ksymbols->free_data(symbol->data);
	free(symbol);
}

/* The index of the version that held at @time, or else of the oldest. */
static size_t version_at(const struct ksymbols *ksymbols, uint64_t time)
{
	size_t at = 0;

	for (size_t left = ksymbols->versions.count; left > 1; left -= left / 2)
		at += ksymbols->versions.items[at + left / 2].time <= time ? left / 2 : 0;
	return at;
}

/* The version that a change at @time goes into. NULL without memory. */
static struct ksymbols_version *open_version(struct ksymbols *ksymbols, uint64_t time)
{
	size_t count = ksymbols->versions.count;
	struct ksymbols_version *all;

	if (!ksymbols->image) {
		ksymbols->image =
			image__new(&(struct image_info){.name = "", .kind = IMAGE_KERNEL});
		ksymbols->low = UINT64_MAX;
	}
	if (!ksymbols->image || array__reserve(&ksymbols->versions, 1))
		return NULL;
	all = ksymbols->versions.items;
	if (count && (!ksymbols->keeps_history || time <= all[count - 1].time))
		return &all[count - 1];
	all[count] = (struct ksymbols_version){time, count ? maps__get(all[count - 1].maps) : NULL};
	return &all[ksymbols->versions.count++];
}

static int add(struct ksymbols *ksymbols, struct maps **maps, struct mapping *range,
	       const struct event *event, bool held)
{
	size_t size = strlen(event->ksymbol.name) + 1;
	struct ksymbol *symbol = malloc(sizeof(*symbol) + size);

	range->image = ksymbols->image;
	range->offset = ++ksymbols->serial;
	if (!symbol || table__add(&ksymbols->symbols, range->offset, symbol)) {
		free(symbol);
		return -ENOMEM;
	}
	*symbol = (struct ksymbol){event->ksymbol, event->time, UINT64_MAX, held, NULL};
	symbol->event.name = memcpy(symbol->name, event->ksymbol.name, size);
	ksymbols->low = MIN(ksymbols->low, range->start);
	ksymbols->high = MAX(ksymbols->high, range->end);
	return maps__replace(&ksymbols->pool, maps, range->start, range->end, range);
}

static int apply(struct ksymbols *ksymbols, const struct event *event, bool held, event_fn emit,
		 void *context)
{
	struct ksymbols_version *version = open_version(ksymbols, event->time);
	struct mapping range = {.start = event->ksymbol.address};
	const struct mapping *old;
	int ret = 0;

	if (!version)
		return -ENOMEM;
	range.end = range.start + MAX(event->ksymbol.size, 1);
	if (range.end < range.start)
		return 0;
	while (!ret && (old = maps__next(version->maps, range.start)) && old->start < range.end) {
		uint64_t serial = old->offset;
		struct ksymbol *symbol = table__get(&ksymbols->symbols, serial);
		struct event removal = ksymbol__event(symbol, event->time, true);

		if (maps__replace(&ksymbols->pool, &version->maps, old->start, old->end, NULL))
			return -ENOMEM;
		symbol->until = MAX(event->time, version->time);
		ret = emit && !symbol->held ? emit(context, &removal) : 0;
		if (!ksymbols->keeps_history)
			free_symbol(ksymbols, table__remove(&ksymbols->symbols, serial));
	}
	return ret || event->ksymbol.removed ? ret
					     : add(ksymbols, &version->maps, &range, event, held);
}

int ksymbols__apply(struct ksymbols *ksymbols, const struct event *event, event_fn emit,
		    void *context)
{
	return apply(ksymbols, event, false, emit, context);
}

struct ksymbol *ksymbols__find(const struct ksymbols *ksymbols, uint64_t time, uint64_t address)
{
	const struct mapping *mapping;
	struct ksymbol *symbol;

	/* Most frames are in the kernel's own text, which lies to one side of all of these. */
	if (address < ksymbols->low || address >= ksymbols->high)
		return NULL;
	mapping = maps__find(ksymbols->versions.items[version_at(ksymbols, time)].maps, address);
	symbol = mapping ? table__get(&ksymbols->symbols, mapping->offset) : NULL;
	return symbol && symbol->since <= time ? symbol : NULL;
}

struct ksymbol *ksymbols__next(const struct ksymbols *ksymbols, uint64_t address)
{
	size_t count = ksymbols->versions.count;
	const struct mapping *mapping =
		count ? maps__next(ksymbols->versions.items[count - 1].maps, address) : NULL;

	return mapping ? table__get(&ksymbols->symbols, mapping->offset) : NULL;
}

static bool free_if_forgotten(void *value, void *context)
{
	const struct ksymbols *ksymbols = context;
	struct ksymbol *symbol = value;

	if (symbol->until > ksymbols->versions.items[0].time)
		return false;
	free_symbol(ksymbols, symbol);
	return true;
}

void ksymbols__forget(struct ksymbols *ksymbols, uint64_t time)
{
	struct ksymbols_version *all = ksymbols->versions.items;
	size_t old = version_at(ksymbols, time);

	/* Waiting for half of the versions spreads the cost of the sweep. */
	if (!old || old < ksymbols->versions.count / 2)
		return;
	for (size_t i = 0; i < old; i++)
		maps__put(&ksymbols->pool, all[i].maps);
	ksymbols->versions.count -= old;
	memmove(all, all + old, ksymbols->versions.count * sizeof(*all));
	table__sweep(&ksymbols->symbols, free_if_forgotten, ksymbols);
}

int ksymbols__pass_on(struct ksymbols *ksymbols, const struct event *event, event_fn write,
		      void *context)
{
	const struct sample_event *sample = &event->sample;
	int ret = 0;

	if (event->type == EVENT_KSYMBOL)
		return apply(ksymbols, event, true, write, context);
	if (event->type != EVENT_SAMPLE || !sample->in_kernel)
		return write(context, event);
	for (uint32_t i = 0; i <= sample->kernel_depth && !ret; i++) {
		uint64_t address = i ? sample->frames[i - 1].address : sample->ip;
		struct ksymbol *symbol = ksymbols__find(ksymbols, event->time, address);
		struct event addition;

		if (!symbol || !symbol->held)
			continue;
		symbol->held = false;
		addition = ksymbol__event(symbol, event->time, false);
		ret = write(context, &addition);
	}
	return ret ?: write(context, event);
}

void ksymbols__release(struct ksymbols *ksymbols)
{
	struct ksymbol *symbol;

	for (size_t i = 0; i < ksymbols->versions.count; i++)
		maps__put(&ksymbols->pool, ksymbols->versions.items[i].maps);
	free(ksymbols->versions.items);
	maps_pool__release(&ksymbols->pool);
	table__for_each(&ksymbols->symbols, symbol)
		free_symbol(ksymbols, symbol);
	table__release(&ksymbols->symbols);
	image__put(ksymbols->image);
}
