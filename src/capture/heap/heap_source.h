/* Samples of the heap, from the library that is preloaded into the targets. */
#pragma once

#include "capture/sample_source.h"

extern const struct sample_source_ops heap_source_ops;
