#include "capture/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/strings.h"
#include "capture/object.h"
#include "capture/parallel_load.h"
#include "capture/sample_source.h"
#include "capture/settings.h"
#include "synthtrace.skel.h"

struct id_bytes {
	void *bytes; /* mapped on first use: with a large pid_max it would be most of our memory */
	size_t count;
};

#define SAMPLERS_MAX 24

struct programs {
	const struct capture_config *config; /* only while loading */
	struct variant variant;
	struct synthtrace_bpf *skel;
	/* The sampling programs once more, with the hooks of runtimes: in use, and being loaded. */
	struct runtime_object {
		struct synthtrace_bpf *skel; /* may be NULL */
		struct parallel_load loads;
		uint32_t languages;
	} runtimes, next_runtimes;
	atomic_int entries_fd;
	const char *btf_path;
	struct ring rings[STREAMS]; /* by stream */
	struct parallel_load loads;
	struct id_bytes traced, rescan_marks;
	struct hook {
		const char *tracepoint;
		struct bpf_program *program;
		int link_fd;
	} hooks[16];
	size_t hook_count;
	int timer_link; /* not among the hooks: to miss it loses no change */
	struct sampling_hook {
		const struct bpf_program *program; /* of ->skel */
		const char *tracepoint;
		bool takes_stacks;
		int link_fd;
	} samplers[SAMPLERS_MAX]; /* nor are these */
	size_t sampler_count;
};

static void add_hook_at(struct programs *p, struct bpf_program *program, const char *tracepoint)
{
	bpf_program__set_autoload(program, true);
	p->hooks[p->hook_count++] = (struct hook){tracepoint, program, -1};
}

static void add_hook(struct programs *p, struct bpf_program *program)
{
	add_hook_at(p, program, strchr(bpf_program__section_name(program), '/') + 1);
}

static void choose_programs(struct programs *p, const struct capture_config *config,
			    struct variant variant)
{
	struct synthtrace_bpf *skel = p->skel;
	struct bpf_program *program;

	bpf_object__for_each_program(program, skel->obj)
		bpf_program__set_autoload(program, false);
	bpf_program__set_autoload(skel->progs.read_tracer, true);
	bpf_program__set_autoload(skel->progs.on_sample, config->info.frequency != 0);
	bpf_program__set_autoload(skel->progs.list_tasks, variant.iterators);
	bpf_program__set_autoload(skel->progs.list_mappings, variant.iterators);

	/* In the order of attaching: what one hook announces, the earlier ones already follow. */
	add_hook(p, skel->progs.on_exit);
	add_hook(p, skel->progs.on_rename);
	if (variant.hooks == HOOKS_EXACT) {
		add_hook(p, skel->progs.on_gap);
		add_hook(p, skel->progs.on_unlock);
	} else {
		add_hook(p, skel->progs.on_return);
	}
	add_hook_at(p, skel->progs.on_fork_or_exec, "sched_process_exec");
	add_hook_at(p, skel->progs.on_fork_or_exec, "sched_process_fork");
	if (config->cgroup) {
		add_hook(p, skel->progs.on_join);
		add_hook(p, skel->progs.on_cgroup_made);
		add_hook(p, skel->progs.on_cgroup_removed);
	}
	if (config->by_user)
		add_hook(p, skel->progs.on_user_return);
	if (config->info.cgroups)
		add_hook(p, skel->progs.on_new_cgroup);
}

static void configure_source(struct synthtrace_bpf *skel, const struct sample_source_ops *source,
			     const struct recording_info *info)
{
	const bool wanted = recording_info__find(info, source->kind) >= 0;
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, skel->obj)
		if (starts_with(bpf_program__name(program), source->prefix))
			bpf_program__set_autoload(program, wanted);
	bpf_object__for_each_map(map, skel->obj)
		if (starts_with(bpf_map__name(map), source->prefix))
			bpf_map__set_autocreate(map, wanted);
	if (wanted && source->configure)
		source->configure(skel, info);
}

static int fd_of(const struct programs *p, const struct bpf_program *program)
{
	int fd = parallel_load__fd(&p->loads, program);

	return fd >= 0 ? fd : parallel_load__fd(&p->runtimes.loads, program);
}

