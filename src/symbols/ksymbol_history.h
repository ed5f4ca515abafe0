/* BPF programs and other kernel code outside any map, by address and time. Zero is empty. */
#pragma once

#include "model/model.h"
#include "symbols/symbolizer.h"

struct ksymbol_history {
	struct model *model; /* each symbol is a mapping of an image that has its name */
	struct table symbols; /* by that image's address in memory */
	uint64_t low, high; /* around all of them */
};

/* Takes an EVENT_KSYMBOL. 0 or -ENOMEM. */
int ksymbol_history__apply(struct ksymbol_history *history, const struct event *event);

/* Whether it found a symbol. @place becomes transient if another time might. */
bool ksymbol_history__resolve(const struct ksymbol_history *history, uint64_t time,
			      uint64_t address, struct place *place);

void ksymbol_history__release(struct ksymbol_history *history);
