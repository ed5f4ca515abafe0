#include "session/recording.h"

#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "capture/host.h"
#include "capture/kernel_code/kernel_events.h"
#include "procfs/kernel.h"
#include "session/cgroups.h"
#include "session/pipeline.h"

#define PROGRESS_NS (250 * NS_PER_MS)
#define WAIT_NS (250 * NS_PER_MS)
/* Between two rescans: at least this long, and some times as long as the last one took. */
#define RESCAN_PAUSE_NS (10 * NS_PER_MS)
#define RESCAN_PAUSE_FACTOR 3
/* A rescan after a loss writes each mapping again. This keeps that to about 2 MB a second. */
#define RESCAN_PAUSE_PER_MAP_NS 50000
/* After the finish timeout, for copies of binaries and for the command. */
#define LAST_WAIT_NS (500 * NS_PER_MS)
/* On a busy machine, a healthy file can take this long just to get a thread's attention. */
#define LEAST_FILE_WAIT_NS (50 * NS_PER_MS)
/* Between two files that SIGUSR2 asks for. */
#define SIGNAL_PAUSE_NS NS_PER_SEC

struct recording {
	const struct recording_config *config;
	struct command *command;
	struct recording_stats *stats;
	struct error *err;

	struct targets targets;
	struct capture *capture;
	struct kernel_events *kernel; /* may be NULL */
	struct cgroup_names cgroups;
	struct pipeline stages;
	struct destination destination;
	struct wait_trigger trigger;

	uint64_t phase_began, deadline, next_rescan, next_progress;
	uint64_t cutoff; /* when the finish timeout ends; 0 until the duration is over or a signal
			    came */
	uint64_t progressed; /* when the last change or rescan was done */
	uint64_t losses_repaired;
	uint64_t planned_cut; /* or UINT64_MAX */
	bool at_cut; /* the last batch ended in one */
	sig_atomic_t signals_taken;
	bool stopped; /* the rings were emptied for the end */
	bool discarding, out_of_room;
	bool warned_of_loss, warned_of_denial;
};

static void end_phase(struct recording *r, enum phase phase)
{
	uint64_t now = clock__now();

	r->stats->phase_ns[phase] += now - r->phase_began;
	r->phase_began = now;
}

static void gather_stats(struct recording *r)
{
	struct recording_stats *stats = r->stats;

	for (int type = 0; type < EVENT_TYPES; type++)
		stats->counts[type] = r->stages.tracker.counts[type];
	stats->counts[EVENT_SAMPLE] = r->stages.sampled.samples;
	stats->processes = r->stages.tracker.processes;
	stats->threads = r->stages.tracker.counts[EVENT_FORK];
	stats->lost_changes = r->stages.tracker.lost_changes;
	stats->lost_samples = r->stages.tracker.lost_samples;
	stats->repairs = r->stages.tracker.repaired;
	stats->unrepaired = r->stages.tracker.rescans.pending.count;
	stats->denied = r->stages.tracker.denied;
	stats->bytes = destination__bytes(&r->destination);
	stats->files = r->destination.files;
	stats->saved_ns = r->destination.saved_ns;
}

/* A file that is slow to answer may cost the names of its code, rather than any event. */
static bool cannot_wait(void *context)
{
	const struct recording *r = context;

	return r->capture && capture__is_behind(r->capture) &&
	       clock__now() >= r->progressed + LEAST_FILE_WAIT_NS;
}

static int connect_stages(struct recording *r)
{
	struct pipeline_config config = {
		.info = &r->config->capture.info,
		.collector = r->config->collector,
		.capture = r->capture,
		.command = r->command->argv,
		.no_samples = !r->config->duration_ns,
		.file = r->destination.file ? &r->destination.sink : NULL,
		.sink = wait_trigger__init(&r->trigger, &r->config->trigger, &r->destination)
				?: r->config->sink,
		.intervals = r->config->intervals,
		.notifier = r->config->notifier,
		.chain_ends = r->stats->chains,
	};

	config.collector.streamed = config.file && !output_file__can_seek(r->destination.file);
	config.collector.stop_waiting = cannot_wait;
	config.collector.stop_context = r;
	return pipeline__connect(&r->stages, &config, r->err)
		       ?: wait_trigger__connect(&r->trigger, r->stages.collector->state.store,
						&r->stages.collector->jit_maps.symbols);
}