static int run_once(const struct programs *p, const struct bpf_program *program)
{
	uint64_t arguments[3] = {0};
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments,
		    .ctx_size_in = sizeof(arguments));

	return bpf_prog_test_run_opts(fd_of(p, program), &options);
}

static int open_ring(struct ring *ring, const struct bpf_map *map)
{
	return ring__open(ring, bpf_map__fd(map), bpf_map__max_entries(map));
}

static int configure(struct synthtrace_bpf *skel, void *context)
{
	struct programs *p = context;
	int ret = settings__apply(skel, p->config, p->variant.hooks);

	p->skel = skel;
	p->hook_count = 0;
	p->traced.count = 8ULL * bpf_map__max_entries(skel->maps.traced);
	p->rescan_marks.count = 8ULL * bpf_map__max_entries(skel->maps.rescan_marks);
	choose_programs(p, p->config, p->variant);
	for (size_t i = 0; sample_sources[i]; i++)
		configure_source(skel, sample_sources[i], &p->config->info);
	bpf_program__set_autoload(skel->progs.on_timer, skel->rodata->settings.clock_events != 0);
	return ret;
}

static int load(struct programs *p, const struct capture_config *config, struct variant variant)
{
	int ret;

	p->timer_link = -1;
	p->entries_fd = -1;
	/* The helper came with the release that moved the tracepoint to before the unlock. */
	if (variant.hooks == HOOKS_EXACT &&
	    libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_task_pt_regs, NULL) == 0)
		return -EOPNOTSUPP;
	p->config = config;
	p->variant = variant;
	p->btf_path = config->btf_path;
	ret = object__load(config,
			   variant.hooks == HOOKS_KERNEL_ITERATOR ? OBJECT_KERNEL_ITERATOR
								  : OBJECT_PLAIN,
			   configure, p, &p->skel, &p->loads);
	ret = ret ?: run_once(p, p->skel->progs.read_tracer);
	if (!ret && p->skel->bss->shared.ring_lock_sleeps)
		return -EDEADLK;
	ret = ret ?: open_ring(&p->rings[STREAM_CHANGES], p->skel->maps.changes);
	for (uint32_t i = 0; !ret && i < p->skel->rodata->settings.sample_rings; i++)
		ret = open_ring(&p->rings[STREAM_SAMPLES + i], settings__sample_ring(p->skel, i));
	return ret;
}

int programs__load(const struct capture_config *config, struct variant variant,
		   struct programs **programs)
{
	struct programs *p = calloc(1, sizeof(*p));
	int ret = p ? load(p, config, variant) : -ENOMEM;

	if (ret) {
		programs__free(p);
		p = NULL;
	}
	*programs = p;
	return ret;
}

/* Takes the place of what *@link was. A typed program knows its own tracepoint, and takes NULL. */
static int attach_as(struct programs *p, int *link, const struct bpf_program *program,
		     const char *tracepoint)
{
	int fd = bpf_raw_tracepoint_open(tracepoint, fd_of(p, program));

	if (fd < 0)
		return fd;
	io__close(link);
	*link = fd;
	return 0;
}

struct synthtrace_bpf *programs__skeleton(const struct programs *p)
{
	return p->skel;
}

int programs__attach_sampler(struct programs *p, const struct bpf_program *program,
			     const char *tracepoint, bool takes_stacks)
{
	const char *section = bpf_program__section_name(program);
	struct sampling_hook hook = {program, tracepoint, takes_stacks, -1};
	int ret;

	if (!tracepoint && starts_with(section, "raw_tp/"))
		hook.tracepoint = strchr(section, '/') + 1;
	ret = p->sampler_count < SAMPLERS_MAX
		      ? attach_as(p, &hook.link_fd, program, hook.tracepoint)
		      : -E2BIG;
	if (!ret)
		p->samplers[p->sampler_count++] = hook;
	return ret;
}

static struct bpf_program *same_program(const struct synthtrace_bpf *skel,
					const struct bpf_program *program)
{
	return bpf_object__find_program_by_name(skel->obj, bpf_program__name(program));
}

