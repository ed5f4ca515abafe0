#include "cli/record_options.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/parse.h"
#include "base/strings.h"
#include "base/version.h"
#include "binary/owner.h"
#include "capture/decode.h"
#include "capture/sampler.h"
#include "cli/commands.h"
#include "cli/heap_options.h"
#include "cli/help.h"
#include "cli/message.h"
#include "event/generic.h"
#include "unwind/unwinder.h"

#define DEFAULT_FREQUENCY 997
#define UNWOUND_SIZE_MIN (4 << 10)
#define UNWOUND_SIZE_MAX (2 << 20)
#define DEFAULT_STACK_SIZE 8192
#define STACK_SIZE_MAX 65528
#define WORKERS_MAX 4096
#define CPU_MAX 65535
#define KEEP_MIN_NS (500 * NS_PER_MS)
#define KEEP_MAX_NS (86400 * NS_PER_SEC)
#define DEFAULT_KEEP_BYTES (256U << 20)
/* The kernel sets no sampling timer to less. */
#define CLOCK_PERIOD_MIN 10000
/* Samples a second to make room for, where -c gives no hint. */
#define UNKNOWN_FREQUENCY 50000

#define FIELD(member) OPTION_FIELD(struct record_options, member)

/* As in perf, a name goes before a number. */
static int take_user(void *field, const char *text, const struct option_spec *spec)
{
	int64_t named = owner__uid_of(text);
	struct targets_config *targets = field;
	uint64_t uid = (uint64_t)named;

	if (named < 0 && !parse__number(text, 0, UINT32_MAX - 1, &uid))
		return -EINVAL;
	if (targets->by_user && targets->uid != uid)
		return message__usage("'-u' takes only one user");
	targets->by_user = true;
	targets->uid = (uid_t)uid;
	return 0;
}

static const struct option_spec target_specs[] = {
	{'a', "all-cpus", NULL, "trace every process in this PID namespace", option__set,
	 FIELD(config.targets.all)},
	{'p', "pid", "PID,...", "trace these processes and the children that they start",
	 option__ids, FIELD(config.targets.pids), .min = 1,
	 .manual = "The recording ends when the last one exits."},
	{0, "descendants", NULL, "with -p, also the children that already run", option__set,
	 FIELD(config.targets.descendants),
	 .manual = "Their children are included too, to any depth."},
	{'t', "tid", "TID,...", "trace these threads", option__ids, FIELD(config.targets.tids),
	 .min = 1, .manual = "The main thread and the mappings of their process are recorded too."},
	{'G', "cgroup", "CGROUP", "trace this cgroup or systemd unit, and all below it",
	 option__path, FIELD(config.targets.cgroup),
	 .manual = "Tracing goes on if the cgroup is removed and created again."},
	{'u', "uid", "USER", "trace every process with this real user ID or name", take_user,
	 FIELD(config.targets), .expected = "the name of a user that exists, or a user ID"},
	{0, "duration", "SECS", "stop after this time; 0 records only the initial state",
	 option__seconds, FIELD(config.duration_ns)},
};
const struct option_group target_options = OPTION_GROUP("Targets", target_specs);

static int take_events(void *field, const char *text, const struct option_spec *spec)
{
	struct recording_info *info = field;

	do {
		size_t length = strcspn(text, ",");
		struct sampled_event event;
		uint32_t index = 0;

		if (!generic_event__parse(text, length, &event))
			return -EINVAL;
		while (index < info->event_count &&
		       strcmp(info->events[index].name, event.name) != 0)
			index++;
		if (index == SAMPLED_EVENTS_MAX)
			return message__usage("-e takes at most %d events", SAMPLED_EVENTS_MAX);
		info->events[index] = event;
		info->event_count = MAX(info->event_count, index + 1);
		text += length;
	} while (*text++);
	return 0;
}

int record_options__take_frequency(void *field, const char *text, const struct option_spec *spec)
{
	if (strcmp(text, "max") != 0)
		return option__number(field, text, spec);
	*(uint32_t *)field = MIN(sampler__max_frequency(), NS_PER_SEC / CLOCK_PERIOD_MIN);
	return 0;
}

static int take_cpus(void *field, const char *text, const struct option_spec *spec)
{
	int ret = ids__parse_ranges(field, text, CPU_MAX);

	ids__sort(field);
	return ret;
}

