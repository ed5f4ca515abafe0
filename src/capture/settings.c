#include "capture/settings.h"

#include <bpf/libbpf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"
#include "bpf/messages.h"
#include "synthtrace.skel.h"

#define PID_LIMIT (4U << 20)
#define CHANGE_RING_PER_CPU (2U << 20)
#define SAMPLE_RING_PER_CPU (256U << 10)
/* Enough for the deepest stacks until the drain thread has been woken. */
#define UNWOUND_RING_PER_CPU (2U << 20)
#define CPUS_PER_SAMPLE_RING 8
#define DEFAULT_RING_MAX (128U << 20)
#define SPACES_PER_CPU 512
#define SPACES_MIN 2048

static uint32_t read_limit(const char *path, uint32_t fallback, uint32_t most)
{
	long value = io__read_number(path);

	return value > 0 ? (uint32_t)MIN(value, most) : fallback;
}

static uint32_t ring_size(uint64_t wanted, uint64_t usual, uint64_t least)
{
	uint64_t size = (uint64_t)sysconf(_SC_PAGESIZE);

	wanted = wanted ? MIN(wanted, RING_SIZE_MAX) : MIN(usual, DEFAULT_RING_MAX);
	while (size < MAX(wanted, least))
		size *= 2;
	return (uint32_t)size;
}

static void describe_samples(struct settings *settings, const struct recording_info *info)
{
	settings->sample_cgroups = info->cgroups;
	settings->hook_samples = recording_info__perf_events(info) < info->event_count;
	for (uint32_t i = 0; info->frequency && i < info->event_count; i++) {
		const struct sampled_event *event = &info->events[i];

		/* The kernel skips no sample in user space. */
		settings->clock_events |= (event->kind == KIND_CLOCK && !event->exclude_kernel)
					  << i;
		settings->kernel_events |= event->exclude_user << i;
	}
	if (settings->hook_samples || (info->frequency && info->stack_size))
		settings->has_task_regs = libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT,
								  BPF_FUNC_task_pt_regs, NULL) > 0;
	if (!info->frequency || info->call_graph == CALL_GRAPH_NONE)
		return;
	settings->kernel_depth = info->max_stack;
	if (info->call_graph == CALL_GRAPH_FP) {
		settings->user_depth = info->max_stack;
		return;
	}
	settings->stack_size = info->stack_size;
	settings->unwinds = info->call_graph == CALL_GRAPH_AUTO;
	settings->user_depth = settings->unwinds ? info->max_stack : 0;
}

struct bpf_map *settings__sample_ring(const struct synthtrace_bpf *skel, uint32_t index)
{
	char name[32];

	snprintf(name, sizeof(name), "samples_%u", index);
	return bpf_object__find_map_by_name(skel->obj, name);
}

/* CPUs that come online later, past the rings for CPUs, share another. */
static void size_sample_rings(struct synthtrace_bpf *skel, const struct capture_config *config,
			      uint64_t cpus, uint32_t room, struct settings *settings)
{
	const struct recording_info *info = &config->info;
	uint64_t most_rings = MAX_SAMPLE_RINGS - settings->hook_samples;
	uint64_t per_ring = MAX(CPUS_PER_SAMPLE_RING, (cpus + most_rings - 1) / most_rings);
	uint64_t rings = info->frequency ? (cpus + per_ring - 1) / per_ring : 1;
	/* A fifth of a second of samples, at 512 bytes or a usual stack each. */
	uint64_t sample = settings->unwinds ? MAX(settings->stack_size / 32, 512)
					    : MAX(settings->stack_size, 512);
	uint64_t per_cpu = MAX(sample * info->frequency * recording_info__perf_events(info) / 5,
			       settings->unwinds ? UNWOUND_RING_PER_CPU : SAMPLE_RING_PER_CPU);
	uint64_t all = ring_size(config->ring_size, MAX(cpus * per_cpu, 8ULL * room), 0);

	settings->cpus_per_ring = (uint32_t)per_ring;
	settings->sample_rings = (uint32_t)rings + settings->hook_samples;
	/* The unwinder's copies shrink to fit a small ring. */
	settings->sample_ring_size =
		info->frequency
			? ring_size(all / rings, 0, settings->unwinds ? RING_SIZE_MIN : 2ULL * room)
			: ring_size(1, 0, 0);
	settings->sample_wakeup = settings->sample_ring_size / 4;
	for (uint32_t i = 0; i < MAX_SAMPLE_RINGS; i++) {
		bpf_map__set_max_entries(settings__sample_ring(skel, i),
					 settings->sample_ring_size);
		bpf_map__set_autocreate(settings__sample_ring(skel, i), i < settings->sample_rings);
	}
}

static int size_maps(struct synthtrace_bpf *skel, const struct capture_config *config,
		     struct settings *settings)
{
	uint32_t ids = read_limit("/proc/sys/kernel/pid_max", PID_LIMIT, PID_LIMIT);
	uint32_t room = ROUND_UP(
		SAMPLE_ROOM(settings->kernel_depth + settings->user_depth, settings->stack_size),
		8);
	uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	int possible = libbpf_num_possible_cpus();
	uint32_t changes = ring_size(config->ring_size, cpus * CHANGE_RING_PER_CPU, RING_SIZE_MIN);

	if (possible < 0)
		return possible;
	size_sample_rings(skel, config, cpus, room, settings);
	settings->change_wakeup = changes / 4;
	bpf_map__set_autocreate(skel->maps.exec_rooms, config->arguments);
	bpf_map__set_max_entries(skel->maps.changes, changes);
	bpf_map__set_max_entries(skel->maps.traced, config->trace_all ? 1 : ROUND_UP(ids, 8) / 8);
	bpf_map__set_max_entries(skel->maps.rescan_marks, ROUND_UP(ids, 8) / 8);
	bpf_map__set_max_entries(skel->maps.spaces, MAX(possible * SPACES_PER_CPU, SPACES_MIN));
	bpf_map__set_autocreate(skel->maps.in_cpu_sample, settings->hook_samples);
	bpf_map__set_max_entries(skel->maps.sample_rooms,
				 config->info.frequency ? possible << settings->hook_samples : 1);
	return bpf_map__set_value_size(skel->maps.sample_rooms, room);
}

int settings__apply(struct synthtrace_bpf *skel, const struct capture_config *config,
		    enum hooks hooks)
{
	struct settings settings = {
		.by_cgroup = config->cgroup != 0,
		.by_user = config->by_user,
		.uid = config->uid,
		.page_size = (uint32_t)sysconf(_SC_PAGESIZE),
		.trace_all = config->trace_all,
		.data_maps = config->info.data_maps,
		.arguments = config->arguments,
		.exact_hooks = hooks == HOOKS_EXACT,
		.no_walker = hooks == HOOKS_PROC,
	};
	int ret;

	describe_samples(&settings, &config->info);
	ret = size_maps(skel, config, &settings);
	skel->rodata->settings = settings;
	skel->bss->shared.epoch = 1;
	skel->bss->shared.cgroup = config->cgroup;
	return ret;
}
