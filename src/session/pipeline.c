#include "session/pipeline.h"

#include <sys/utsname.h>

#include "base/cpus.h"
#include "base/macros.h"
#include "procfs/sharing.h"
#include "runtime/unwind_stage.h"

#define UNWIND_THREADS_MAX 8
#define UNWIND_TABLES_LIMIT (64U << 20)

static int add_runtimes(struct pipeline *stages, const struct pipeline_config *config)
{
	struct runtime_set_config set = {
		.languages = recording_info__languages(config->info),
		.store = stages->collector->state.store,
		.model = stages->tracker.model,
		.notifier = config->notifier,
		.command = config->command,
		.hooks = capture__runtime_hooks(config->capture),
	};

	if (!set.languages || config->no_samples)
		return 0;
	stages->runtimes = runtime_set__new(&set);
	return stages->runtimes ? 0 : -ENOMEM;
}

static int add_unwinding(struct pipeline *stages, const struct pipeline_config *config,
			 struct sink *next)
{
	struct utsname machine;
	struct unwind_stage_config unwind = {
		.arch = machine.machine,
		.depth_limit = config->info->unwind_depth,
		.threads = MIN(cpus__usable(), UNWIND_THREADS_MAX),
		.store = stages->collector->state.store,
		.ends = config->chain_ends,
	};

	if (config->info->call_graph != CALL_GRAPH_AUTO || !config->info->frequency ||
	    uname(&machine))
		return 0;
	if (add_runtimes(stages, config))
		return -ENOMEM;
	unwind.runtimes = stages->runtimes;
	stages->unwind = unwind_stage__new(&unwind, next);
	return stages->unwind ? 0 : -ENOMEM;
}

/* From the last stage back to the first. */
int pipeline__connect(struct pipeline *stages, const struct pipeline_config *config,
		      struct error *err)
{
	struct collector_config collector = config->collector;
	struct sink *sink;

	stages->tracker = (struct tracker){
		.err = err,
		.data_maps = config->info->data_maps,
		.vsyscall = capture__vsyscall(config->capture),
		.share_space = procfs__share_space,
	};
	if (tracker__init(&stages->tracker))
		return -ENOMEM;
	collector.model = stages->tracker.model;
	collector.memory_limit = collector.memory_limit ?: UNWIND_TABLES_LIMIT;
	stages->collector = collector__new(&collector, err);
	if (!stages->collector)
		return -ENOMEM;
	if (config->intervals) {
		stages->interval_sink = intervals__connect(
			config->intervals, stages->collector->state.store,
			&stages->collector->jit_maps.symbols, capture__plans_cuts(config->capture),
			capture__write_lasting, config->capture);
		if (!stages->interval_sink)
			return -ENOMEM;
	}
	sink = tee__init(&stages->tee, config->file, stages->interval_sink ?: config->sink);
	sink = sampled_binaries__init(&stages->sampled, stages->collector, sink);
	sink = capture__stages(config->capture, sink);
	stages->identify =
		(struct identify){.collector = stages->collector, .tracker = &stages->tracker};
	if (add_unwinding(stages, config, sink))
		return -ENOMEM;
	stages->tracker.sink = stages->unwind ?: sink;
	return 0;
}

void pipeline__stop(struct pipeline *stages)
{
	runtime_set__stop(stages->runtimes);
	sink__free(stages->unwind);
	sink__free(stages->interval_sink);
	stages->unwind = stages->interval_sink = NULL;
}

void pipeline__release(struct pipeline *stages)
{
	identify__release(&stages->identify);
	tracker__release(&stages->tracker);
	runtime_set__free(stages->runtimes);
	collector__free(stages->collector);
}
