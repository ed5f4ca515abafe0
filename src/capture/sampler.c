#include "capture/sampler.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"
#include "capture/diagnose.h"

#define FOLLOW_NS (500 * NS_PER_MS)
#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

struct sampler {
	struct perf_event_attr attr;
	int program_fd;
	uint64_t followed;
	int cpu_count;
	struct counter {
		int fd;
		uint64_t time_enabled;
	} counters[];
};

/* -ENODEV for a CPU that is offline. */
static int open_counter(struct sampler *sampler, int cpu)
{
	struct counter *counter = &sampler->counters[cpu];
	int ret = 0;

	counter->time_enabled = 0;
	counter->fd = (int)syscall(SYS_perf_event_open, &sampler->attr, -1, cpu, -1,
				   PERF_FLAG_FD_CLOEXEC);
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

static void explain(const struct recording_info *info, int code, struct error *err)
{
	uint32_t most = sampler__max_frequency();

	if (code == -EINVAL && info->frequency > most)
		error__set(err, code,
			   "-F '%u' is above kernel.perf_event_max_sample_rate, which is %u",
			   info->frequency, most);
	else if (code == -ENOENT || code == -EOPNOTSUPP || code == -ENODEV || code == -EINVAL)
		error__set(
			err, code,
			"the event '%s' is not supported on this machine (virtual machines often have no hardware counters); cpu-clock works everywhere",
			info->event_name);
	else
		diagnose__start_failure(code, "cannot open the sampling event", err);
}

struct sampler *sampler__new(const struct recording_info *info, int program_fd, struct error *err)
{
	int cpus = MAX(libbpf_num_possible_cpus(), 1), opened = 0, ret = 0;
	struct sampler *sampler = calloc(1, sizeof(*sampler) + cpus * sizeof(struct counter));

	if (!sampler) {
		error__system(err, -ENOMEM, "cannot start sampling");
		return NULL;
	}
	sampler->attr = (struct perf_event_attr){
		.size = PERF_ATTR_SIZE_VER5,
		.type = info->event_type,
		.config = info->event_config,
		.sample_freq = info->frequency,
		.sample_type = PERF_SAMPLE_PERIOD,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.freq = 1,
		.disabled = 1,
		/* Hardware refuses this, and the program drops the idle task's samples anyway. */
		.exclude_idle = info->event_type == PERF_TYPE_SOFTWARE,
	};
	sampler->program_fd = program_fd;
	while (sampler->cpu_count < cpus && (!ret || ret == -ENODEV)) {
		ret = open_counter(sampler, sampler->cpu_count++);
		opened += !ret;
	}
	if (opened && (!ret || ret == -ENODEV))
		return sampler;
	explain(info, ret, err);
	sampler__free(sampler);
	return NULL;
}

void sampler__start(struct sampler *sampler)
{
	for (int cpu = 0; cpu < sampler->cpu_count; cpu++)
		if (sampler->counters[cpu].fd >= 0)
			ioctl(sampler->counters[cpu].fd, PERF_EVENT_IOC_ENABLE, 0);
	sampler->followed = clock__now();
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
	for (int cpu = 0; cpu < sampler->cpu_count; cpu++) {
		struct counter *counter = &sampler->counters[cpu];

		if (is_running(counter))
			continue;
		io__close(&counter->fd);
		if (!open_counter(sampler, cpu))
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void sampler__free(struct sampler *sampler)
{
	for (int cpu = 0; sampler && cpu < sampler->cpu_count; cpu++)
		io__close(&sampler->counters[cpu].fd);
	free(sampler);
}
