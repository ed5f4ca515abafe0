/* The BPF programs that are loaded now, named as the kernel names their code. */
#pragma once

#include "event/event.h"

/* Calls @found for each function, and returns its first error. Lists none without CAP_SYS_ADMIN. */
int loaded_bpf__list(int (*found)(void *context, const struct ksymbol_event *symbol),
		     void *context);
