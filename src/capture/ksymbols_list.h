/* The BPF programs that are loaded now, named as the kernel names their code. */
#pragma once

#include "event/event.h"

/*
 * Calls @found for each function of each program, and returns its first error. Returns -EPERM
 * without CAP_SYS_ADMIN.
 */
int ksymbols__list(int (*found)(void *context, const struct ksymbol_event *symbol), void *context);
