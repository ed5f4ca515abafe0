/*
 * CO-RE finds the kernel's fields, but not what the bits of its tree mean. So before anything is
 * traced, the programs read the tracer's own space, and that is held against /proc.
 */
#pragma once

#include "capture/order.h"
#include "capture/programs.h"
#include "event/scan.h"

/* @self is the tracer as /proc shows it. 1 if both show the same code, 0 if not, or an errno. */
int selfcheck__agrees(struct programs *programs, const struct decoder *blank,
		      const struct scanned_process *self);
