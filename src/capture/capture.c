#include "capture/capture.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/diagnose.h"
#include "capture/drain.h"
#include "capture/iterate.h"
#include "capture/object.h"
#include "capture/runtime_programs.h"
#include "capture/selfcheck.h"
#include "procfs/seed.h"
#include "procfs/sharing.h"

struct capture {
	struct programs *programs;
	struct variant variant;
	struct drain *drain;
	struct sampler *sampler;
	struct sample_source *sources;
	struct order order;
	struct batch *failed; /* its delivery did, so it may still be in use */
	struct scan self;
	struct runtime_programs runtimes;
	const struct notifier *notifier;
	uint64_t delay_ns;
	bool trace_all, delivering;
};

const char *capture__hooks_name(enum hooks hooks)
{
	static const char *const names[] = {
		[HOOKS_AUTO] = "auto",	       [HOOKS_EXACT] = "exact",
		[HOOKS_PORTABLE] = "portable", [HOOKS_KERNEL_ITERATOR] = "kernel-iterator",
		[HOOKS_PROC] = "proc",
	};

	return names[hooks];
}

static int scan_self(struct capture *capture, struct error *err)
{
	uint32_t pid = (uint32_t)getpid();
	struct scan_request request = {.pids = &pid, .pid_count = 1, .workers = 1};
	int ret = procfs__scan(&request, &capture->self, err);

	if (!ret && !capture->self.processes.count)
		ret = error__set(err, -ESRCH, "cannot read /proc/self");
	return ret;
}

/* -EPROTO if the programs load but misread the kernel's tree. */
static int try_variant(struct capture *capture, const struct capture_config *config,
		       struct variant variant)
{
	struct decoder *decoder = &capture->order.decoder;
	int ret = programs__load(config, variant, &capture->programs);

	if (ret)
		return ret;
	decoder->monotonic_offset = programs__shared(capture->programs)->monotonic_offset;
	decoder->boottime_offset = programs__shared(capture->programs)->boottime_offset;
	decoder->page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	decoder->ns_per_tick = clock__ns_per_tick();
	if (variant.hooks != HOOKS_PROC) {
		ret = selfcheck__agrees(capture->programs, decoder,
					&capture->self.processes.items[0]);
		ret = ret ? MIN(ret, 0) : -EPROTO;
	}
	ret = ret ?: programs__attach(capture->programs);
	if (ret) {
		programs__free(capture->programs);
		capture->programs = NULL;
	}
	capture->variant = variant;
	return ret;
}

static bool is_allowed(const struct capture_config *config, struct variant variant, bool misread)
{
	/* The last two are worth having only where the tree cannot be read. */
	if (misread != (variant.hooks > HOOKS_PORTABLE))
		return false;
	if (config->hooks != HOOKS_AUTO &&
	    (config->hooks == HOOKS_EXACT) != (variant.hooks == HOOKS_EXACT))
		return false;
	if (config->seed == SEED_AUTO)
		return !variant.iterators || variant.hooks == HOOKS_EXACT;
	return (config->seed == SEED_ITER) == variant.iterators;
}

static int explain(const struct capture_config *config, int code, bool misread, struct error *err)
{
	if (code == -EDEADLK)
		return error__set(
			err, code,
			"this PREEMPT_RT kernel's BPF ring buffer takes a sleeping lock, so tracing could crash it; use a kernel with the fix for CVE-2024-50138, such as Linux 6.12");
	if (misread && config->hooks == HOOKS_EXACT)
		return error__set(err, code,
				  "the exact hooks misread this kernel's maps; leave out --hooks");
	if (code == -ENOMEM && config->ring_size)
		return error__set(
			err, code,
			"not enough memory for ring buffers of %llu KiB each; use a smaller --buffer",
			(unsigned long long)config->ring_size >> 10);
	for (size_t i = 0; sample_sources[i]; i++)
		if (sample_sources[i]->needs_btf && access("/sys/kernel/btf/vmlinux", R_OK) &&
		    recording_info__find(&config->info, sample_sources[i]->kind) >= 0)
			return error__set(
				err, code,
				"%s needs a kernel with BTF of its own (CONFIG_DEBUG_INFO_BTF)",
				sample_sources[i]->needs_btf);
	if (config->btf_path && access(config->btf_path, R_OK))
		return error__system(err, -errno, "cannot read the BTF file '%s'",
				     config->btf_path);
	return diagnose__start_failure(
		code,
		config->hooks == HOOKS_EXACT ? "cannot load the exact hooks, which need Linux 5.15"
		: config->seed == SEED_ITER
			? "cannot load the BPF programs with --seed iter, which needs Linux 5.15"
		: config->btf_path
			? "cannot load the BPF programs with that BTF file (-v shows why)"
			: "cannot load the BPF programs (-v shows why)",
		err);
}

