#include "capture/kernel_code/kernel_events.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "capture/kernel_code/ksymbol_rings.h"
#include "capture/kernel_code/loaded_bpf.h"
#include "model/event_copy.h"
#include "model/ksymbols.h"
#include "procfs/modules.h"

struct kernel_events {
	struct ksymbol_rings rings;
	bool begun;
	uint64_t clock_offset; /* perf's clock knows of no time namespace */

	/* Copies, by time. An EVENT_LOST says that any symbol before it may be stale. */
	ARRAY(struct event *) queue;
	size_t next;
	uint64_t time; /* for the next event to be queued */
	struct ksymbols delivered;

	/* Loading or removing a module raises the count of uevents, which is cheap to read. */
	int uevents_fd;
	uint64_t uevents;
	struct modules modules;
};

static uint64_t count_uevents(const struct kernel_events *kernel)
{
	char text[32] = "";

	if (kernel->uevents_fd < 0 || pread(kernel->uevents_fd, text, sizeof(text) - 1, 0) < 0)
		return 0;
	return strtoull(text, NULL, 10);
}

static uint64_t read_clock_offset(void)
{
	struct buffer text = {0};
	uint64_t offset = 0;
	char *at;

	/* "monotonic SECONDS NANOSECONDS" */
	if (!io__read_file(AT_FDCWD, "/proc/self/timens_offsets", &text)) {
		offset = (uint64_t)strtoll(text.data + strcspn(text.data, " "), &at, 10) *
			 NS_PER_SEC;
		offset += strtoull(at, NULL, 10);
	}
	buffer__release(&text);
	return offset;
}

struct kernel_events *kernel_events__new(void)
{
	struct kernel_events *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return NULL;
	kernel->uevents_fd = access("/proc/modules", R_OK)
				     ? -1
				     : open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	kernel->uevents = count_uevents(kernel);
	kernel->clock_offset = read_clock_offset();
	if (!ksymbol_rings__open(&kernel->rings) && !modules__read(&kernel->modules, ""))
		return kernel;
	kernel_events__free(kernel);
	return NULL;
}

static int enqueue(struct kernel_events *kernel, struct event event)
{
	struct event *copy;

	event.pid = KERNEL_PID;
	event.time = kernel->time;
	copy = event__copy(&event);
	if (copy && !array__push(&kernel->queue, copy))
		return 0;
	event__release(copy);
	return -ENOMEM;
}

static int enqueue_listed(void *context, const struct ksymbol_event *symbol)
{
	return enqueue(context, (struct event){.type = EVENT_KSYMBOL, .ksymbol = *symbol});
}

static int enqueue_record(void *context, const struct event *event)
{
	struct kernel_events *kernel = context;

	kernel->time = event->time + kernel->clock_offset;
	return enqueue(kernel, *event);
}

static int by_time(const void *a, const void *b)
{
	return COMPARE((*(struct event *const *)a)->time, (*(struct event *const *)b)->time);
}

static bool has_module(const struct modules *modules, const struct module *wanted)
{
	for (size_t i = 0; i < modules->list.count; i++)
		if (modules->list.items[i].map.start == wanted->map.start &&
		    !strcmp(modules->list.items[i].name, wanted->name))
			return true;
	return false;
}

static int follow_modules(struct kernel_events *kernel)
{
	struct modules *old = &kernel->modules, now = {0}, added = {0};
	uint64_t uevents = count_uevents(kernel);
	int ret;

	if (uevents == kernel->uevents)
		return 0;
	kernel->uevents = uevents;
	kernel->time = clock__now();
	ret = modules__read(&now, "");
	for (size_t i = 0; i < old->list.count && !ret; i++)
		if (!has_module(&now, &old->list.items[i]))
			ret = enqueue(kernel, (struct event){.type = EVENT_UNMAP,
							     .unmap.now = old->list.items[i].map});
	for (size_t i = 0; i < now.list.count && !ret; i++)
		if (!has_module(old, &now.list.items[i]))
			ret = array__push(&added.list, now.list.items[i]);
	ret = ret ?: modules__describe(&added);
	for (size_t i = 0; i < added.list.count && !ret; i++)
		ret = enqueue(kernel,
			      (struct event){.type = EVENT_MAP, .map = added.list.items[i].map});
	modules__release(&added);
	modules__release(old);
	*old = now;
	return ret;
}

