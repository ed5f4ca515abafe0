/* Reads processes from /proc, in parallel. */
#pragma once

#include "base/error.h"
#include "event/scan.h"

/*
 * Fills @scan, which is empty. The result does not depend on the number of workers. A process that
 * vanishes is left out and is no error. On failure @scan is left empty.
 */
int procfs__scan(const struct scan_request *request, struct scan *scan, struct error *err);

/* The process that thread @tid belongs to, or -ESRCH if there is none or it has wholly exited. */
int procfs__leader_of(uint32_t tid, uint32_t *pid);
