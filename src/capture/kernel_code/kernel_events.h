/* Kernel code that comes and goes while a recording runs: BPF programs, trampolines, modules. */
#pragma once

#include "event/event.h"

/* The functions that take one do nothing for NULL. An int is 0 or a negative errno. */
struct kernel_events;

/* NULL only without memory: where privilege is lacking, it has nothing to deliver. */
struct kernel_events *kernel_events__new(void);

/*
 * Queues what has changed, with its time. The first call queues the BPF programs that are loaded,
 * with SEED_TIME. Called up to 50 times a second, so it is cheap when nothing has changed.
 */
int kernel_events__poll(struct kernel_events *kernel);

/* Emits the queue up to @time: EVENT_KSYMBOL, and EVENT_MAP or EVENT_UNMAP of KERNEL_PID. */
int kernel_events__deliver(struct kernel_events *kernel, uint64_t time, event_fn emit,
			   void *context);

/* Emits each symbol that was delivered and still holds, with SEED_TIME, for a new file. */
int kernel_events__write_state(const struct kernel_events *kernel, event_fn emit, void *context);

void kernel_events__free(struct kernel_events *kernel);
