/*
 * Events that outlast the call that passed them. For one thread: maps are not counted atomically.
 */
#pragma once

#include "event/event.h"

/*
 * A copy with its own strings, frames, registers and stack, and with references to its images,
 * maps, generations and functions. The bytes of a stack copy or a blob are not copied. NULL without
 * memory.
 */
struct event *event__copy(const struct event *event);
void event__release(struct event *copy);

/*
 * The same in the caller's @room bytes at @copy, where a struct event must fit whatever @room is.
 * Returns the size, a multiple of 8. Only if that is within @room is it a copy, for event__put().
 */
size_t event__copy_into(const struct event *event, struct event *copy, size_t room);
void event__put(struct event *copy);
