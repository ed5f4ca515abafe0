/*
 * Holds back each KSYMBOL record until a sample needs it. A host has hundreds of BPF programs that
 * never run in a profile, and older quippers refuse a whole recording for one such record.
 */
#pragma once

#include "base/array.h"
#include "event/event.h"

struct held_symbol {
	struct ksymbol_event symbol; /* owns its name */
	uint64_t since;
	bool written;
};

/* Zero is empty, apart from the function that writes an EVENT_KSYMBOL. */
struct held_symbols {
	void (*write)(void *context, const struct event *event);
	void *context;
	ARRAY(struct held_symbol) all; /* by address, disjoint */
};

/* Takes an EVENT_KSYMBOL. A removal is written if the symbol was. 0 or -ENOMEM. */
int held_symbols__change(struct held_symbols *held, const struct event *event);

/* Writes the symbols that an EVENT_SAMPLE is the first to hit, with the sample's time. */
void held_symbols__need(struct held_symbols *held, const struct event *event);

void held_symbols__release(struct held_symbols *held);
