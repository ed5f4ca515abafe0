#include "capture/heap/heap_stage.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "capture/heap/heap_blocks.h"
#include "model/maps.h"

/* A process can signal what it likes. Past this many live samples, its further ones are not kept.
 */
#define BLOCKS_MAX (1U << 20)
#define SIZE_LIMIT (1ULL << 48)
#define WEIGHT_MAX 0x1p56

struct heap_process {
	struct heap_blocks blocks;
	struct table threads; /* by TID: the time of the first sample of one that has not exited */
};

/* Says how the blocks that it is given have ended. */
struct block_writer {
	struct heap_stage *stage;
	const struct heap_process *process;
	struct sink *sink;
	struct error *err;
	enum sample_kind_id kind;
	uint16_t flags;
	uint64_t time;
};

/* Each file has to name the cgroups of its samples. */
static int name_cgroup(const struct block_writer *writer, const struct event *sample)
{
	struct event event = *sample;

	if (!sample->sample.cgroup_path ||
	    table__get(&writer->stage->cgroups, sample->sample.cgroup))
		return 0;
	event.type = EVENT_CGROUP;
	event.cgroup = (struct cgroup_event){sample->sample.cgroup, sample->sample.cgroup_path};
	return table__put(&writer->stage->cgroups, event.cgroup.id, writer->stage)
		       ?: sink__write(writer->sink, &event, writer->err);
}

static bool may_have_lost_release(const struct heap_stage *stage, const struct heap_block *block)
{
	const uint64_t lost = stage->control->last_lost_release;

	return block->is_untracked || (lost && lost + stage->clock_offset >= block->sample->time);
}

static int write_block(void *context, const struct heap_block *block)
{
	const struct block_writer *writer = context;
	const uint64_t *thread_seen = table__get(&writer->process->threads, block->sample->tid);
	struct heap_lifetime lifetime = {block->sample->time, .tid = block->sample->tid};
	struct event event = *block->sample;
	struct sample_event *sample = &event.sample;
	int ret;

	snprintf(lifetime.comm, sizeof(lifetime.comm), "%s", sample->comm ?: "");
	/* Its ID may be another thread's by now, and other readers go by that. */
	if (!thread_seen || *thread_seen > event.time)
		event.tid = event.pid;
	event.time = MAX(writer->time, event.time);
	sample->kind = writer->kind == KIND_HEAP_LIVE && may_have_lost_release(writer->stage, block)
			       ? KIND_HEAP_UNCERTAIN
			       : writer->kind;
	sample->attr = writer->stage->attrs[sample->kind];
	sample->flags = writer->flags;
	sample->peer = block->start;
	sample->size = block->size;
	sample->period = block->weight;
	sample->detail = &lifetime;
	sample->detail_size = sizeof(lifetime);
	ret = lifetime.allocated <= writer->stage->file_began ? name_cgroup(writer, &event) : 0;
	return ret ?: sink__write(writer->sink, &event, writer->err);
}

static void free_process(struct heap_process *process)
{
	heap_blocks__release(&process->blocks);
	table__free_all(&process->threads);
	free(process);
}

static int write_all(struct block_writer writer)
{
	int ret = 0;

	table__for_each(&writer.stage->processes, writer.process)
		ret = ret ?: heap_blocks__for_each(&writer.process->blocks, write_block, &writer);
	return ret;
}

int heap_stage__write_live(struct heap_stage *stage, struct sink *sink, struct error *err)
{
	int ret = write_all((struct block_writer){stage, NULL, sink ?: stage->sink.next, err,
						  KIND_HEAP_LIVE, HEAP_CONTINUED, stage->latest});

	if (!sink) {
		stage->file_began = stage->latest;
		table__release(&stage->cgroups);
	}
	return ret;
}

