/* Kernel code that comes and goes while a recording runs: BPF programs, trampolines, modules. */
#pragma once

#include "base/error.h"
#include "event/event.h"

struct ksymbols;

/* NULL only without memory: where privilege is lacking, it has nothing to tell. */
struct ksymbols *ksymbols__new(void);

/*
 * Emits EVENT_KSYMBOL, and EVENT_MAP or EVENT_UNMAP of KERNEL_PID. The first call gives the BPF
 * programs that are loaded, with SEED_TIME; later calls give what has changed since, with its time.
 * Called up to 50 times a second, so it is cheap when nothing has.
 */
int ksymbols__poll(struct ksymbols *ksymbols, event_fn emit, void *context);

void ksymbols__free(struct ksymbols *ksymbols);