static int take_delay(void *field, const char *text, const struct option_spec *spec)
{
	int ret = option__number(field, text, spec);

	*(uint64_t *)field *= NS_PER_MS;
	return ret;
}

/* Whether @text is @mode, with or without a comma and a size from @least to @most. */
static bool is_sized_mode(const char *text, const char *mode, uint64_t least, uint64_t most,
			  uint64_t *size)
{
	const char *rest = starts_with(text, mode) ? text + strlen(mode) : "?";

	return !*rest ||
	       (*rest == ',' && parse__size(rest + 1, size) && *size >= least && *size <= most);
}

static int take_call_graph(void *field, const char *text, const struct option_spec *spec)
{
	uint64_t unwound = STACK_COPY_DEFAULT, stored = DEFAULT_STACK_SIZE;
	struct recording_info *info = field;

	info->stack_size = 0;
	info->regs_mask = 0;
	if (!spec->value ||
	    is_sized_mode(text, "auto", UNWOUND_SIZE_MIN, UNWOUND_SIZE_MAX, &unwound)) {
		info->call_graph = CALL_GRAPH_AUTO;
		info->stack_size = (uint32_t)ROUND_UP(unwound, 8);
	} else if (is_sized_mode(text, "dwarf", 1, STACK_SIZE_MAX, &stored)) {
		info->call_graph = CALL_GRAPH_DWARF;
		info->stack_size = (uint32_t)ROUND_UP(stored, 8);
		info->regs_mask = decoder__regs_mask();
	} else if (!strcmp(text, "fp") || !strcmp(text, "none")) {
		info->call_graph = *text == 'n' ? CALL_GRAPH_NONE : CALL_GRAPH_FP;
	} else {
		return -EINVAL;
	}
	return 0;
}

static const struct option_spec sampling_specs[] = {
	{'F', "freq", "HZ", "samples a second: 997 by default, 0 for none, or max",
	 record_options__take_frequency, FIELD(config.capture.info.frequency), .max = INT32_MAX,
	 OPTION_GIVEN(struct record_options, frequency_given),
	 .manual =
		 "max is the kernel's limit. If that is below 997, it is the default. An idle CPU gives no samples, except while it serves an interrupt or a softirq."},
	{'c', "count", "COUNT", "take one sample every COUNT events, instead of -F", option__number,
	 FIELD(config.capture.info.period), .min = 1, .max = INT64_MAX,
	 .manual = "A clock event counts nanoseconds."},
	{'e', "event", "EVENT,...", "what to sample: cpu-clock (default), cycles, page-faults, ...",
	 take_events, FIELD(config.capture.info),
	 .choices =
		 "cpu-clock|task-clock|page-faults|context-switches|cpu-migrations|cycles|instructions|cache-misses|branch-misses",
	 .expected =
		 "perf's generic events, such as cpu-clock, cycles or page-faults, with no modifier but :u or :k",
	 .manual =
		 "The names are those of perf's generic events. Add :u to sample only user space, or :k for only the kernel. To record several, repeat the option or give a list."},
	{0, "off-cpu", NULL, "also record where threads wait, as the event offcpu-time",
	 option__set, FIELD(off_cpu),
	 .manual =
		 "Each thread's time off the CPU is sampled at the same rate as its time on it. Threads that never wake are included, and time spent blocked is told from time spent waiting for a CPU."},
	HEAP_OPTION(0),
};
const struct option_group sampling_options = OPTION_GROUP("Sampling", sampling_specs);

