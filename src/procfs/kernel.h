/* The maps of the kernel and its modules. */
#pragma once

#include "base/error.h"
#include "event/event.h"

/*
 * Emits an EVENT_MAP of SEED_TIME for the kernel and then one for each module, with build-ids.
 * Where the addresses are hidden it emits none, and says why through @notifier, which may be NULL.
 */
int procfs__kernel_maps(event_fn emit, void *context, const struct notifier *notifier);
