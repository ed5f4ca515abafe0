#include "formats/perfdata/describe.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "base/version.h"

/*
 * Readers take the leading numbers for perf's. Before 6.1, quipper would count every LOST record as
 * lost samples; before 3.17, hotspot would not trust the rounds.
 */
#define VERSION_TEXT "6.1.synthtrace-" SYNTHTRACE_VERSION

#define MARKER_CPUS_MAX 8000 /* more do not fit in one record */

/* The kernel's headers may know a shorter or a longer attr than the one we write. */
union attr {
	struct perf_event_attr fields;
	char bytes[PERFDATA_ATTR_SIZE];
};

struct cpu_names {
	char description[64];
	char id[64];
};

/* The sample_type is the layout that encode.c writes. */
static void fill_attr(struct perf_event_attr *attr, const struct recording_info *info,
		      uint32_t index)
{
	const struct sampled_event *event = &info->events[index];

	attr->type = event->type;
	attr->size = PERFDATA_ATTR_SIZE;
	attr->config = event->config;
	attr->exclude_user = event->exclude_user;
	attr->exclude_kernel = event->exclude_kernel;
	attr->exclude_hv = event->exclude_user || event->exclude_kernel;
	attr->freq = info->frequency && !info->period;
	/* Readers divide by it, also when there are no samples. */
	attr->sample_period = info->period ?: info->frequency ?: NS_PER_MS;
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			    PERF_SAMPLE_PERIOD | sample_kinds[event->kind].fields;
	if (perfdata__attr_id(info, index))
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	attr->sample_id_all = 1;
	/* As in perf's recordings, all but the samples belongs to the first event. */
	if (!index) {
		attr->task = attr->comm = attr->comm_exec = 1;
		attr->mmap = attr->mmap2 = attr->build_id = attr->ksymbol = 1;
		attr->mmap_data = info->data_maps;
		attr->cgroup = info->cgroups;
	}
	attr->exclude_guest = 1; /* or perf adds ":HG" to the event's name */
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	if (info->call_graph != CALL_GRAPH_NONE) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->sample_max_stack = info->max_stack;
	}
	if (info->call_graph == CALL_GRAPH_DWARF) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = info->regs_mask;
		attr->sample_stack_user = info->stack_size;
		attr->exclude_callchain_user = 1;
	}
	if (info->cgroups)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
}

static void append_u32(struct buffer *out, size_t value)
{
	uint32_t word = (uint32_t)value;

	buffer__append(out, &word, sizeof(word));
}

static void append_string(struct buffer *out, const char *text)
{
	size_t length = strlen(text);
	size_t padded = ROUND_UP(length + 1, 8);

	append_u32(out, padded);
	buffer__append(out, text, length);
	buffer__zeros(out, padded - length);
}

static void set_string(struct perfdata_container *container, enum perfdata_feature feature,
		       const char *text)
{
	append_string(perfdata_container__feature(container, feature), text);
}

/* In perf's spelling. Not from /proc/cpuinfo, which on some kernels interrupts every CPU. */
#ifdef __x86_64__
static void name_cpu(struct cpu_names *names)
{
	unsigned int vendor[4] = {0}, brand[13] = {0};
	unsigned int version = 0, family, model, unused;

	__cpuid(0, unused, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, version, unused, unused, unused);
	family = version >> 8 & 0xf;
	model = version >> 4 & 0xf;
	if (family == 0xf)
		family += version >> 20 & 0xff;
	if (family >= 6)
		model += (version >> 16 & 0xf) << 4;
	snprintf(names->id, sizeof(names->id), "%s,%u,%u,%u", (const char *)vendor, family, model,
		 version & 0xf);
	for (size_t i = 0; i < 3; i++)
		__cpuid(0x80000002 + i, brand[4 * i], brand[4 * i + 1], brand[4 * i + 2],
			brand[4 * i + 3]);
	snprintf(names->description, sizeof(names->description), "%s", (const char *)brand);
}
#else
static void name_cpu(struct cpu_names *names)
{
	int fd = open("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1",
		      O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && read(fd, names->id, sizeof(names->id) - 1) > 0)
		names->id[strcspn(names->id, "\n")] = '\0';
	io__close(&fd);
}
#endif

