#include "runtime/runtime_set.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "runtime/name_hint.h"
#include "runtime/probe.h"

#define EXAMINE_AGAIN_NS (100 * NS_PER_MS) /* while a file cannot be read */
#define NEVER UINT64_MAX

struct runtime_set {
	struct runtime_set_config config;
	/* Each has a bit for each language. */
	uint32_t hooked; /* its runtime has a hook */
	uint32_t eager; /* and that hook must be told of each process */
	uint32_t seen, loaded, warned;
	uint32_t serial; /* of the latest process */
	struct script_function_set functions;
};

static void load_hooks(struct runtime_set *set)
{
	const struct runtime_hooks *hooks = &set->config.hooks;
	uint32_t missing = set->seen & set->hooked & ~set->loaded;

	set->loaded |= missing;
	if (missing && hooks->load)
		hooks->load(hooks->context, missing);
}

struct runtime_set *runtime_set__new(const struct runtime_set_config *config)
{
	struct runtime_set *set = calloc(1, sizeof(*set));
	const struct runtime *runtime;

	if (!set)
		return NULL;
	set->config = *config;
	for_each_runtime(runtime, config->languages) {
		set->hooked |= (uint32_t)runtime->has_hook << runtime->language;
		set->eager |= (uint32_t)(runtime->has_hook && runtime->attach) << runtime->language;
	}
	/* Loading takes as long as an interpreter takes to start, so a short script cannot wait. */
	if (config->command)
		set->seen = name_hint__in_command(config->command);
	load_hooks(set);
	return set;
}

void runtime_set__stop(struct runtime_set *set)
{
	if (set)
		set->config.hooks = (struct runtime_hooks){0};
}

void runtime_set__free(struct runtime_set *set)
{
	if (set)
		script_function_set__release(&set->functions);
	free(set);
}

void runtime_set__end_batch(struct runtime_set *set)
{
	load_hooks(set);
	script_function_set__sweep(&set->functions);
}

bool runtime_set__must_attach_first(const struct runtime_set *set, const struct scan *scan)
{
	uint32_t found = set ? set->seen : 0;

	for (size_t i = 0; set && i < scan->processes.count; i++) {
		const struct scanned_process *process = &scan->processes.items[i];

		for (size_t j = 0; !process->delivered && j < process->maps.count; j++)
			found |= name_hint__in_path(process->maps.items[j].image->name);
	}
	return set && found & set->eager;
}

static void set_entry(const struct runtime_process *process, const struct runtime_entry *entry)
{
	const struct runtime_hooks *hooks = &process->set->config.hooks;
	struct runtime_key key = {process->pid, process->mapped.build->runtime->language};

	if (hooks->set_entry && !process->ended)
		hooks->set_entry(hooks->context, key, entry);
}

void runtime_process__publish(struct runtime_process *process)
{
	set_entry(process, &process->entry);
}

static void end_process(struct runtime_process *process)
{
	if (process->set->eager >> process->mapped.build->runtime->language & 1)
		set_entry(process, NULL);
	process->ended = true;
}

static void free_process(struct runtime_process *process)
{
	const struct runtime_build *build = process->mapped.build;

	end_process(process);
	if (build->runtime->detach && !*build->refusal)
		build->runtime->detach(process);
	runtime_build__put(process->mapped.build);
	image__put(process->mapping.image);
	free(process);
}

void process_runtimes__put(struct process_runtimes *all)
{
	const struct runtime *runtime;

	if (!all || --all->refs)
		return;
	for_each_runtime(runtime, all->attached)
		free_process(all->by_language[runtime->language]);
	free(all);
}

static void end_generation(struct generation_state *state)
{
	struct process_runtimes *all = CONTAINER_OF(state, struct process_runtimes, state);
	const struct runtime *runtime;

	for_each_runtime(runtime, all->attached)
		end_process(all->by_language[runtime->language]);
	process_runtimes__put(all);
}

static struct process_runtimes *runtimes_of(const struct process *process)
{
	struct generation_state *state = process ? *process__state(process) : NULL;

	return state ? CONTAINER_OF(state, struct process_runtimes, state) : NULL;
}

/* NULL without memory. */
static struct process_runtimes *add_runtimes(const struct process *process)
{
	struct process_runtimes *all = runtimes_of(process);

	if (!all && (all = malloc(sizeof(*all)))) {
		*all = (struct process_runtimes){{end_generation}, .refs = 1};
		*process__state(process) = &all->state;
	}
	return all;
}

/* A library can be unloaded, and lost events make every mapping uncertain. */
static bool is_still_mapped(const struct runtime_process *process, const struct maps *maps)
{
	const struct mapping *old = &process->mapping;
	const struct mapping *now = maps__find(maps, old->start);

	return now && now->image == old->image &&
	       now->start - now->offset == old->start - old->offset;
}

static int attach(struct runtime_set *set, struct process_runtimes *all, uint32_t pid,
		  const struct maps *maps, const struct mapping *mapping,
		  struct mapped_runtime mapped)
{
	const struct runtime *runtime = mapped.build->runtime;
	struct runtime_process **slot = &all->by_language[runtime->language], *process;

	if (!(set->config.languages >> runtime->language & 1) ||
	    (*slot && is_still_mapped(*slot, maps)))
		return 0;
	process = malloc(sizeof(*process));
	if (!process)
		return -ENOMEM;
	if (*slot)
		free_process(*slot);
	*process =
		(struct runtime_process){set, pid, mapped, *mapping, .entry.serial = ++set->serial};
	runtime_build__get(mapped.build);
	image__get(mapping->image);
	*slot = process;
	all->attached |= 1U << runtime->language;
	if (*mapped.build->refusal)
		return 0;
	set->seen |= 1U << runtime->language;
	return runtime->attach ? runtime->attach(process) : 0;
}

