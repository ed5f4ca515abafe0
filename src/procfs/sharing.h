/* Which processes have one address space between them, by vfork or CLONE_VM. */
#pragma once

#include "event/scan.h"

/* False also where the kernel will not say. */
bool procfs__share_space(uint32_t pid, uint32_t other);

/* Sets ->in_parents_space. It belongs right after the scan: such a child may not live long. */
void procfs__find_sharers(struct scan *scan);