/* It shares all maps with the first object but its settings and its rooms, which are larger. */
static int configure_runtimes(struct synthtrace_bpf *skel, void *context)
{
	const struct programs *p = context;
	const struct synthtrace_bpf *first = p->skel;
	const struct bpf_map *rooms = first->maps.sample_rooms;
	struct bpf_program *program;
	struct bpf_map *map;
	int ret = bpf_map__reuse_fd(bpf_object__find_map_by_name(skel->obj, "runtime_entries"),
				    p->entries_fd);

	skel->rodata->settings = first->rodata->settings;
	skel->rodata->settings.runtimes = p->next_runtimes.languages;
	bpf_object__for_each_program(program, skel->obj)
		bpf_program__set_autoload(program, program == skel->progs.on_sample);
	for (size_t i = 0; i < p->sampler_count; i++)
		if (p->samplers[i].takes_stacks)
			bpf_program__set_autoload(same_program(skel, p->samplers[i].program), true);
	bpf_object__for_each_map(map, skel->obj) {
		const struct bpf_map *same =
			bpf_object__find_map_by_name(first->obj, bpf_map__name(map));

		if (ret || !same || same == rooms ||
		    (bpf_map__is_internal(map) && map != skel->maps.bss))
			continue;
		ret = bpf_map__autocreate(same) ? bpf_map__reuse_fd(map, bpf_map__fd(same))
						: bpf_map__set_autocreate(map, false);
	}
	bpf_map__set_max_entries(skel->maps.sample_rooms, bpf_map__max_entries(rooms));
	return ret
		       ?: bpf_map__set_value_size(skel->maps.sample_rooms,
						  bpf_map__value_size(rooms) + BLOB_ROOM);
}

static void release_runtimes(struct runtime_object *object)
{
	parallel_load__release(&object->loads);
	synthtrace_bpf__destroy(object->skel);
	*object = (struct runtime_object){0};
}

int programs__load_runtimes(struct programs *p, uint32_t wanted)
{
	struct runtime_object *next = &p->next_runtimes;
	int ret;

	next->languages = wanted;
	ret = object__load(&(struct capture_config){.btf_path = p->btf_path}, OBJECT_RUNTIMES,
			   configure_runtimes, p, &next->skel, &next->loads);
	if (ret)
		release_runtimes(next);
	return ret;
}

/*
 * The kernel keeps the old programs for as long as they are attached. While one is replaced, both
 * run.
 */
int programs__use_runtimes(struct programs *p)
{
	int ret = 0;

	release_runtimes(&p->runtimes);
	p->runtimes = p->next_runtimes;
	p->next_runtimes = (struct runtime_object){0};
	for (struct sampling_hook *hook = p->samplers; hook < p->samplers + p->sampler_count;
	     hook++)
		if (!ret && hook->takes_stacks)
			ret = attach_as(p, &hook->link_fd,
					same_program(p->runtimes.skel, hook->program),
					hook->tracepoint);
	return ret;
}

int programs__make_runtime_entries(struct programs *p)
{
	if (p->entries_fd < 0)
		p->entries_fd = bpf_map_create(
			BPF_MAP_TYPE_HASH, "runtime_entries", sizeof(struct runtime_key),
			sizeof(struct runtime_entry), RUNTIME_ENTRIES_MAX, NULL);
	return MIN(p->entries_fd, 0);
}

void programs__set_runtime_entry(struct programs *p, struct runtime_key key,
				 const struct runtime_entry *entry)
{
	if (entry && !programs__make_runtime_entries(p))
		bpf_map_update_elem(p->entries_fd, &key, entry, BPF_ANY);
	else if (p->entries_fd >= 0)
		bpf_map_delete_elem(p->entries_fd, &key);
}

bool programs__find_runtime_entry(const struct programs *p, struct runtime_key key,
				  struct runtime_entry *entry)
{
	return p->entries_fd >= 0 && !bpf_map_lookup_elem(p->entries_fd, &key, entry);
}

static volatile uint8_t *map_ids(struct id_bytes *ids, const struct bpf_map *map, size_t *count)
{
	if (!ids->bytes) {
		void *bytes = mmap(NULL, ids->count, PROT_READ | PROT_WRITE, MAP_SHARED,
				   bpf_map__fd(map), 0);

		ids->bytes = bytes == MAP_FAILED ? NULL : bytes;
	}
	*count = ids->count;
	return ids->bytes;
}

volatile uint8_t *programs__traced(struct programs *p, size_t *count)
{
	return map_ids(&p->traced, p->skel->maps.traced, count);
}

volatile uint8_t *programs__rescan_marks(struct programs *p, size_t *count)
{
	return map_ids(&p->rescan_marks, p->skel->maps.rescan_marks, count);
}