/* Returns 0, -ENOMEM or -EAGAIN. */
static int examine_mapping(struct runtime_set *set, const struct process *process,
			   const struct event *event, const struct mapping *mapping)
{
	struct mapped_runtime mapped;
	int ret = probe__mapping(set->config.store, event, mapping, &mapped);

	if (ret || !mapped.build)
		return ret;
	return attach(set, runtimes_of(process), event->pid, process__maps(process, MODEL_NOW),
		      mapping, mapped);
}

static int examine(struct runtime_set *set, const struct process *process,
		   const struct event *sample)
{
	const struct image *program = process__generation(process, 0)->program;
	struct process_runtimes *all = runtimes_of(process);
	const struct mapping *mapping;

	all->examine_from = NEVER;
	maps__for_each(sample->sample.maps, mapping) {
		int ret = 0;

		if ((mapping->prot & PROT_EXEC) &&
		    (mapping->image == program ||
		     name_hint__in_path(mapping->image->name) & set->config.languages))
			ret = examine_mapping(set, process, sample, mapping);
		if (ret == -EAGAIN)
			all->examine_from = sample->time + EXAMINE_AGAIN_NS;
		else if (ret)
			return ret;
	}
	return 0;
}

static int observe_sample(struct runtime_set *set, const struct event *event,
			  struct process_runtimes **found)
{
	const struct process *process = model__process(set->config.model, event->pid, MODEL_NOW);
	struct process_runtimes *all;
	int ret;

	if (!process || !event->sample.raw)
		return 0;
	all = add_runtimes(process);
	if (!all)
		return -ENOMEM;
	ret = event->time >= all->examine_from ? examine(set, process, event) : 0;
	*found = all->attached ? all : NULL;
	return ret;
}

static int observe_map(struct runtime_set *set, const struct event *event)
{
	const struct process *process = model__process(set->config.model, event->pid, MODEL_NOW);
	uint32_t hinted = name_hint__in_path(event->map.image->name) & set->config.languages;
	struct process_runtimes *all = runtimes_of(process);
	int ret = 0;

	set->seen |= hinted;
	/* A rescan after a loss maps everything anew. */
	if (all && (hinted || (all->attached && image__is_binary(event->map.image))))
		all->examine_from = 0;
	if (process && hinted & set->eager)
		ret = add_runtimes(process) ? examine_mapping(set, process, event, &event->map)
					    : -ENOMEM;
	return ret == -EAGAIN ? 0 : ret;
}

static int observe_fork(struct runtime_set *set, const struct event *event)
{
	const struct model *model = set->config.model;
	const struct process_runtimes *parent =
		runtimes_of(model__process(model, event->task.ppid, MODEL_NOW));
	const struct process *child = model__process(model, event->pid, MODEL_NOW);
	const struct runtime *runtime;
	int ret = 0;

	if (!parent || !child)
		return 0;
	for_each_runtime(runtime, parent->attached & set->eager) {
		const struct runtime_process *from = parent->by_language[runtime->language];
		const struct maps *maps = process__maps(child, MODEL_NOW);
		struct process_runtimes *all;

		if (ret || !is_still_mapped(from, maps))
			continue;
		all = add_runtimes(child);
		ret = all ? attach(set, all, event->pid, maps, &from->mapping, from->mapped)
			  : -ENOMEM;
		if (!ret)
			all->by_language[runtime->language]->parent_serial = from->entry.serial;
	}
	return ret;
}

int runtime_set__observe(struct runtime_set *set, const struct event *event,
			 struct process_runtimes **found)
{
	*found = NULL;
	if (event->type == EVENT_SAMPLE)
		return observe_sample(set, event, found);
	if (event->type == EVENT_MAP && event->pid != KERNEL_PID && (event->map.prot & PROT_EXEC))
		return observe_map(set, event);
	return event->type == EVENT_FORK && event->pid == event->tid ? observe_fork(set, event) : 0;
}

/* The user is told once of each language. */
static void refuse(struct runtime_set *set, enum language language, uint32_t pid, const char *why)
{
	if (!(set->warned >> language & 1))
		notifier__warn(set->config.notifier, "process %u %s", pid, why);
	set->warned |= 1U << language;
}

struct runtime_process *process_runtimes__find(const struct process_runtimes *all,
					       enum language language, const struct event *event)
{
	struct runtime_process *process = all ? all->by_language[language] : NULL;
	const char *why;

	if (!process || !is_still_mapped(process, event->sample.maps))
		return NULL;
	why = *process->refusal ? process->refusal : process->mapped.build->refusal;
	if (*why)
		refuse(process->set, language, process->pid, why);
	return *why ? NULL : process;
}

int runtime_sample__probe(struct runtime_sample *sample, const struct mapping *mapping,
			  struct mapped_runtime *found)
{
	int ret = probe__mapping(sample->set->config.store, sample->event, mapping, found);

	if (found->build && *found->build->refusal) {
		refuse(sample->set, found->build->runtime->language, sample->event->pid,
		       found->build->refusal);
		found->build = NULL;
	}
	if (ret == -ENOMEM)
		sample->error = ret;
	return sample->error;
}

const struct script_function *runtime_sample__function(struct runtime_sample *sample,
						       const struct script_function_info *info)
{
	const struct script_function *function =
		script_function_set__intern(&sample->set->functions, info);

	if (!function)
		sample->error = -ENOMEM;
	return function;
}

const struct script_function *runtime_process__function(struct runtime_process *process,
							const struct script_function_info *info)
{
	return script_function_set__intern(&process->set->functions, info);
}
