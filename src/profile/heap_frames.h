/* What the names in a stack say about the memory that it allocated. */
#pragma once

#include "profile/profile.h"

/*
 * The depth of @stack without the functions that allocate only for their caller, such as operator
 * new, a container's or an interpreter's. Other samples than the heap's keep their depth.
 */
size_t heap_frames__owner_depth(const struct profile *profile, const struct stack *stack);

/* "Go", "the JVM" or "V8", if that runtime ran in a profile with samples of the heap; or NULL. */
const char *heap_frames__managed_runtime(const struct profile *profile);
