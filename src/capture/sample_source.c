#include "capture/sample_source.h"

#define SOURCE_ROW(name) &name##_source_ops,

const struct sample_source_ops *const sample_sources[] = {FOR_EACH_SOURCE(SOURCE_ROW) NULL};
