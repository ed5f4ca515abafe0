/* perf's generic events, which have the same names and numbers on every machine. */
#pragma once

#include "event/sink.h"

/* Fills in the event fields of @info. False if @name is none of them. */
bool generic_event__find(const char *name, struct recording_info *info);

/* NULL if it is none of them. */
const char *generic_event__name(uint32_t type, uint64_t config);