/* Just before @event, while readers still know the program's code. */
static int end_process(struct heap_stage *stage, struct heap_process *process,
		       const struct event *event, struct error *err)
{
	struct block_writer writer = {
		stage,		process, stage->sink.next, err, KIND_HEAP_LIVE, HEAP_PROCESS_ENDED,
		event->time - 1};
	int ret = heap_blocks__for_each(&process->blocks, write_block, &writer);

	free_process(table__remove(&stage->processes, event->pid));
	return ret;
}

/* The value of @key, which is zeroed if it is new. NULL without memory. */
static void *find_or_add(struct table *table, uint64_t key, size_t size)
{
	void *value = table__get(table, key);

	if (value)
		return value;
	value = calloc(1, size);
	if (value && !table__put(table, key, value))
		return value;
	free(value);
	return NULL;
}

/* The block's size, divided by its chance of being sampled. */
static uint64_t weight_of(const struct heap_signal *signal)
{
	const double size = (double)signal->size, chance = -expm1(-size / signal->distance);

	return (uint64_t)fmin(ldexp(size / chance, (int)signal->thinning) + 0.5, WEIGHT_MAX);
}

/* The stack begins in the call to the library, as the hook has set ->ip. */
static int drop_library_frames(struct heap_stage *stage, struct sample_event *sample)
{
	const struct mapping *library = sample->depth && sample->frames->kind == STACK_USER
						? maps__find(sample->maps, sample->frames->address)
						: NULL;
	uint32_t own = 0;

	while (own < sample->depth && sample->frames[own].kind != STACK_SCRIPT &&
	       mapping__holds(library, sample->frames[own].address))
		own++;
	if (sample->raw && sample->raw->stack_copy)
		sample->raw = NULL;
	if (array__reserve(&stage->frames, sample->depth + 1))
		return -ENOMEM;
	sample->depth -= own;
	for (uint32_t i = 0; i < sample->depth; i++)
		stage->frames.items[i] = sample->frames[own + i];
	sample->frames = stage->frames.items;
	if (own && sample->depth && sample->frames->kind != STACK_SCRIPT)
		sample->ip = --stage->frames.items[0].address;
	return 0;
}

static int take_allocation(struct block_writer *freed, struct event event,
			   const struct heap_signal *signal)
{
	struct heap_stage *stage = freed->stage;
	struct heap_process *process = find_or_add(&stage->processes, event.pid, sizeof(*process));
	uint64_t *seen = process ? find_or_add(&process->threads, event.tid, sizeof(*seen)) : NULL;
	const bool is_map = signal->action == HEAP_MAP;
	const struct heap_block block = {event.sample.peer,
					 signal->size,
					 weight_of(signal),
					 signal->serial,
					 signal->action == HEAP_ALLOCATE_UNTRACKED,
					 &event};
	const struct heap_block *known;
	struct block_writer uncertain;
	int ret;

	if (!seen || drop_library_frames(stage, &event.sample))
		return -ENOMEM;
	*seen = *seen ?: event.time;
	freed->process = process;
	/* While the hook is replaced by one that knows a runtime, both run. */
	known = heap_blocks__find(&process->blocks, block.start, is_map);
	if (known && known->serial == block.serial)
		return 0;
	heap_advice__note_distance(&stage->advice, &event, signal->distance);
	event.sample.period = block.weight;
	event.sample.size = block.size;
	event.sample.detail = NULL;
	event.sample.detail_size = 0;
	ret = sink__write(freed->sink, &event, freed->err);
	if (process->blocks.by_address.count + process->blocks.maps.count < BLOCKS_MAX)
		return ret
			       ?: heap_blocks__add(&process->blocks, &block, is_map, write_block,
						   freed);
	uncertain = *freed;
	uncertain.kind = KIND_HEAP_UNCERTAIN;
	return ret ?: write_block(&uncertain, &block);
}

