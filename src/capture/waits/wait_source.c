/* The source of --off-cpu: of waits, and of the wake-ups that end them. */
#include "capture/sample_source.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/waits/wait_stage.h"
#include "capture/waits/wait_sweep.h"
#include "synthtrace.skel.h"

#define THREADS_MAX 65536
/* A thread's time off the CPU is known to within two periods. */
#define PERIOD_MAX (10 * NS_PER_MS)
/* The run takes as many stacks a second as sampling would on this many busy CPUs at most. */
#define RATE_CPUS_MAX 16
#define RATE_MIN 100

struct wait_source {
	struct sample_source source;
	volatile struct wait_control *control;
	struct wait_sweep *sweep;
	struct wait_stage stage;
	const struct notifier *notifier;
	bool warned;
};

static struct wait_source *waits_of(struct sample_source *source)
{
	return CONTAINER_OF(source, struct wait_source, source);
}

static uint64_t sampling_period(const struct recording_info *info)
{
	/* With -c, only a clock tells of a rate. */
	if (info->period && info->events[0].kind != KIND_CLOCK)
		return NS_PER_MS;
	return info->period ?: MAX(NS_PER_SEC / info->frequency, 1);
}

static void configure(struct synthtrace_bpf *skel, const struct recording_info *info)
{
	uint64_t cpus = (uint64_t)MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), RATE_CPUS_MAX);
	uint64_t period = sampling_period(info);

	skel->bss->wait_control = (struct wait_control){
		.period = MIN(period, PERIOD_MAX),
		.cost = MIN(period / cpus + 1, NS_PER_SEC / RATE_MIN),
		.wait_event = (uint8_t)recording_info__find(info, KIND_WAIT),
		.wakeup_event = (uint8_t)recording_info__find(info, KIND_WAKEUP),
	};
	/* That map has a byte for each id. */
	bpf_map__set_max_entries(
		skel->maps.waits_threads,
		MIN(8 * bpf_map__max_entries(skel->maps.rescan_marks), THREADS_MAX));
}

static int attach_hooks(struct programs *programs, struct synthtrace_bpf *skel)
{
	/* What an entry notes, its exit must be there to clear. */
	struct bpf_program *const plain[] = {
		skel->progs.waits_after_irq,   skel->progs.waits_on_irq,
		skel->progs.waits_after_timer, skel->progs.waits_on_timer,
		skel->progs.waits_after_wheel, skel->progs.waits_on_wheel,
		skel->progs.waits_on_raise,    skel->progs.waits_on_first_wakeup,
	};
	static const char *const vectors[] = {"call_function_single_entry", "irq_work_entry"};
	struct bpf_program *resume = skel->progs.waits_on_resume;
	int ret = skel->rodata->settings.exact_hooks
			  ? programs__attach_sampler(programs, resume, "sched_exit_tp", true)
			  : -ENOENT;

	if (ret == -ENOENT) {
		skel->bss->wait_control.resumes_at_return = true;
		ret = programs__attach_sampler(programs, resume, "sys_exit", true);
	}
	for (size_t i = 0; !ret && i < ARRAY_SIZE(plain); i++)
		ret = programs__attach_sampler(programs, plain[i], NULL, false);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(vectors); i++) {
		ret = programs__attach_sampler(programs, skel->progs.waits_on_vector, vectors[i],
					       false);
		ret = ret == -ENOENT ? 0 : ret;
	}
	ret = ret ?: programs__attach_sampler(programs, skel->progs.waits_on_waking, NULL, true);
	return ret ?: programs__attach_sampler(programs, skel->progs.waits_on_switch, NULL, true);
}

static int attach(struct programs *programs, const struct capture_config *config,
		  struct sample_source **made)
{
	struct wait_source *waits = calloc(1, sizeof(*waits));
	struct synthtrace_bpf *skel = programs__skeleton(programs);

	if (!waits)
		return -ENOMEM;
	*made = &waits->source;
	waits->control = &skel->bss->wait_control;
	waits->notifier = config->notifier;
	wait_stage__init(&waits->stage, config->info.call_graph != CALL_GRAPH_NONE,
			 programs__shared(programs)->monotonic_offset);
	return wait_sweep__new(programs, &config->info, &waits->sweep)
		       ?: attach_hooks(programs, skel);
}

static struct sink *stage(struct sample_source *source, struct sink *next)
{
	waits_of(source)->stage.sink.next = next;
	return &waits_of(source)->stage.sink;
}

static int start(struct sample_source *source)
{
	return wait_sweep__start(waits_of(source)->sweep);
}

static void take(struct sample_source *source, struct batch *batch)
{
	wait_sweep__take(waits_of(source)->sweep, batch);
}

static void delivered(struct sample_source *source, uint64_t time)
{
	struct wait_source *waits = waits_of(source);

	waits->control->delivered = MAX(waits->control->delivered, time);
	if (waits->warned || !wait_sweep__was_denied(waits->sweep))
		return;
	waits->warned = true;
	notifier__warn(
		waits->notifier,
		"could not read the user stacks of some threads that are waiting, so they show only their time and kernel stack; CAP_SYS_PTRACE would allow it");
}

static void plan_cut(struct sample_source *source, uint64_t time)
{
	wait_sweep__plan_cut(waits_of(source)->sweep, time);
}

static void stop(struct sample_source *source)
{
	wait_sweep__stop(waits_of(source)->sweep);
}

static void free_source(struct sample_source *source)
{
	struct wait_source *waits = waits_of(source);

	wait_sweep__free(waits->sweep);
	wait_stage__release(&waits->stage);
	free(waits);
}

const struct sample_source_ops wait_source_ops = {
	.kind = KIND_WAIT,
	.prefix = "waits_",
	.needs_btf = "--off-cpu",
	.configure = configure,
	.attach = attach,
	.stage = stage,
	.start = start,
	.take = take,
	.delivered = delivered,
	.plan_cut = plan_cut,
	.stop = stop,
	.free = free_source,
};
