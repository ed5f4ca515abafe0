#include "session/sampled_binaries.h"

#include <linux/perf_event.h>

#include "base/macros.h"
#include "procfs/origin.h"

/* The kernel's or the user's half of a sample, while its addresses are looked up. */
struct hits {
	struct sampled_binaries *stage;
	uint32_t pid;
	const struct generation *generation;
	const struct maps *maps;
	const struct mapping *last; /* where the last address lay, or NULL */
	int ret;
};

static int list_binary(struct sampled_binaries *stage, uint32_t pid, struct image *image)
{
	struct event event = {EVENT_BINARY, stage->cpu, pid, pid, stage->time, .binary = image};

	return sink__write(stage->sink.next, &event, stage->err);
}

/* Returns whether code is known to be at @address. An uncertain range also spans data. */
static bool note_hit(struct hits *hits, uint64_t address)
{
	const struct mapping *mapping = hits->last;

	if (!mapping__holds(mapping, address)) {
		mapping = hits->last = maps__find(hits->maps, address);
		if (mapping && (mapping->prot & PROT_EXEC) && !hits->ret)
			hits->ret = collector__hit(hits->stage->collector, hits->pid, mapping);
		if (mapping && hits->ret > 0)
			hits->ret = list_binary(hits->stage, hits->pid, mapping->image);
		if (mapping && !hits->ret && mapping__may_hold_jit_code(mapping))
			hits->ret =
				jit_maps__hit(&hits->stage->collector->jit_maps, hits->generation);
	}
	return mapping && (mapping->prot & PROT_EXEC);
}

static bool note_frame(struct hits *hits, uint64_t address)
{
	struct sampled_names *names = &hits->stage->collector->names;
	bool in_code = note_hit(hits, address);

	if (!in_code || hits->ret || !sampled_names__wanted(names))
		return in_code;
	hits->ret = sampled_names__hit(names, hits->pid, hits->last, address);
	if (!hits->ret && mapping__may_hold_jit_code(hits->last))
		hits->ret = jit_maps__keep_name(hits->generation, address);
	return true;
}

static int note_kernel_hits(struct sampled_binaries *stage, const struct sample_event *sample)
{
	struct hits hits = {stage, KERNEL_PID, .maps = sample->kernel_maps};

	for (uint32_t i = 0; i < MAX(sample->kernel_depth, 1); i++) {
		uint64_t address = sample->kernel_depth ? sample->frames[i].address : sample->ip;

		/* A return address is named by the call before it. */
		if (note_frame(&hits, address) && i && address > hits.last->start)
			note_frame(&hits, address - 1);
	}
	return hits.ret;
}

/* Return addresses are among a stack's words, but only an unwinder could say which. */
static void note_stack_hits(struct hits *hits, const struct raw_sample *sample)
{
	const uint32_t *halves = sample->stack;
	const uint64_t *words = sample->stack;

	for (int i = 0; i < __builtin_popcountll(sample->regs_mask); i++)
		note_hit(hits, sample->regs[i]);
	if (sample->regs_abi == PERF_SAMPLE_REGS_ABI_32)
		for (size_t i = 0; i < sample->stack_size / sizeof(*halves); i++)
			note_hit(hits, halves[i]);
	else
		for (size_t i = 0; i < sample->stack_size / sizeof(*words); i++)
			note_hit(hits, words[i]);
}

/* A reader needs it to trust the files that the process's scripts name. */
static int describe_origin(struct sampled_binaries *stage, struct generation *generation)
{
	struct event event = {EVENT_ORIGIN, stage->cpu, .time = stage->time};
	bool exiting;

	if (!generation || generation->described_in > stage->files)
		return 0;
	generation->described_in = stage->files + 1;
	event.pid = event.tid = generation->pid;
	/* After an exec, it may have another user. */
	if (!procfs__origin(event.pid, (int64_t)event.time + clock__wall_offset(), &event.origin,
			    &exiting) ||
	    (generation->until != STILL_RUNNING && !exiting))
		return 0;
	return sink__write(stage->sink.next, &event, stage->err);
}

/*
 * In code without frame pointers, the kernel follows whatever the register holds, and can take any
 * eight bytes for a caller: a piece of an argument or of the environment, say. Cuts the chain
 * there.
 */
static int note_user_hits(struct sampled_binaries *stage, struct event *event)
{
	struct sample_event *sample = &event->sample;
	struct hits hits = {stage, event->pid, event->generation, .maps = sample->maps};
	bool is_caller = false;

	if (sample->depth == sample->kernel_depth && !sample->in_kernel)
		note_frame(&hits, sample->ip);
	for (uint32_t i = sample->kernel_depth; i < sample->depth; i++) {
		if (sample->frames[i].kind == STACK_SCRIPT) {
			hits.ret = hits.ret ?: describe_origin(stage, event->generation);
			continue;
		}
		/* A call may be a mapping's last instruction. */
		if (!note_frame(&hits, sample->frames[i].address - is_caller) && is_caller)
			sample->depth = i;
		is_caller = true;
	}
	if (sample->raw)
		note_stack_hits(&hits, sample->raw);
	return hits.ret;
}

static int note_event(struct sink *sink, const struct event *event, struct error *err)
{
	struct sampled_binaries *stage = CONTAINER_OF(sink, struct sampled_binaries, sink);
	struct event cut;
	int ret;

	stage->err = err;
	stage->time = event->time;
	stage->cpu = event->cpu;
	if (event->type != EVENT_SAMPLE)
		return jit_program__observe(event) < 0 ? -ENOMEM
						       : sink__write(sink->next, event, err);
	stage->samples += !sample__repeats(&event->sample);
	cut = *event;
	ret = cut.sample.in_kernel ? note_kernel_hits(stage, &cut.sample) : 0;
	ret = ret ?: note_user_hits(stage, &cut);
	return ret ?: sink__write(sink->next, &cut, err);
}

static int list_later(void *stage, struct image *image)
{
	return list_binary(stage, 0, image);
}

static int end_batch(struct sink *sink, struct error *err)
{
	struct sampled_binaries *stage = CONTAINER_OF(sink, struct sampled_binaries, sink);

	stage->err = err;
	return copies__list_digests(&stage->collector->copies, false, list_later, stage);
}

int sampled_binaries__end_file(struct sink *sink, struct error *err)
{
	struct sampled_binaries *stage = CONTAINER_OF(sink, struct sampled_binaries, sink);
	int ret;

	stage->err = err;
	ret = copies__list_digests(&stage->collector->copies, true, list_later, stage);
	collector__next_file(stage->collector);
	stage->files++;
	return ret;
}

struct sink *sampled_binaries__init(struct sampled_binaries *stage, struct collector *collector,
				    struct sink *next)
{
	static const struct sink_ops ops = {
		.write = note_event, .end_batch = end_batch, .finish = sampled_binaries__end_file};

	*stage = (struct sampled_binaries){{.ops = &ops, .next = next}, .collector = collector};
	return &stage->sink;
}