static int attach_best(struct capture *capture, const struct capture_config *config,
		       struct error *err)
{
	static const struct variant variants[] = {
		{HOOKS_EXACT, true},
		{HOOKS_EXACT, false},
		{HOOKS_PORTABLE, false},
		{HOOKS_PORTABLE, true},
		{HOOKS_KERNEL_ITERATOR, false},
		{HOOKS_KERNEL_ITERATOR, true},
		{HOOKS_PROC, false},
		{HOOKS_PROC, true},
	};
	bool misread = false;
	int ret = -EINVAL;

	for (size_t i = 0; i < ARRAY_SIZE(variants) && ret && ret != -EPERM && ret != -EDEADLK;
	     i++) {
		if (!is_allowed(config, variants[i], misread))
			continue;
		ret = try_variant(capture, config, variants[i]);
		misread |= ret == -EPROTO;
	}
	if (ret)
		return explain(config, ret, misread, err);
	if (misread)
		notifier__warn(
			config->notifier,
			"the tree walker disagrees with /proc on this kernel; falling back to %s",
			capture->variant.hooks == HOOKS_PROC
				? "reading /proc after each change, which misses short-lived code"
				: "the portable hooks and the kernel's own iterator");
	return 0;
}

static int attach_sources(struct capture *capture, const struct capture_config *config,
			  struct error *err)
{
	for (size_t i = 0; sample_sources[i]; i++) {
		const struct sample_source_ops *ops = sample_sources[i];
		struct sample_source *source = NULL;
		int ret;

		if (recording_info__find(&config->info, ops->kind) < 0)
			continue;
		ret = ops->attach(capture->programs, config, &source);
		if (source) {
			*source = (struct sample_source){ops, capture->sources};
			capture->sources = source;
		}
		if (ret)
			return error__system(err, ret, "cannot attach the hooks for %s",
					     sample_kinds[ops->kind].name);
	}
	return 0;
}

static int start(struct capture *capture, const struct capture_config *config, struct error *err)
{
	int ret;

	object__set_verbose(config->verbose);
	capture->notifier = config->notifier;
	capture->trace_all = config->trace_all;
	capture->delay_ns = config->delay_ns;
	ret = scan_self(capture, err) ?: attach_best(capture, config, err) ?: attach_sources(capture, config, err);
	if (ret)
		return ret;
	capture->order.began = programs__now(capture->programs);
	for (uint32_t i = 0; i < config->info.event_count; i++)
		capture->order.decoder.kinds[i] = config->info.events[i].kind;
	ret = drain__start(capture->programs, capture->sources, config->unhurried, &capture->drain);
	if (ret)
		return error__system(err, ret, "cannot start reading the rings");
	if (!config->info.frequency)
		return 0;
	capture->sampler = sampler__new(config, programs__sampler_fd(capture->programs), err);
	return capture->sampler ? 0 : -EINVAL;
}

struct capture *capture__new(const struct capture_config *config, struct error *err)
{
	struct capture *capture = calloc(1, sizeof(*capture));

	if (!capture) {
		error__system(err, -ENOMEM, "cannot start");
	} else if (start(capture, config, err)) {
		capture__free(capture);
		capture = NULL;
	}
	return capture;
}

enum hooks capture__hooks(const struct capture *capture)
{
	return capture->variant.hooks;
}

bool capture__has_iterators(const struct capture *capture)
{
	return capture->variant.iterators;
}

const struct mapping *capture__vsyscall(const struct capture *capture)
{
	const struct scanned_process *self = &capture->self.processes.items[0];
	const struct mapping *last =
		self->maps.count ? &self->maps.items[self->maps.count - 1] : NULL;

	return last && last->start >= SPACE_END ? last : NULL;
}

void capture__allow_inheriting(struct capture *capture, bool allow)
{
	/* Before the first delivery, no join has been seen. */
	programs__shared(capture->programs)->complete_at =
		allow ? MAX(capture->order.reached, 1) : 0;
}

int capture__trace(struct capture *capture, uint32_t id, enum traced how)
{
	volatile uint8_t *traced;
	size_t count;

	if (capture->trace_all)
		return 0;
	traced = programs__traced(capture->programs, &count);
	if (!traced)
		return -ENOMEM;
	if (id >= count)
		return -ERANGE;
	__atomic_or_fetch(&traced[id], (uint8_t)how, __ATOMIC_SEQ_CST);
	return 0;
}

uint32_t capture__next_traced(struct capture *capture, uint32_t after)
{
	size_t count;
	volatile uint8_t *traced = programs__traced(capture->programs, &count);

	for (uint32_t id = after + 1; traced && id < count; id++)
		if (traced[id] & TRACED_PROCESS)
			return id;
	return 0;
}

/* The hooks look for growing stacks only once some stack holds code. */
static void watch_executable_stacks(struct capture *capture, const struct scan *scan)
{
	for (size_t i = 0; i < scan->processes.count; i++) {
		const struct scanned_process *process = &scan->processes.items[i];

		for (size_t m = process->maps.count; m--;) {
			const struct mapping *mapping = &process->maps.items[m];

			if (mapping->end < process->start_stack)
				break;
			if (mapping->start <= process->start_stack && (mapping->prot & PROT_EXEC))
				programs__shared(capture->programs)->growing_code = true;
		}
	}
}