static int take_signal(struct heap_stage *stage, const struct event *event, struct error *err)
{
	struct heap_process *process = table__get(&stage->processes, event->pid);
	struct block_writer freed = {stage, process,	     stage->sink.next,
				     err,   KIND_HEAP_FREED, .time = event->time};
	const uint64_t address = event->sample.peer;
	struct heap_signal signal;

	if (event->sample.detail_size != sizeof(signal))
		return 0;
	memcpy(&signal, event->sample.detail, sizeof(signal));
	if (signal.action == HEAP_FREE && process)
		return heap_blocks__free(&process->blocks, address, write_block, &freed);
	if (signal.action == HEAP_EXITING && process)
		return end_process(stage, process, event, err);
	if (signal.action == HEAP_UNMAP && process)
		return heap_blocks__unmap(&process->blocks, address, signal.size, write_block,
					  &freed);
	if (signal.action >= HEAP_FREE || !signal.size || signal.size > SIZE_LIMIT ||
	    address + signal.size < address || !signal.distance ||
	    signal.thinning > HEAP_THINNING_MAX)
		return 0;
	return take_allocation(&freed, *event, &signal);
}

static int follow_process(struct heap_stage *stage, const struct event *event, struct error *err)
{
	struct heap_process *process = table__get(&stage->processes, event->pid);

	if (!process)
		return 0;
	if ((event->type == EVENT_EXIT && event->tid == event->pid) ||
	    (event->type == EVENT_UNMAP && event->unmap.by_exec) ||
	    (event->type == EVENT_COMM && event->comm.exec))
		return end_process(stage, process, event, err);
	if (event->type == EVENT_EXIT)
		free(table__remove(&process->threads, event->tid));
	if (event->type != EVENT_MAP && event->type != EVENT_UNMAP)
		return 0;
	return heap_blocks__note_mapping(&process->blocks,
					 event->type == EVENT_MAP ? &event->map : &event->unmap.now,
					 &stage->names);
}

static int write_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct heap_stage *stage = CONTAINER_OF(sink, struct heap_stage, sink);

	stage->latest = MAX(stage->latest, event->time);
	if (event->type != EVENT_SAMPLE)
		return heap_advice__observe(&stage->advice, event)
			       ?: follow_process(stage, event, err)
			       ?: sink__write(sink->next, event, err);
	if (event->sample.kind == KIND_HEAP_ALLOCATED || event->sample.kind == KIND_HEAP_FREED)
		return take_signal(stage, event, err);
	return sink__write(sink->next, event, err);
}

static int end_batch(struct sink *sink, struct error *err)
{
	struct heap_stage *stage = CONTAINER_OF(sink, struct heap_stage, sink);

	heap_advice__end_seed(&stage->advice);
	script_function_set__sweep(&stage->names);
	return 0;
}

static void forget_processes(struct heap_stage *stage)
{
	struct heap_process *process;

	table__for_each(&stage->processes, process)
		free_process(process);
	table__release(&stage->processes);
}

static int finish(struct sink *sink, struct error *err)
{
	struct heap_stage *stage = CONTAINER_OF(sink, struct heap_stage, sink);
	int ret = write_all((struct block_writer){stage, NULL, sink->next, err, KIND_HEAP_LIVE, 0,
						  stage->latest});

	forget_processes(stage);
	heap_advice__finish(&stage->advice);
	return ret;
}

void heap_stage__init(struct heap_stage *stage, const struct capture_config *config,
		      const volatile struct heap_control *control, int64_t clock_offset)
{
	static const struct sink_ops ops = {
		.write = write_event, .end_batch = end_batch, .finish = finish};

	*stage = (struct heap_stage){
		.sink.ops = &ops, .control = control, .clock_offset = (uint64_t)clock_offset};
	for (uint32_t i = 0; i < config->info.event_count; i++)
		stage->attrs[config->info.events[i].kind] = i;
	heap_advice__init(&stage->advice, config);
}

void heap_stage__release(struct heap_stage *stage)
{
	forget_processes(stage);
	heap_advice__release(&stage->advice);
	script_function_set__release(&stage->names);
	table__release(&stage->cgroups);
	free(stage->frames.items);
}