int programs__snapshot_self(struct programs *p)
{
	size_t self = (size_t)getpid(), count;
	volatile uint8_t *traced = programs__traced(p, &count);
	int ret;

	if (!traced)
		return -ENOMEM;
	if (self < count)
		traced[self] = TRACED_SPACE;
	ret = run_once(p, p->skel->progs.on_fork_or_exec);
	if (self < count)
		traced[self] = 0;
	return ret;
}

int programs__attach(struct programs *p)
{
	int ret = 0;

	for (struct hook *hook = p->hooks; hook < p->hooks + p->hook_count && !ret; hook++)
		ret = attach_as(p, &hook->link_fd, hook->program, hook->tracepoint);
	if (!ret && bpf_program__autoload(p->skel->progs.on_timer))
		ret = attach_as(p, &p->timer_link, p->skel->progs.on_timer, "hrtimer_expire_exit");
	if (ret)
		return ret;
	/* Spaces that were met while only some hooks were there are not to be relied on. */
	__atomic_add_fetch(&p->skel->bss->shared.epoch, 1, __ATOMIC_SEQ_CST);
	return 0;
}

uint64_t programs__missed(const struct programs *p)
{
	uint64_t missed = 0;

	for (size_t i = 0; i < p->hook_count; i++) {
		struct bpf_prog_info info = {0};
		uint32_t size = sizeof(info);

		/* Fork and exec have one program, and so one count. */
		if (i && p->hooks[i].program == p->hooks[i - 1].program)
			continue;
		if (!bpf_obj_get_info_by_fd(fd_of(p, p->hooks[i].program), &info, &size))
			missed += info.recursion_misses;
	}
	return missed;
}

uint64_t programs__now(const struct programs *p)
{
	return clock__now() - (uint64_t)p->skel->bss->shared.monotonic_offset;
}

volatile struct shared_state *programs__shared(const struct programs *p)
{
	return &p->skel->bss->shared;
}

struct ring *programs__ring(struct programs *p, enum stream stream)
{
	return stream < STREAMS && p->rings[stream].consumed ? &p->rings[stream] : NULL;
}

int programs__sampler_fd(const struct programs *p)
{
	return fd_of(p, (p->runtimes.skel ?: p->skel)->progs.on_sample);
}

static int start_iterator(const struct programs *p, const struct bpf_program *program, uint32_t tid)
{
	/* The task member of union bpf_iter_link_info, which older headers lack. */
	uint32_t task[4] = {tid};
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = tid ? (void *)task : NULL,
		    .iter_info_len = tid ? sizeof(task) : 0);
	int link = bpf_link_create(fd_of(p, program), 0, BPF_TRACE_ITER, &options);
	int fd;

	if (link < 0)
		return link;
	fd = bpf_iter_create(link);
	close(link);
	return fd;
}

int programs__list_tasks(const struct programs *p)
{
	return start_iterator(p, p->skel->progs.list_tasks, 0);
}

int programs__list_mappings(const struct programs *p, uint32_t pid)
{
	return start_iterator(p, p->skel->progs.list_mappings, pid);
}

int programs__iterate(const struct programs *p, const struct bpf_program *iterator)
{
	return start_iterator(p, iterator, 0);
}

struct listing *programs__listing(const struct programs *p)
{
	return &p->skel->bss->listing;
}

void programs__free(struct programs *p)
{
	if (!p)
		return;
	for (size_t i = 0; i < p->hook_count; i++)
		io__close(&p->hooks[i].link_fd);
	io__close(&p->timer_link);
	/* The last first, since a hook may rely on those before it. */
	while (p->sampler_count)
		io__close(&p->samplers[--p->sampler_count].link_fd);
	for (int i = 0; i < STREAMS; i++)
		ring__close(&p->rings[i]);
	if (p->traced.bytes)
		munmap(p->traced.bytes, p->traced.count);
	if (p->rescan_marks.bytes)
		munmap(p->rescan_marks.bytes, p->rescan_marks.count);
	parallel_load__release(&p->loads);
	release_runtimes(&p->runtimes);
	release_runtimes(&p->next_runtimes);
	if (p->entries_fd >= 0)
		close(p->entries_fd);
	synthtrace_bpf__destroy(p->skel);
	free(p);
}
