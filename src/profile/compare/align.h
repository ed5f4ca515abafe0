/* Puts two profiles into one, in which the same function of two builds is the same frame. */
#pragma once

#include "profile/compare/binary_pairs.h"

/*
 * The shown events of each side become the event BEFORE or AFTER of @both, which is empty at first.
 * Its frames hold only what @keys, a set as from profile_view__keys(), can tell apart. Unless those
 * have KEY_THREAD, all stacks have the same root in place of their thread. Unless
 * @with_callers, they keep only the sampled symbol. 0 or -ENOMEM.
 */
int profile__align(struct profile *both, const struct profile *const profiles[SIDES],
		   const struct binary_pairs *pairs, unsigned int keys, bool with_callers);
