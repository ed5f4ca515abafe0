#include "event/held_symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint64_t end_of(const struct ksymbol_event *symbol)
{
	return symbol->address + (symbol->size ? symbol->size : 1);
}

/* The index of the first symbol that ends after @address. */
static size_t first_after(const struct held_symbols *held, uint64_t address)
{
	size_t low = 0, high = held->all.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (end_of(&held->all.items[middle].symbol) > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void write_symbol(const struct held_symbols *held, const struct ksymbol_event *symbol,
			 uint64_t time)
{
	held->write(held->context, &(struct event){.type = EVENT_KSYMBOL,
						   .pid = KERNEL_PID,
						   .time = time,
						   .ksymbol = *symbol});
}

int held_symbols__change(struct held_symbols *held, const struct event *event)
{
	struct held_symbol added = {.symbol = event->ksymbol, .since = event->time};
	size_t first = first_after(held, added.symbol.address), last = first;
	size_t adds = !added.symbol.removed;
	struct held_symbol *items;

	if (array__reserve(&held->all, 1) ||
	    (adds && !(added.symbol.name = strdup(added.symbol.name))))
		return -ENOMEM;
	items = held->all.items;
	for (; last < held->all.count && items[last].symbol.address < end_of(&added.symbol);
	     last++) {
		items[last].symbol.removed = true;
		if (items[last].written)
			write_symbol(held, &items[last].symbol, event->time);
		free((char *)items[last].symbol.name);
	}
	memmove(items + first + adds, items + last, (held->all.count - last) * sizeof(*items));
	held->all.count = held->all.count - (last - first) + adds;
	if (adds)
		items[first] = added;
	return 0;
}

static void need_address(struct held_symbols *held, uint64_t address, uint64_t time)
{
	struct held_symbol *found = held->all.items;
	size_t at;

	/* Most frames are in the kernel's own text, which lies to one side of all of these. */
	if (address < found->symbol.address || (at = first_after(held, address)) == held->all.count)
		return;
	found += at;
	if (found->written || address < found->symbol.address || time < found->since)
		return;
	found->written = true;
	write_symbol(held, &found->symbol, time);
}

void held_symbols__need(struct held_symbols *held, const struct event *event)
{
	if (!held->all.count || !event->sample.in_kernel)
		return;
	need_address(held, event->sample.ip, event->time);
	for (uint32_t i = 0; i < event->sample.kernel_depth; i++)
		need_address(held, event->sample.kernel_frames[i], event->time);
}

void held_symbols__release(struct held_symbols *held)
{
	for (size_t i = 0; i < held->all.count; i++)
		free((char *)held->all.items[i].symbol.name);
	free(held->all.items);
	*held = (struct held_symbols){0};
}
