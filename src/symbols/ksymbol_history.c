#include "symbols/ksymbol_history.h"

#include <linux/perf_event.h>
#include <stdlib.h>

#include "base/macros.h"
#include "symbols/symtab.h"

struct ksymbol {
	struct symbol symbol;
	struct image *image;
	bool bpf;
};

static void free_ksymbol(struct ksymbol *ksymbol)
{
	if (ksymbol->image)
		image__put(ksymbol->image);
	free(ksymbol->symbol.demangled);
	free(ksymbol);
}

static struct image *add(struct ksymbol_history *history, const struct ksymbol_event *event)
{
	/* The model may join neighbours that look alike, so the address tells them apart. */
	struct image_info info = {
		.name = event->name, .kind = IMAGE_KERNEL, .file.inode = event->address};
	struct ksymbol *ksymbol = calloc(1, sizeof(*ksymbol));

	if (!ksymbol)
		return NULL;
	ksymbol->image = image__new(&info);
	if (!ksymbol->image || table__add(&history->symbols, (uintptr_t)ksymbol->image, ksymbol)) {
		free_ksymbol(ksymbol);
		return NULL;
	}
	ksymbol->symbol.start = event->address;
	ksymbol->symbol.raw_name = ksymbol->image->name;
	ksymbol->bpf = event->type == PERF_RECORD_KSYMBOL_TYPE_BPF;
	return ksymbol->image;
}

int ksymbol_history__apply(struct ksymbol_history *history, const struct event *event)
{
	struct event change = {.pid = KERNEL_PID, .tid = KERNEL_PID, .time = event->time};
	struct mapping range = {.start = event->ksymbol.address, .prot = PROT_EXEC};

	range.end = range.start + event->ksymbol.size;
	if (range.end <= range.start)
		return 0;
	if (!history->model) {
		history->model = model__new(MODEL_HISTORY);
		history->low = UINT64_MAX;
	}
	if (!history->model)
		return -ENOMEM;
	history->low = MIN(history->low, range.start);
	history->high = MAX(history->high, range.end);
	if (event->ksymbol.removed) {
		change.type = EVENT_UNMAP;
		change.unmap = (struct unmap_event){.now = range};
	} else {
		range.image = add(history, &event->ksymbol);
		if (!range.image)
			return -ENOMEM;
		change.type = EVENT_MAP;
		change.map = range;
	}
	return model__apply(history->model, &change);
}

bool ksymbol_history__resolve(const struct ksymbol_history *history, uint64_t time,
			      uint64_t address, struct place *place)
{
	const struct mapping *mapping;
	struct ksymbol *ksymbol;

	if (address < history->low || address >= history->high)
		return false;
	place->transient = true;
	mapping = model__lookup(history->model, KERNEL_PID, time, address);
	ksymbol = mapping ? table__get(&history->symbols, (uintptr_t)mapping->image) : NULL;
	if (!ksymbol)
		return false;
	place__set(place, &ksymbol->symbol, address, UNKNOWN_NONE);
	place->file = ksymbol->bpf ? "[bpf]" : "[kernel.generated]";
	place->build_id = NULL;
	return true;
}

void ksymbol_history__release(struct ksymbol_history *history)
{
	struct ksymbol *ksymbol;

	model__free(history->model);
	table__for_each(&history->symbols, ksymbol)
		free_ksymbol(ksymbol);
	table__release(&history->symbols);
}
