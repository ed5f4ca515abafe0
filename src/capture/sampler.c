#include "capture/sampler.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "bpf/messages.h"
#include "capture/diagnose.h"
#include "event/generic.h"

#define FOLLOW_NS (500 * NS_PER_MS)
#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
#define MAX_STACK_PATH "/proc/sys/kernel/perf_event_max_stack"

_Static_assert(SAMPLED_EVENTS_MAX == MAX_SAMPLED_EVENTS, "the programs know of as many events");

struct sampler {
	struct perf_event_attr attrs[SAMPLED_EVENTS_MAX];
	int program_fd;
	uint64_t followed;
	size_t count;
	struct counter {
		struct perf_event_attr *attr;
		int cpu, fd;
		uint64_t time_enabled;
	} counters[];
};

static int open_event(const struct perf_event_attr *attr, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* -ENODEV for a CPU that is offline. */
static int open_counter(const struct sampler *sampler, struct counter *counter)
{
	int ret = 0;

	counter->time_enabled = 0;
	counter->fd = open_event(counter->attr, counter->cpu);
	/* Some PMUs cannot tell a guest from its host. */
	if (counter->fd < 0 && errno == EINVAL && counter->attr->exclude_guest) {
		counter->attr->exclude_guest = 0;
		counter->fd = open_event(counter->attr, counter->cpu);
	}
	if (counter->fd < 0 || ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, sampler->program_fd)) {
		ret = -errno;
		io__close(&counter->fd);
	}
	return ret;
}

uint32_t sampler__max_frequency(void)
{
	return (uint32_t)io__read_number(MAX_RATE_PATH) ?: UINT32_MAX;
}

uint16_t sampler__max_stack(void)
{
	long depth = io__read_number(MAX_STACK_PATH);

	return depth > 0 ? (uint16_t)MIN(depth, MAX_FRAMES) : PERF_MAX_STACK_DEPTH;
}

static int explain(const struct capture_config *config, uint32_t index, int code, struct error *err)
{
	const struct recording_info *info = &config->info;
	uint32_t most = sampler__max_frequency();

	if (code == -EINVAL && !info->period && info->frequency > most)
		return error__set(err, code,
				  "-F '%u' is above kernel.perf_event_max_sample_rate, which is %u",
				  info->frequency, most);
	if (code == -ENODEV && config->cpus.count && info->events[index].type == PERF_TYPE_SOFTWARE)
		return error__set(err, code, "none of the CPUs given to -C is online");
	if (code == -ENOENT || code == -EOPNOTSUPP || code == -ENODEV || code == -EINVAL)
		return error__set(
			err, code,
			"the event '%s' is not supported on this machine (virtual machines often have no hardware counters); cpu-clock works everywhere",
			info->events[index].name);
	return diagnose__start_failure(code, "cannot open the sampling event", err);
}

static struct perf_event_attr make_attr(const struct capture_config *config, uint32_t index)
{
	const struct recording_info *info = &config->info;
	const struct sampled_event *event = &info->events[index];
	bool clock = event->kind == KIND_CLOCK;

	return (struct perf_event_attr){
		.size = PERF_ATTR_SIZE_VER5,
		.type = event->type,
		.config = event->config,
		.freq = !info->period,
		.sample_period = info->period ?: info->frequency,
		/* With a fixed period, this would make a software event sample every time. */
		.sample_type = info->period ? 0 : PERF_SAMPLE_PERIOD,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.disabled = 1,
		/*
		 * The program applies :k to a clock, or each tick in user space would seem skipped.
		 */
		.exclude_user = event->exclude_user && !clock,
		.exclude_kernel = event->exclude_kernel,
		.exclude_hv = event->exclude_user || event->exclude_kernel,
		/* Or the event would hold a counter that a KVM guest needs. */
		.exclude_guest = 1,
		/*
		 * Hardware refuses this. Under -a the program picks among the idle task's samples.
		 */
		.exclude_idle = clock && !config->trace_all,
		/*
		 * No ring is mapped, so the field is free to tell the program which event this is.
		 */
		.wakeup_events = index,
	};
}