int capture__scan(struct capture *capture, const struct scan_request *request, struct scan *scan,
		  struct error *err)
{
	int ret;

	if (capture->variant.iterators)
		ret = iterate__scan(capture->programs, &capture->order.decoder,
				    capture__vsyscall(capture), request, scan, err);
	else if (!(ret = procfs__scan(request, scan, err)))
		procfs__find_sharers(scan);
	watch_executable_stacks(capture, scan);
	return ret;
}

int capture__start_sampling(struct capture *capture)
{
	int ret = 0;

	if (capture->delay_ns)
		programs__shared(capture->programs)->samples_from =
			programs__now(capture->programs) + capture->delay_ns;
	if (capture->sampler)
		sampler__start(capture->sampler);
	for (struct sample_source *source = capture->sources; source && !ret; source = source->next)
		ret = source->ops->start ? source->ops->start(source) : 0;
	return ret;
}

struct sink *capture__stages(struct capture *capture, struct sink *next)
{
	for (struct sample_source *source = capture->sources; source; source = source->next)
		next = source->ops->stage ? source->ops->stage(source, next) : next;
	return next;
}

int capture__write_lasting(void *capture, struct sink *sink, struct error *err)
{
	struct sample_source *source = ((struct capture *)capture)->sources;
	int ret = 0;

	for (; source && !ret; source = source->next)
		ret = source->ops->write_lasting ? source->ops->write_lasting(source, sink, err)
						 : 0;
	return ret;
}

void capture__plan_cut(struct capture *capture, uint64_t time)
{
	sample_sources__call(capture->sources, plan_cut,
			     time - (uint64_t)capture->order.decoder.monotonic_offset);
}

bool capture__plans_cuts(const struct capture *capture)
{
	for (const struct sample_source *source = capture->sources; source; source = source->next)
		if (source->ops->plan_cut)
			return true;
	return false;
}

static void load_runtimes(void *context, uint32_t added)
{
	struct capture *capture = context;

	/* If deliveries waited for the verifier, short-lived files would be gone unread. */
	runtime_programs__want(&capture->runtimes, added, !capture->delivering);
}

static void set_runtime_entry(void *context, struct runtime_key key,
			      const struct runtime_entry *entry)
{
	programs__set_runtime_entry(((struct capture *)context)->programs, key, entry);
}

struct runtime_hooks capture__runtime_hooks(struct capture *capture)
{
	capture->runtimes = (struct runtime_programs){
		capture->programs, capture->drain, capture->sampler, .notifier = capture->notifier};
	return (struct runtime_hooks){load_runtimes, set_runtime_entry, capture};
}

int capture__fd(const struct capture *capture)
{
	return drain__fd(capture->drain);
}

int capture__deliver(struct capture *capture, change_fn deliver, void *context)
{
	struct batch *batch = drain__next(capture->drain);
	struct change end = {.type = CHANGE_BATCH_END};
	int ret;

	capture->delivering = true;
	runtime_programs__poll(&capture->runtimes);
	if (capture->sampler)
		sampler__follow_cpus(capture->sampler);
	if (!batch)
		return drain__status(capture->drain);
	ret = order__feed(&capture->order, batch, deliver, context);
	if (capture->order.reached)
		end.time =
			capture->order.reached + (uint64_t)capture->order.decoder.monotonic_offset;
	end.is_cut = batch->is_cut || !capture__plans_cuts(capture);
	ret = ret ?: deliver(context, &end);
	sample_sources__call(capture->sources, delivered, capture->order.reached);
	if (ret)
		capture->failed = batch;
	else
		drain__done(capture->drain, batch);
	return ret ?: 1;
}

bool capture__is_behind(const struct capture *capture)
{
	return drain__risks_loss(capture->drain);
}

int capture__stop(struct capture *capture)
{
	sampler__free(capture->sampler);
	capture->sampler = NULL;
	sample_sources__call(capture->sources, stop);
	runtime_programs__stop(&capture->runtimes);
	return drain__stop(capture->drain);
}

void capture__discard(struct capture *capture)
{
	capture->order.discarding = true;
}

void capture__count_discarded(const struct capture *capture, uint64_t *changes, uint64_t *samples)
{
	*changes = capture->order.discarded.changes;
	*samples = capture->order.discarded.samples;
}

void capture__free(struct capture *capture)
{
	if (!capture)
		return;
	runtime_programs__stop(&capture->runtimes);
	sampler__free(capture->sampler);
	if (capture->failed)
		drain__done(capture->drain, capture->failed);
	drain__free(capture->drain);
	while (capture->sources) {
		struct sample_source *source = capture->sources;

		capture->sources = source->next;
		source->ops->free(source);
	}
	programs__free(capture->programs);
	order__release(&capture->order);
	scan__release(&capture->self);
	free(capture);
}
