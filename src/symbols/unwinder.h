/* Finds a sample's callers from its registers and its copy of the stack: x86-64, i386 and arm64. */
#pragma once

#include "model/maps.h"
#include "symbols/symbolizer.h"

#define UNWOUND_MAX 1024

struct unwinder;

/* One for each thread. @arch is the recording's, as uname names it, or NULL. NULL: no memory. */
struct unwinder *unwinder__new(struct symbolizer *symbolizer, const char *arch);
void unwinder__free(struct unwinder *unwinder);

/*
 * Gives an address within the code of each user frame, innermost first: for a caller, the last
 * byte of its call. It stops where it would have to guess. Returns how many, or -ENOMEM.
 */
int unwinder__walk(struct unwinder *unwinder, const struct maps *maps, const struct event *sample,
		   uint64_t addresses[static UNWOUND_MAX]);