#define NO_LANGUAGE_OPTION(constant, key, title, ...)                                     \
	{0,	      "no-" #key,                                                         \
	 NULL,	      "leave out " title "'s frames, which auto adds to the native ones", \
	 option__set, FIELD(config.capture.info.no_language[LANGUAGE_##constant])},

static const struct option_spec stack_specs[] = {
	{'C', "cpu", "CPU,...", "sample only these CPUs, such as 0,2-3", take_cpus,
	 FIELD(config.capture.cpus), .expected = "CPUs such as 1 or 0,2-3",
	 .manual = "Without -p, -t or -G, this implies -a."},
	{'D', "delay", "MS", "wait this many milliseconds before sampling", take_delay,
	 FIELD(config.capture.delay_ns), .max = INT32_MAX, .expected = "milliseconds, such as 500"},
	{'g', NULL, NULL, "the same as --call-graph auto", take_call_graph,
	 FIELD(config.capture.info)},
	{0, "call-graph", "HOW",
	 "how to take stacks: auto[,BYTES] (default), fp, dwarf[,BYTES], none", take_call_graph,
	 FIELD(config.capture.info), .choices = "auto|fp|dwarf|none",
	 .expected = "auto, auto,BYTES from 4K to 2M, fp, none, dwarf, or dwarf,BYTES up to 65528",
	 .manual =
		 "auto unwinds up to BYTES (256K) of each stack while it records, so programs need no frame pointers and no stack contents are stored. fp follows frame pointers in the kernel. dwarf stores the registers and BYTES (8192) of stack in each sample, for the reader to unwind."},
	{0, "max-stack", "FRAMES", "the most user frames that auto unwinds: 1024 by default",
	 option__number, FIELD(config.capture.info.unwind_depth), .min = 1,
	 .max = UNWIND_DEPTH_MAX},
	FOR_EACH_LANGUAGE(NO_LANGUAGE_OPTION) /* one for each */
};
const struct option_group stack_options = OPTION_GROUP(NULL, stack_specs);

static bool has_unit(const char *text)
{
	return text[strspn(text, "0123456789.")] != '\0';
}

/* As in perf, 10M is a size and 10m a time. A bare number could be either. */
static int take_switch(void *field, const char *text, const struct option_spec *spec)
{
	struct destination_config *destination = field;

	destination->switches = true;
	destination->switch_ns = destination->switch_bytes = 0;
	if (!strcmp(text, "signal"))
		return 0;
	if (has_unit(text) && !parse__seconds(text, &destination->switch_ns))
		parse__size(text, &destination->switch_bytes);
	return destination->switch_ns || destination->switch_bytes ? 0 : -EINVAL;
}

static int take_wait(void *field, const char *text, const struct option_spec *spec)
{
	int ret = option__seconds(field, text, spec);

	if (!ret && !has_unit(text))
		*(uint64_t *)field = MAX(*(uint64_t *)field / (NS_PER_SEC / NS_PER_MS), 1);
	return ret;
}

int record_options__take_ready_fd(void *field, const char *text, const struct option_spec *spec)
{
	int mode = option__number(field, text, spec) ? -1 : fcntl(*(int *)field, F_GETFL);

	return mode < 0 || (mode & O_ACCMODE) == O_RDONLY ? -EINVAL : 0;
}

static const struct option_spec output_specs[] = {
	{'o', "output", "FILE", "where to write: perf.data, or stdout (-) if that is a pipe",
	 option__path, FIELD(config.destination.path),
	 .manual =
		 "With --switch-output or --keep-last the default is always perf.data. The file has mode 0600, and an old one is kept as FILE.old."},
	{0, "format", "FORMAT", "what to write: perf (default), text or json", option__choice,
	 FIELD(config.destination.format), .choices = "perf|text|json",
	 .manual =
		 "The last two have one event on each line, and go to standard output by default."},
	{'d', "data", NULL, "record every mapping, not only the executable ones", option__set,
	 FIELD(config.capture.info.data_maps)},
	{0, "args", NULL, "record the command lines of COMMAND's processes", option__set,
	 FIELD(config.capture.arguments),
	 .manual =
		 "Arguments can hold secrets, so this works with no other target. Each line is cut at 4,000 bytes. Environments are never recorded."},
	{0, "all-cgroups", NULL, "record each sample's cgroup", option__set,
	 FIELD(config.capture.info.cgroups)},
	{0, "no-bpf-event", NULL, "leave out BPF and script names, which some readers refuse",
	 option__set, FIELD(config.capture.info.no_ksymbols)},
	{0, "switch-output", "WHEN", "start a new file at a size (100M), a time (15m) or a signal",
	 take_switch, FIELD(config.destination),
	 .expected = "a size such as 100M, a time such as 30s, 15m or 1h, or signal",
	 .manual =
		 "Each file can be read without the others. SIGUSR2 starts a new one too, at most once a second; with the word signal, only it does."},
	{0, "keep-last", "SECS", "keep this much of the past in memory; SIGUSR2 saves it",
	 option__seconds, FIELD(config.destination.keep_ns), .min = KEEP_MIN_NS, .max = KEEP_MAX_NS,
	 .expected = "seconds from 0.5 to 86400",
	 .manual =
		 "Nothing is written until SIGUSR2 comes, --dump-on-wait sees a wait, or the run ends. Each file holds up to half as much again, and is named as with --switch-output."},
	{0, "keep-size", "SIZE", "the most memory that --keep-last takes (256M)", option__size,
	 FIELD(config.destination.keep_bytes), .min = 1 << 20, .max = 1ULL << 40,
	 .expected = "a size of 1M or more",
	 .manual = "Past it, less time is kept, with a warning."},
	{0, "switch-max-files", "N", "keep only the last N of those files", option__number,
	 FIELD(config.destination.switch_keep), .min = 1, .max = INT32_MAX,
	 .manual = "The files of earlier runs are not counted, and stay."},
	{0, "dump-on-wait", "MS", "with --keep-last, a wait this long saves it too", take_wait,
	 FIELD(config.trigger.least_ns), .min = 1,
	 .expected = "milliseconds, such as 200, or a time such as 2s",
	 .manual =
		 "This implies --off-cpu. The file is written when the wait ends, and once before that if it lasts for half the time that is kept. Waits bring at most one file in that time; one that comes sooner is in the next."},
	{0, "focus", "REGEX", "only if a frame of the wait's stack matches, as in report",
	 option__pattern, FIELD(config.trigger.focus)},
	{0, "stats", "FILE", "write the counts, losses, repairs and times as JSON", option__path,
	 FIELD(stats_path)},
	{0, "ready-fd", "FD", "write a byte to FD and close it once nothing can be missed",
	 record_options__take_ready_fd, FIELD(config.ready_fd), .max = INT_MAX,
	 .expected = "a descriptor that is open for writing"},
	{'q', "quiet", NULL, "leave out the status line and the summary", option__set,
	 FIELD(quiet)},
};
const struct option_group record_output_options = OPTION_GROUP("Output", output_specs);

static const struct option_spec cache_specs[] = {
	{'N', "no-buildid-cache", NULL, "keep no copies of the binaries that samples hit",
	 option__clear, FIELD(config.collector.keep_copies)},
	{0, "buildid-dir", "DIR", "keep the copies here, not in ~/.debug", option__path,
	 FIELD(config.collector.cache_dir)},
	{0, "buildid-max-size", "SIZE", "the most that synthtrace's own copies may take",
	 option__size, FIELD(config.collector.cache_limit), .min = 1, .max = UINT64_MAX,
	 .expected = "a size such as 500M or 2G",
	 .manual = "The least recently used are removed first."},
};
const struct option_group cache_options = OPTION_GROUP("Copies of binaries", cache_specs);

static int print_version(void *field, const char *text, const struct option_spec *spec)
{
	puts("synthtrace " SYNTHTRACE_VERSION);
	return OPTIONS_ANSWERED;
}

static const struct option_spec tuning_specs[] = {
	{0, "buffer", "SIZE", "the size of each ring buffer, such as 64K or 8M", option__size,
	 FIELD(config.capture.ring_size), .min = 4096, .max = RING_SIZE_MAX,
	 .expected = "a size from 4K to 1G"},
	{0, "finish-timeout", "SECS", "how long to go on writing queued events at the end (1)",
	 option__seconds, FIELD(config.finish_timeout_ns),
	 .manual =
		 "The time starts after --duration or a signal. Events that are left count as lost."},
	{0, "seed", "SOURCE", "how to read the initial state: auto (default), proc or iter",
	 option__choice, FIELD(config.capture.seed), .choices = "auto|proc|iter",
	 .manual =
		 "proc reads /proc, iter uses BPF iterators, and auto takes the fastest that works."},
	{'j', "num-thread-synthesize", "N",
	 "threads that read it; by default one for each usable CPU", option__number,
	 FIELD(config.workers), .min = 1, .max = WORKERS_MAX},
	{0, "version", NULL, "print the version", .take = print_version},
};
const struct option_group tuning_options = OPTION_GROUP("Other options", tuning_specs);

static const struct option_spec kernel_specs[] = {
	{0, "hooks", "KIND", "which hooks to use: auto (default), exact or portable",
	 option__choice, OPTION_FIELD(struct capture_config, hooks),
	 .choices = "auto|exact|portable",
	 .manual =
		 "auto takes the best that work. The exact hooks need the mmap_lock tracepoints of Linux 5.15. The portable ones run at the return of every system call."},
	{0, "btf", "FILE", "the kernel's BTF, if /sys/kernel/btf has none", option__path,
	 OPTION_FIELD(struct capture_config, btf_path)},
	{'v', "verbose", NULL, "show libbpf's messages and the verifier's log", option__set,
	 OPTION_FIELD(struct capture_config, verbose)},
};
const struct option_group kernel_options = OPTION_GROUP(NULL, kernel_specs);

/* Some shells and ssh make their pipes of sockets. So does systemd, for its log. */
static bool stdout_is_pipe(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) &&
	       (S_ISFIFO(status.st_mode) ||
		(S_ISSOCK(status.st_mode) && !getenv("JOURNAL_STREAM")));
}

static int add_off_cpu_events(struct capture_config *capture)
{
	struct recording_info *info = &capture->info;

	if (!info->frequency)
		return message__usage(
			"'--off-cpu' takes samples, so it cannot be combined with -F 0");
	if (capture->cpus.count)
		return message__usage(
			"'--off-cpu' cannot be combined with -C: a waiting thread is on no CPU");
	if (!recording_info__add(info, KIND_WAIT) || !recording_info__add(info, KIND_WAKEUP))
		return message__usage("with --off-cpu, -e takes at most %d events",
				      SAMPLED_EVENTS_MAX - 2);
	return EXIT_SUCCESS;
}

static int complete_sampling(struct record_options *options)
{
	struct recording_config *config = &options->config;
	struct recording_info *info = &config->capture.info;
	int status;

	if (!info->event_count)
		info->events[info->event_count++] = GENERIC_EVENT_DEFAULT;
	info->max_stack = sampler__max_stack();
	if (config->capture.delay_ns && config->capture.delay_ns >= config->duration_ns)
		return message__usage(
			"'-D' leaves no time to sample: --duration includes the delay");
	if (options->off_cpu && add_off_cpu_events(&config->capture))
		return EXIT_USAGE;
	status = options->heap ? heap_options__complete(options) : EXIT_SUCCESS;
	if (status || !info->period)
		return status;
	if (options->frequency_given)
		return message__usage("'-c' cannot be combined with -F");
	for (uint32_t i = 0; i < recording_info__perf_events(info); i++) {
		bool clock = info->events[i].kind == KIND_CLOCK;
		uint32_t frequency =
			clock ? (uint32_t)(NS_PER_SEC / info->period) : UNKNOWN_FREQUENCY;

		if (clock && info->period < CLOCK_PERIOD_MIN)
			return message__usage(
				"'-c' counts nanoseconds for %s, and the kernel takes no fewer than %d",
				info->events[i].name, CLOCK_PERIOD_MIN);
		info->frequency = MAX(info->frequency, frequency);
	}
	return EXIT_SUCCESS;
}

/* As after 2>&1. A terminal is refused later, and /dev/null takes anything. */
static bool stderr_is_stdout(void)
{
	struct stat out, err;

	return !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &err) &&
	       !S_ISCHR(out.st_mode) && io__same_inode(&out, &err);
}

/* Our messages and the command's output go to stderr, and would corrupt perf.data there. */
static int choose_output(struct record_options *options)
{
	struct destination_config *destination = &options->config.destination;
	const char *path = destination->path;

	if (destination->format != FORMAT_PERF) {
		destination->path = path ?: "-";
	} else if (!path) {
		destination->path = stdout_is_pipe() && !destination_config__is_series(destination)
					    ? "-"
					    : "perf.data";
		if (*destination->path == '-' && stderr_is_stdout() &&
		    (options->command || !options->quiet)) {
			destination->path = "perf.data";
			message__print(
				"stdout and stderr are the same pipe (2>&1), where text would corrupt the recording; writing it to perf.data instead");
		}
	} else if ((!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) && stderr_is_stdout() &&
		   !options->quiet) {
		return message__usage(
			"stderr goes where '-o %s' does (2>&1), and its text would corrupt the recording; use -o FILE, or leave out 2>&1",
			path);
	}
	return EXIT_SUCCESS;
}

static int complete_targets(struct record_options *options)
{
	const struct targets_config *targets = &options->config.targets;
	bool by_id = targets->pids.count || targets->tids.count;

	/* As in perf, -C with no other target means all that runs on those CPUs. */
	if (options->config.capture.cpus.count && !by_id)
		options->config.targets.all = true;
	if (!targets->all && !by_id && !targets->cgroup && !targets->by_user && !options->command)
		return message__usage(
			"nothing to trace: give -a, -p PID, -t TID, -G CGROUP, -u USER or -- COMMAND; see --help");
	if (options->config.capture.arguments &&
	    (targets->all || by_id || targets->cgroup || targets->by_user))
		return message__usage(
			"'--args' works only with -- COMMAND and no other target, since the arguments of other processes can hold secrets");
	if (by_id && (targets->all || targets->cgroup))
		return message__usage("'%s' cannot be combined with -p or -t",
				      targets->all ? "-a" : "-G");
	if (targets->descendants && (!targets->pids.count || targets->tids.count))
		return message__usage("'--descendants' needs -p, and cannot be combined with -t");
	if (targets->by_user && (by_id || targets->cgroup))
		return message__usage("'-u' cannot be combined with -p, -t or -G");
	/* perf's way to trace a cgroup is -a -G, and it takes -a -u for a user. */
	options->config.targets.all &= !targets->cgroup && !targets->by_user;
	return EXIT_SUCCESS;
}

int record_options__complete_without_output(struct record_options *options)
{
	return complete_targets(options) ?: complete_sampling(options);
}

static int complete_series(struct record_options *options)
{
	struct destination_config *destination = &options->config.destination;
	const struct wait_trigger_config *trigger = &options->config.trigger;

	if (destination->switch_keep && !destination_config__is_series(destination))
		return message__usage("'--switch-max-files' needs --switch-output or --keep-last");
	if (destination->switches && destination->keep_ns)
		return message__usage("'--keep-last' cannot be combined with --switch-output");
	if (destination->keep_bytes && !destination->keep_ns)
		return message__usage("'--keep-size' needs --keep-last");
	if (trigger->least_ns && !destination->keep_ns)
		return message__usage("'--dump-on-wait' needs --keep-last");
	if (trigger->focus.count && !trigger->least_ns)
		return message__usage(
			"'--focus' needs --dump-on-wait; to filter samples, give it to report");
	options->off_cpu |= trigger->least_ns != 0;
	options->config.collector.follow_perf_maps |= trigger->focus.count != 0;
	destination->keep_bytes = destination->keep_bytes ?: DEFAULT_KEEP_BYTES;
	return EXIT_SUCCESS;
}

static int complete(struct record_options *options)
{
	struct destination_config *destination = &options->config.destination;
	int status = complete_targets(options) ?: complete_series(options);

	if (status)
		return status;
	/* perf finds a file's unwind tables through its data mappings. */
	if (options->config.capture.info.call_graph == CALL_GRAPH_DWARF)
		options->config.capture.info.data_maps = true;
	status = choose_output(options);
	if (status)
		return status;
	if (options->stats_path && !strcmp(options->stats_path, destination->path) &&
	    !starts_with(destination->path, "/dev/") && destination->format == FORMAT_PERF)
		return message__usage("--stats '%s' would overwrite the recording",
				      options->stats_path);
	return complete_sampling(options);
}

void record_options__init(struct record_options *options)
{
	struct recording_config *config = &options->config;

	*options = (struct record_options){0};
	config->workers = cpus__usable();
	config->duration_ns = DURATION_UNLIMITED;
	config->finish_timeout_ns = DEFAULT_FINISH_TIMEOUT_MS * NS_PER_MS;
	config->ready_fd = -1;
	config->collector.keep_copies = true;
	config->capture.info.frequency = DEFAULT_FREQUENCY;
	config->capture.info.call_graph = CALL_GRAPH_AUTO;
	config->capture.info.stack_size = STACK_COPY_DEFAULT;
	config->capture.info.unwind_depth = UNWIND_DEPTH_DEFAULT;
}

int record_options__parse(struct record_options *options, int argc, char **argv)
{
	int status;

	record_options__init(options);
	status = options__parse(&record_subcommand, options, argc, argv);
	if (status)
		return status;
	if (argc == 2 && !strcmp(argv[1], "help"))
		return help__print(&record_subcommand);
	/* A mistyped subcommand must not be run as a command, and as root at that. */
	if (optind == 1 && argc > 1)
		return message__usage(
			"unknown subcommand '%s'; to trace a command, put -- before it", argv[1]);
	if (optind < argc)
		options->command = argv + optind;
	return complete(options);
}

void record_options__release(struct record_options *options)
{
	frame_patterns__release(&options->config.trigger.focus);
	free(options->heap_library);
	free(options->config.capture.cpus.items);
	free(options->config.targets.pids.items);
	free(options->config.targets.tids.items);
}