int kernel_events__poll(struct kernel_events *kernel)
{
	size_t first;
	int ret;

	if (!kernel)
		return 0;
	if (kernel->next) {
		kernel->queue.count -= kernel->next;
		memmove(kernel->queue.items, kernel->queue.items + kernel->next,
			kernel->queue.count * sizeof(struct event *));
		kernel->next = 0;
	}
	first = kernel->queue.count;
	ret = ksymbol_rings__drain(&kernel->rings, enqueue_record, kernel);
	if (kernel->queue.count > first) {
		qsort(kernel->queue.items + first, kernel->queue.count - first,
		      sizeof(struct event *), by_time);
		kernel->time = kernel->queue.items[kernel->queue.count - 1]->time;
	}
	if (!kernel->begun) {
		kernel->begun = true;
		kernel->time = SEED_TIME;
		for (size_t i = 0; i < kernel->queue.count; i++)
			kernel->queue.items[i]->time = SEED_TIME;
		return ret ?: loaded_bpf__list(enqueue_listed, kernel);
	}
	if (!ret && kernel->rings.overflowed)
		ret = enqueue(kernel, (struct event){.type = EVENT_LOST})
			      ?: loaded_bpf__list(enqueue_listed, kernel);
	return ret ?: follow_modules(kernel);
}

static int withdraw_all(struct ksymbols *delivered, uint64_t time, event_fn emit, void *context)
{
	const struct ksymbol *symbol;
	int ret = 0;

	while (!ret && (symbol = ksymbols__next(delivered, 0))) {
		struct event removal = ksymbol__event(symbol, time, true);

		ret = ksymbols__apply(delivered, &removal, emit, context);
	}
	return ret;
}

/* The list and the rings overlap, so what is no news is left out. */
static int deliver_symbol(struct ksymbols *delivered, const struct event *event, event_fn emit,
			  void *context)
{
	const struct ksymbol_event *symbol = &event->ksymbol;
	const struct ksymbol *known = ksymbols__find(delivered, UINT64_MAX, symbol->address);
	int ret;

	if (!symbol->removed &&
	    (!symbol->address || !symbol->size ||
	     (known && known->event.address == symbol->address &&
	      known->event.size == symbol->size && !strcmp(known->name, symbol->name))))
		return 0;
	ret = ksymbols__apply(delivered, event, emit, context);
	return ret || symbol->removed ? ret : emit(context, event);
}

int kernel_events__deliver(struct kernel_events *kernel, uint64_t time, event_fn emit,
			   void *context)
{
	int ret = 0;

	while (kernel && !ret && kernel->next < kernel->queue.count &&
	       kernel->queue.items[kernel->next]->time <= time) {
		struct event *event = kernel->queue.items[kernel->next++];

		if (event->type == EVENT_LOST)
			ret = withdraw_all(&kernel->delivered, event->time, emit, context);
		else if (event->type == EVENT_KSYMBOL)
			ret = deliver_symbol(&kernel->delivered, event, emit, context);
		else
			ret = emit(context, event);
		event__release(event);
	}
	return ret;
}

int kernel_events__write_state(const struct kernel_events *kernel, event_fn emit, void *context)
{
	const struct ksymbol *symbol;
	uint64_t address = 0;
	int ret = 0;

	while (kernel && !ret && (symbol = ksymbols__next(&kernel->delivered, address))) {
		struct event event = ksymbol__event(symbol, SEED_TIME, false);

		address = symbol->event.address + symbol->event.size;
		ret = emit(context, &event);
	}
	return ret;
}

void kernel_events__free(struct kernel_events *kernel)
{
	if (!kernel)
		return;
	while (kernel->next < kernel->queue.count)
		event__release(kernel->queue.items[kernel->next++]);
	free(kernel->queue.items);
	ksymbols__release(&kernel->delivered);
	ksymbol_rings__close(&kernel->rings);
	modules__release(&kernel->modules);
	io__close(&kernel->uevents_fd);
	free(kernel);
}
