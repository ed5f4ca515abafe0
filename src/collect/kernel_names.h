/* Finds the names of sampled functions of the kernel and its modules. For worker threads. */
#pragma once

#include "collect/sampled_names.h"

/* Gives the kernel's hits in @list their lines, where the cache has none. One pass serves all. */
void kernel_names__look_up(struct job_context *jobs, name_hits_list *list);
