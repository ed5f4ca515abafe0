/* Samples of the heap, from the library that is preloaded into the targets. */
#include "capture/sample_source.h"

#include <stdlib.h>

#include "base/macros.h"
#include "capture/heap/heap_stage.h"
#include "synthtrace.skel.h"

struct heap_source {
	struct sample_source source;
	volatile struct heap_control *control;
	struct heap_stage stage;
};

static struct heap_source *heap_of(struct sample_source *source)
{
	return CONTAINER_OF(source, struct heap_source, source);
}

static void configure(struct synthtrace_bpf *skel, const struct recording_info *info)
{
	skel->bss->heap_control = (struct heap_control){
		.allocated_event = (uint8_t)recording_info__find(info, KIND_HEAP_ALLOCATED),
		.freed_event = (uint8_t)recording_info__find(info, KIND_HEAP_FREED),
	};
}

static int attach(struct programs *programs, const struct capture_config *config,
		  struct sample_source **made)
{
	struct heap_source *heap = calloc(1, sizeof(*heap));
	struct synthtrace_bpf *skel = programs__skeleton(programs);

	if (!heap)
		return -ENOMEM;
	*made = &heap->source;
	heap->control = &skel->bss->heap_control;
	heap_stage__init(&heap->stage, config, heap->control,
			 programs__shared(programs)->monotonic_offset);
	return programs__attach_sampler(programs, skel->progs.heap_on_call, NULL, true);
}

static struct sink *stage(struct sample_source *source, struct sink *next)
{
	heap_of(source)->stage.sink.next = next;
	return &heap_of(source)->stage.sink;
}

static int start(struct sample_source *source)
{
	heap_of(source)->control->following = true;
	return 0;
}

/* A block is live up to the end of a file, however long ago the last event was. */
static void delivered(struct sample_source *source, uint64_t time)
{
	struct heap_stage *stage = &heap_of(source)->stage;

	if (time)
		stage->latest = MAX(stage->latest, time + stage->clock_offset);
}

static int write_lasting(struct sample_source *source, struct sink *sink, struct error *err)
{
	return heap_stage__write_live(&heap_of(source)->stage, sink, err);
}

static void stop(struct sample_source *source)
{
	heap_of(source)->control->following = false;
}

static void free_source(struct sample_source *source)
{
	heap_stage__release(&heap_of(source)->stage);
	free(heap_of(source));
}

const struct sample_source_ops heap_source_ops = {
	.kind = KIND_HEAP_ALLOCATED,
	.prefix = "heap_",
	.configure = configure,
	.attach = attach,
	.stage = stage,
	.start = start,
	.delivered = delivered,
	.write_lasting = write_lasting,
	.stop = stop,
	.free = free_source,
};
