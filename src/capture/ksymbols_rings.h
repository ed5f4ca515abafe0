/* The kernel's own word of code that it adds and removes: a perf ring for each CPU. */
#pragma once

#include "base/array.h"
#include "event/event.h"

#define KSYMBOL_NOTICE_NAME_SIZE 256

struct ksymbol_notice {
	uint64_t time;
	struct ksymbol_event symbol; /* without its name */
	char name[KSYMBOL_NOTICE_NAME_SIZE];
};

/* Zero is empty. It holds no descriptor. */
struct ksymbol_rings {
	ARRAY(struct perf_event_mmap_page *) rings;
	size_t page_size, data_size;
	ARRAY(struct ksymbol_notice) notices;
	bool overflowed;
};

/* Opens as many as privilege allows. 0 or -ENOMEM. */
int ksymbol_rings__open(struct ksymbol_rings *rings);

/* Sets ->notices to what is new, by time, and ->overflowed if some may be missing. Cheap. */
int ksymbol_rings__drain(struct ksymbol_rings *rings);

void ksymbol_rings__close(struct ksymbol_rings *rings);