static int attach(struct recording *r)
{
	struct capture_config config = r->config->capture;
	int ret;

	ret = targets__find(&r->targets, &r->config->targets, (uint32_t)r->command->pid, r->err);
	if (!ret)
		ret = destination__prepare(&r->destination, &r->config->destination,
					   &r->config->capture.info, r->err);
	if (ret)
		return ret;
	/* First, so that it sees our own programs without the privilege to list them. */
	if (config.info.frequency && !config.info.no_ksymbols) {
		r->kernel = kernel_events__new();
		if (!r->kernel)
			return -ENOMEM;
	}
	/* A command has nothing to scan, which is quickest without loading iterators. */
	if (config.seed == SEED_AUTO && r->targets.command)
		config.seed = SEED_PROC;
	config.trace_all = r->targets.all;
	config.cgroup = r->targets.cgroup_id;
	config.by_user = r->config->targets.by_user;
	config.uid = r->config->targets.uid;
	r->capture = capture__new(&config, r->err);
	if (!r->capture)
		return r->err->code;
	r->stats->hooks = capture__hooks(r->capture);
	r->stats->seeded_by_iterators = capture__has_iterators(r->capture);
	ret = connect_stages(r);
	return ret || !config.info.cgroups ? ret : cgroup_names__refresh(&r->cgroups);
}

static void report_ready(int fd)
{
	if (fd < 0)
		return;
	io__write_all(fd, "\n", 1, NULL);
	close(fd);
}

/* Once: for the seed, or else for the first rescan that meets it. */
static void warn_of_denial(struct recording *r)
{
	if (!r->stages.tracker.denied || r->warned_of_denial)
		return;
	r->warned_of_denial = true;
	notifier__warn(
		r->config->notifier,
		"could not read the maps of %llu processes, so only code that they map from now on is named; CAP_SYS_PTRACE would allow it",
		(unsigned long long)r->stages.tracker.denied);
}

/* An old file goes only now that the run is sure to start. It may be called again. */
static int commit(struct recording *r)
{
	int ret = destination__commit(&r->destination);

	r->stats->started = !ret;
	return ret;
}

static int seed_some(void *context, const struct scanned_process *processes, size_t count)
{
	struct recording *r = context;
	int ret = commit(r) ?: identify__scanned(&r->stages.identify, processes, count);

	return ret ?: tracker__seed_some(&r->stages.tracker, processes, count);
}

/*
 * Whether the seed may be written during the scan. Until a command is sure to run, nothing may be;
 * and a file's data gets its build-id from whichever process has it as code, also a later one.
 */
static bool seeds_early(const struct recording *r)
{
	return !r->command->name && !r->stages.tracker.data_maps;
}

static void allow_inheriting(struct recording *r)
{
	capture__allow_inheriting(r->capture, !rescan__is_pending(&r->stages.tracker) &&
						      !r->stages.tracker.denied);
}

static int emit_kernel(void *context, const struct event *event)
{
	struct recording *r = context;

	r->stages.tracker.time = MAX(r->stages.tracker.time, event->time);
	return tracker__emit(&r->stages.tracker, *event);
}

static int write_seed(struct recording *r, struct scan *scan)
{
	int ret = commit(r);

	ret = ret
		      ?: identify__scanned(&r->stages.identify, scan->processes.items,
					   scan->processes.count);
	ret = ret ?: tracker__seed(&r->stages.tracker, scan);
	return ret ?: sink__end_batch(r->stages.tracker.sink, r->err);
}