/* Fails unless the event opens on some CPU, and on all that are online. */
static int add_event(struct sampler *sampler, const struct capture_config *config, uint32_t index,
		     int cpus)
{
	bool opened = false;

	sampler->attrs[index] = make_attr(config, index);
	for (int cpu = 0; cpu < cpus; cpu++) {
		struct counter *counter;
		int ret;

		if (config->cpus.count && !ids__contain(&config->cpus, (uint32_t)cpu))
			continue;
		counter = &sampler->counters[sampler->count++];
		*counter = (struct counter){.attr = &sampler->attrs[index], .cpu = cpu};
		ret = open_counter(sampler, counter);
		if (ret && ret != -ENODEV)
			return ret;
		opened |= !ret;
	}
	return opened ? 0 : -ENODEV;
}

struct sampler *sampler__new(const struct capture_config *config, int program_fd, struct error *err)
{
	int cpus = MAX(libbpf_num_possible_cpus(), 1);
	uint32_t last = config->cpus.count ? config->cpus.items[config->cpus.count - 1] : 0;
	size_t most = (size_t)cpus * config->info.event_count;
	struct sampler *sampler;

	if (last >= (uint32_t)cpus) {
		error__set(err, -ENODEV, "-C names CPU %u, but this machine has CPUs 0 to %d", last,
			   cpus - 1);
		return NULL;
	}
	sampler = calloc(1, sizeof(*sampler) + most * sizeof(struct counter));
	if (!sampler) {
		error__system(err, -ENOMEM, "cannot start sampling");
		return NULL;
	}
	sampler->program_fd = program_fd;
	for (uint32_t index = 0; index < recording_info__perf_events(&config->info); index++) {
		int ret = add_event(sampler, config, index, cpus);

		if (ret) {
			explain(config, index, ret, err);
			sampler__free(sampler);
			return NULL;
		}
	}
	return sampler;
}

void sampler__start(struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->count; i++)
		if (sampler->counters[i].fd >= 0)
			ioctl(sampler->counters[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	sampler->followed = clock__now();
}

int sampler__change_program(struct sampler *sampler, int program_fd)
{
	sampler->program_fd = program_fd;
	for (size_t i = 0; i < sampler->count; i++) {
		struct counter *old = &sampler->counters[i], counter = *old;
		int ret = old->fd < 0 ? -ENODEV : open_counter(sampler, &counter);

		if (ret == -ENODEV)
			continue;
		if (ret)
			return ret;
		ioctl(old->fd, PERF_EVENT_IOC_DISABLE, 0);
		if (sampler->followed)
			ioctl(counter.fd, PERF_EVENT_IOC_ENABLE, 0);
		close(old->fd);
		*old = counter;
	}
	return 0;
}

/* An event dies with its CPU, and stays dead when the CPU returns. Its clock then stands still. */
static bool is_running(struct counter *counter)
{
	struct {
		uint64_t value, time_enabled;
	} now;

	if (counter->fd < 0 || read(counter->fd, &now, sizeof(now)) != sizeof(now) ||
	    now.time_enabled == counter->time_enabled)
		return false;
	counter->time_enabled = now.time_enabled;
	return true;
}

void sampler__follow_cpus(struct sampler *sampler)
{
	uint64_t now = clock__now();

	if (!sampler->followed || now - sampler->followed < FOLLOW_NS)
		return;
	sampler->followed = now;
	for (size_t i = 0; i < sampler->count; i++) {
		struct counter *counter = &sampler->counters[i];

		if (is_running(counter))
			continue;
		io__close(&counter->fd);
		if (!open_counter(sampler, counter))
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void sampler__free(struct sampler *sampler)
{
	for (size_t i = 0; sampler && i < sampler->count; i++)
		io__close(&sampler->counters[i].fd);
	free(sampler);
}
