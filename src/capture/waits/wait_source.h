/* The source of --off-cpu: of waits, and of the wake-ups that end them. */
#pragma once

#include "capture/sample_source.h"

extern const struct sample_source_ops wait_source_ops;