/* perf's conversion to JSON crashes if any of the strings is absent. */
static void describe_machine(struct perfdata_container *container)
{
	struct buffer *cpus = perfdata_container__feature(container, PERFDATA_FEATURE_NRCPUS);
	struct cpu_names cpu = {0};
	struct utsname system = {0};
	struct sysinfo memory = {0};
	uint64_t kilobytes;

	uname(&system);
	name_cpu(&cpu);
	set_string(container, PERFDATA_FEATURE_HOSTNAME, system.nodename);
	set_string(container, PERFDATA_FEATURE_OSRELEASE, system.release);
	set_string(container, PERFDATA_FEATURE_VERSION, VERSION_TEXT);
	set_string(container, PERFDATA_FEATURE_ARCH, system.machine);
	set_string(container, PERFDATA_FEATURE_CPUDESC, cpu.description);
	set_string(container, PERFDATA_FEATURE_CPUID, cpu.id);
	append_u32(cpus, (size_t)get_nprocs_conf());
	append_u32(cpus, (size_t)get_nprocs());

	sysinfo(&memory);
	kilobytes = (uint64_t)memory.totalram * memory.mem_unit / 1024;
	buffer__append(perfdata_container__feature(container, PERFDATA_FEATURE_TOTAL_MEM),
		       &kilobytes, sizeof(kilobytes));
}

static void describe_clock(struct perfdata_container *container)
{
	const uint64_t resolution = 1;
	const struct perfdata_clock_data clock = {
		.version = 1,
		.clockid = CLOCK_MONOTONIC,
		.wall_time = clock__read(CLOCK_REALTIME),
		.clock_time = clock__now(),
	};

	buffer__append(perfdata_container__feature(container, PERFDATA_FEATURE_CLOCKID),
		       &resolution, sizeof(resolution));
	buffer__append(perfdata_container__feature(container, PERFDATA_FEATURE_CLOCK_DATA), &clock,
		       sizeof(clock));
}

/*
 * `perf report --header-only` reads a pipe up to an end marker: the first feature that its own
 * version does not know. That is 32 throughout perf 6. perf 7 has a feature 32 and complains of an
 * empty one, so this one is valid, and lists no domains. The perf that comes with Linux before 5.13
 * refuses any number above 30, and needs no marker.
 */
static void mark_end_of_features(struct perfdata_container *container)
{
	struct utsname system = {0};
	struct buffer *marker;
	uint32_t online;

	if (container->features[PERFDATA_FEATURE_NRCPUS].failed)
		return;
	memcpy(&online, container->features[PERFDATA_FEATURE_NRCPUS].data + sizeof(online),
	       sizeof(online));
	uname(&system);
	if (strverscmp(system.release, "5.13") < 0 || online > MARKER_CPUS_MAX)
		return;
	marker = perfdata_container__feature(container, PERFDATA_FEATURE_CPU_DOMAIN_INFO);
	buffer__zeros(marker, 2 * sizeof(uint32_t));
	for (uint32_t cpu = 0; cpu < online; cpu++) {
		append_u32(marker, cpu);
		append_u32(marker, 0);
	}
}

static int describe_event(struct perfdata_container *container, const struct recording_info *info,
			  uint32_t index, struct error *err)
{
	struct buffer *events = perfdata_container__feature(container, PERFDATA_FEATURE_EVENT_DESC);
	uint64_t id = perfdata__attr_id(info, index);
	size_t id_count = id ? 1 : 0;
	union attr attr;

	memset(&attr, 0, sizeof(attr));
	fill_attr(&attr.fields, info, index);
	buffer__append(events, attr.bytes, sizeof(attr.bytes));
	append_u32(events, id_count);
	append_string(events, info->events[index].name);
	buffer__append(events, &id, id_count * sizeof(id));
	return perfdata_container__add_attr(container, attr.bytes, sizeof(attr.bytes), &id,
					    id_count, err);
}

/* There is no CMDLINE feature: a traced command's arguments can hold secrets. */
int perfdata__describe(struct perfdata_container *container, const struct recording_info *info,
		       struct error *err)
{
	struct buffer *events = perfdata_container__feature(container, PERFDATA_FEATURE_EVENT_DESC);
	int ret = 0;

	append_u32(events, info->event_count);
	append_u32(events, PERFDATA_ATTR_SIZE);
	for (uint32_t index = 0; index < info->event_count && !ret; index++)
		ret = describe_event(container, info, index, err);
	describe_machine(container);
	describe_clock(container);
	if (container->form == PERFDATA_PIPE)
		mark_end_of_features(container);
	return ret;
}
