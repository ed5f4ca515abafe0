#include "capture/sample_source.h"

#include "capture/heap/heap_source.h"
#include "capture/waits/wait_source.h"

const struct sample_source_ops *const sample_sources[] = {
	&wait_source_ops,
	&heap_source_ops,
	NULL,
};
