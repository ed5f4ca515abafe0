/* The kernel's own word of code that it adds and removes: a perf ring for each CPU. */
#pragma once

#include "base/array.h"
#include "event/event.h"

/* Zero is empty. It holds no descriptor. */
struct ksymbol_rings {
	ARRAY(struct perf_event_mmap_page *) rings;
	size_t page_size, data_size;
	bool overflowed;
};

/* Opens as many as privilege allows. 0 or -ENOMEM. */
int ksymbol_rings__open(struct ksymbol_rings *rings);

/* Emits each new EVENT_KSYMBOL, ring by ring, and sets ->overflowed if some may be missing. */
int ksymbol_rings__drain(struct ksymbol_rings *rings, event_fn emit, void *context);

void ksymbol_rings__close(struct ksymbol_rings *rings);