static int seed(struct recording *r)
{
	const struct recording_config *config = r->config;
	struct scan_request request = {
		.data_maps = r->stages.tracker.data_maps,
		.workers = config->workers,
		.deliver = seeds_early(r) ? seed_some : NULL,
		.context = r,
	};
	bool samples = config->capture.info.frequency && config->duration_ns;
	const struct output_file *file = r->destination.file;
	struct scan scan = {0};
	bool written;
	int ret = destination__open(&r->destination);

	ret = ret ?: procfs__kernel_maps(emit_kernel, r, samples ? config->notifier : NULL);
	ret = ret ?: kernel_events__poll(r->kernel);
	ret = ret ?: kernel_events__deliver(r->kernel, SEED_TIME, emit_kernel, r);
	end_phase(r, PHASE_SEED);
	ret = ret ?: targets__seed(&r->targets, r->capture, &request, &scan, r->err);
	end_phase(r, PHASE_SCAN);
	written =
		!ret && seeds_early(r) && runtime_set__must_attach_first(r->stages.runtimes, &scan);
	if (written)
		ret = write_seed(r, &scan);
	/* Not before: until the scan is over, the seed may be ahead of the changes. */
	if (!ret && samples)
		ret = capture__start_sampling(r->capture);
	r->destination.span.from = samples ? clock__now() : 0;
	r->deadline = config->duration_ns == DURATION_UNLIMITED
			      ? UINT64_MAX
			      : clock__now() + config->duration_ns;
	if (!ret)
		ret = command__start(r->command, file && output_file__is_stdout(file), r->err);
	if (!ret && !written)
		ret = write_seed(r, &scan);
	ret = ret ?: destination__begin(&r->destination);
	allow_inheriting(r);
	if (!ret)
		report_ready(config->ready_fd);
	scan__release(&scan);
	if (!ret && r->targets.all && !capture__has_iterators(r->capture) &&
	    host__hides_processes())
		notifier__warn(
			config->notifier,
			"/proc is mounted with hidepid, so the code that other users' processes already have is not named; CAP_SYS_PTRACE would show it");
	if (!ret && destination__exceeds_limit(&r->destination))
		notifier__warn(
			config->notifier,
			"each file opens with %llu KiB of processes and maps, so files are switched less often than --switch-output asks",
			(unsigned long long)r->destination.opening_bytes >> 10);
	warn_of_denial(r);
	end_phase(r, PHASE_SEED);
	return ret;
}

static int stop_capture(struct recording *r)
{
	if (r->stopped)
		return 0;
	r->stopped = true;
	r->destination.span.to = r->destination.span.to ?: clock__now();
	return capture__stop(r->capture);
}

/*
 * Called for each change, since one batch can be minutes of work. Once something is discarded, all
 * that follows is too, so no sample is ever read against maps that are out of date.
 */
static int check_limits(struct recording *r)
{
	uint64_t now = clock__read(CLOCK_MONOTONIC_COARSE);

	r->progressed = now;
	if (r->discarding)
		return 0;
	if (!r->cutoff &&
	    (*r->config->stop || now >= r->deadline || r->stats->ending == ENDING_DURATION)) {
		r->cutoff = now + r->config->finish_timeout_ns;
		r->stats->wait_until = r->cutoff + LAST_WAIT_NS;
	}
	r->out_of_room = destination__is_out_of_room(&r->destination);
	r->discarding = r->out_of_room || (r->cutoff && now >= r->cutoff);
	if (r->discarding)
		capture__discard(r->capture);
	return r->cutoff || r->discarding ? stop_capture(r) : 0;
}

/* Not by way of the tracker, which would apply a scan that has missed what was discarded. */
static int count_as_lost(struct recording *r, struct lost_event lost)
{
	return lost.count ? tracker__emit(&r->stages.tracker,
					  (struct event){.type = EVENT_LOST, .lost = lost})
			  : 0;
}

static int end_batch(struct recording *r, uint64_t reached, bool is_cut)
{
	int ret = 0;

	r->at_cut = is_cut;
	if (is_cut)
		r->planned_cut = UINT64_MAX;
	if (!r->discarding)
		ret = rescan__catch_up(&r->stages.tracker, reached)
			      ?: kernel_events__deliver(r->kernel, reached, emit_kernel, r);
	ret = ret ?: sink__end_batch(r->stages.tracker.sink, r->err);
	if (!ret && r->stages.interval_sink)
		ret = intervals__reach(r->config->intervals, reached, is_cut);
	destination__reach(&r->destination, reached);
	collector__end_batch(r->stages.collector);
	warn_of_denial(r);
	return ret;
}

static int on_sample(struct recording *r, struct change change)
{
	struct sample_event *sample = &change.sample.event;
	int ret = sample->cgroup ? cgroup_names__announce(&r->cgroups, sample, &r->stages.tracker)
				 : 0;

	r->stats->throttles += sample->throttled;
	return ret ?: tracker__change(&r->stages.tracker, &change);
}

static int on_change(void *context, const struct change *change)
{
	struct recording *r = context;
	int ret;

	if (change->type == CHANGE_BATCH_END)
		return end_batch(r, change->time, change->is_cut);
	if (change->type == CHANGE_LOST && change->lost.skipped)
		r->stats->skipped_samples += change->lost.count;
	if (r->discarding)
		return count_as_lost(r, change->lost);
	ret = kernel_events__deliver(r->kernel, change->time, emit_kernel, r);
	ret = ret ?: targets__follow(&r->targets, change);
	if (ret)
		return ret;
	if (change->type == CHANGE_CGROUP)
		return cgroup_names__add(&r->cgroups, &change->cgroup);
	if (change->type == CHANGE_SAMPLE)
		return on_sample(r, *change) ?: check_limits(r);
	if (change->type == CHANGE_LOST && !change->lost.skipped && !r->warned_of_loss) {
		r->warned_of_loss = true;
		notifier__warn(
			r->config->notifier,
			"events were lost; the recording marks and mends the gaps (a larger --buffer or a faster reader avoids them)");
	}
	return identify__change(&r->stages.identify, change) ?: check_limits(r);
}

/* 1 if there was a batch, 0 if not. */
static int take_batch(struct recording *r)
{
	int ret = check_limits(r) ?: kernel_events__poll(r->kernel);

	return ret ?: capture__deliver(r->capture, on_change, r);
}

static uint64_t rescan_pause(struct recording *r, const struct scan *scan, uint64_t took)
{
	uint64_t pause = MAX(RESCAN_PAUSE_NS, RESCAN_PAUSE_FACTOR * took), maps = 0;

	if (r->losses_repaired == r->stages.tracker.lost_changes)
		return pause;
	r->losses_repaired = r->stages.tracker.lost_changes;
	for (size_t i = 0; i < scan->processes.count; i++)
		maps += scan->processes.items[i].maps.count;
	return MAX(pause, maps * RESCAN_PAUSE_PER_MAP_NS);
}

static int rescan(struct recording *r)
{
	bool full_rescan = r->stages.tracker.rescans.full;
	uint64_t began = clock__now(), ended;
	struct scan scan = {0};
	id_list pids = {0};
	int ret;

	ret = rescan__list(&r->stages.tracker, &pids);
	ret = ret ?: targets__rescan(&r->targets, &pids, full_rescan, &scan, r->err);
	r->progressed = ended = clock__now();
	r->next_rescan = ended + rescan_pause(r, &scan, ended - began);
	ret = ret
		      ?: identify__scanned(&r->stages.identify, scan.processes.items,
					   scan.processes.count);
	ret = ret ?: rescan__offer(&r->stages.tracker, &scan, began, ended, full_rescan);
	scan__release(&scan);
	free(pids.items);
	return ret;
}

static int write_to_file(void *context, const struct event *event)
{
	struct recording *r = context;

	return sink__write(&r->destination.sink, event, r->err);
}

/* Completes what the segment says of its samples, so that the next one says it all again. */
static int end_segment(struct recording *r)
{
	cgroup_names__forget_announced(&r->cgroups);
	return capture__write_lasting(r->capture, NULL, r->err)
		       ?: sampled_binaries__end_file(&r->stages.sampled.sink, r->err);
}

/* As the seed does for the first segment. */
static int begin_segment(struct recording *r)
{
	int ret = model__write_state(r->stages.tracker.model, &r->destination.sink, r->err);

	ret = ret ?: kernel_events__write_state(r->kernel, write_to_file, r);
	return ret ?: destination__begin(&r->destination);
}

static void plan_cut(struct recording *r, uint64_t time)
{
	if (time >= r->planned_cut)
		return;
	r->planned_cut = time;
	capture__plan_cut(r->capture, time);
}

/* At a cut, so no event falls between two segments, and none reaches from one into the next. */
static int switch_segment_if_due(struct recording *r)
{
	sig_atomic_t signals = r->config->file_signals ? *r->config->file_signals : 0;

	if (r->signals_taken != signals) {
		r->signals_taken = signals;
		destination__ask_for_file(&r->destination, clock__now(), SIGNAL_PAUSE_NS);
	}
	if (!destination__wants_segment(&r->destination))
		return 0;
	if (!r->at_cut) {
		plan_cut(r, clock__now());
		return 0;
	}
	return end_segment(r) ?: destination__next_segment(&r->destination) ?: begin_segment(r);
}

static int work(struct recording *r)
{
	int ret = take_batch(r);
	uint64_t now = clock__now();

	if (ret < 0 || r->stopped)
		return MIN(ret, 0);
	allow_inheriting(r);
	if (r->config->progress && now >= r->next_progress &&
	    !(r->destination.file && output_file__is_terminal(r->destination.file))) {
		r->next_progress = now + PROGRESS_NS;
		end_phase(r, PHASE_RECORD);
		gather_stats(r);
		r->config->progress(r->stats);
	}
	ret = 0;
	if (rescan__is_pending(&r->stages.tracker) && !r->stages.tracker.rescans.ended &&
	    now >= r->next_rescan)
		ret = rescan(r);
	ret = ret ?: switch_segment_if_due(r);
	if (r->stages.interval_sink)
		plan_cut(r, intervals__next_end(r->config->intervals));
	return ret ?: sink__flush(r->stages.tracker.sink, r->err);
}

/* Waits for work, unless the recording is to end. */
static enum ending wait_for_work(struct recording *r)
{
	struct pollfd fds[] = {
		{.fd = r->destination.fd},
		{.fd = r->command->pid_fd, .events = POLLIN},
		{.fd = capture__fd(r->capture), .events = POLLIN},
	};
	uint64_t now = clock__now();

	if (r->out_of_room)
		return ENDING_DISK_FULL;
	if (now >= r->deadline)
		return ENDING_DURATION;
	if (!r->command->name && targets__are_gone(&r->targets, &r->stages.tracker))
		return ENDING_TARGETS;
	if (!*r->config->stop)
		ppoll(fds, ARRAY_SIZE(fds),
		      &(struct timespec){0, (long)MIN(r->deadline - now, WAIT_NS)}, NULL);
	if (*r->config->stop)
		return ENDING_SIGNAL;
	if (fds[0].revents & (POLLERR | POLLHUP))
		return ENDING_CLOSED_PIPE;
	return fds[1].revents ? ENDING_COMMAND : ENDING_NONE;
}

static int take_the_rest(struct recording *r)
{
	int ret = stop_capture(r) ?: 1;

	while (ret > 0)
		ret = take_batch(r);
	return ret;
}

static int count_discarded(struct recording *r)
{
	struct recording_stats *stats = r->stats;

	capture__count_discarded(r->capture, &stats->left_changes, &stats->left_samples);
	if (r->out_of_room)
		stats->ending = ENDING_DISK_FULL;
	return count_as_lost(r, (struct lost_event){.count = stats->left_changes})
		       ?: count_as_lost(r, (struct lost_event){.count = stats->left_samples,
							       .samples = true});
}

static int finish(struct recording *r)
{
	const struct output_file *file = r->destination.file;
	int ret = take_the_rest(r);
	struct mallinfo2 heap;

	/* Twice, since a scan that finds a missed exec can call for another. */
	for (int i = 0; i < 2 && !ret && !r->discarding && rescan__is_pending(&r->stages.tracker);
	     i++) {
		r->stopped = false;
		ret = rescan(r) ?: take_the_rest(r);
	}
	ret = ret ?: count_discarded(r);
	heap = mallinfo2();
	r->stats->heap_bytes = heap.uordblks + heap.hblkhd;
	ret = ret ?: sink__end_batch(r->stages.tracker.sink, r->err);
	ret = ret ?: sink__finish(r->stages.tracker.sink, r->err);
	if (!ret && file && output_file__is_ours(file))
		snprintf(r->stats->path, sizeof(r->stats->path), "%s",
			 output_file__rotated(file) ?: output_file__name(file));
	return ret;
}

static int run(struct recording *r)
{
	int ret = attach(r);

	end_phase(r, PHASE_ATTACH);
	ret = ret ?: seed(r);
	while (!ret && !(r->stats->ending = wait_for_work(r)))
		ret = work(r);
	end_phase(r, PHASE_RECORD);
	if (!ret && r->stats->ending != ENDING_CLOSED_PIPE)
		ret = finish(r);
	if (ret != -EPIPE)
		return ret;
	r->stats->ending = ENDING_CLOSED_PIPE;
	return 0;
}

int recording__run(const struct recording_config *config, struct command *command,
		   struct recording_stats *stats, struct error *err)
{
	struct recording r = {
		.config = config,
		.command = command,
		.stats = stats,
		.err = err,
		.phase_began = clock__now(),
		.planned_cut = UINT64_MAX,
	};
	int ret;

	stats->wait_until = UINT64_MAX;
	ret = run(&r);
	gather_stats(&r);
	pipeline__stop(&r.stages);
	wait_trigger__release(&r.trigger);
	destination__release(&r.destination);
	capture__free(r.capture);
	r.capture = NULL;
	if (r.stages.collector)
		collector__finish(r.stages.collector, stats->wait_until, &stats->collector);
	cgroup_names__release(&r.cgroups);
	kernel_events__free(r.kernel);
	pipeline__release(&r.stages);
	targets__release(&r.targets);
	end_phase(&r, PHASE_FINISH);
	return ret;
}
