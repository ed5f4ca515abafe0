/* What this kernel, its settings and our privileges allow: the facts behind a diagnosis. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <linux/capability.h>

#define HOST_UNLIMITED UINT64_MAX

struct host {
	uint64_t capabilities; /* the effective set, a bit for each */
	uint64_t memlock; /* bytes of RLIMIT_MEMLOCK, if this kernel charges BPF against it */
	int paranoid; /* kernel.perf_event_paranoid */
	int kptr_restrict;
	bool user_namespace; /* not the initial one, where alone capabilities count for BPF */
	bool lockdown; /* at the level that forbids reading kernel memory */
	bool hidepid; /* /proc hides other users' processes from us */
	bool btf; /* the kernel describes its own types */
	bool ring_buffer;
	bool kernel_addresses; /* /proc/kallsyms shows them to us */
	int bpf_refusal; /* the negative errno with which bpf() fails whatever it is asked, or 0 */
	int perf_refusal; /* that of the most modest perf_event_open(), or 0 */
};

/* Cannot fail: what cannot be read counts as no obstacle. */
void host__probe(struct host *host);

/* ->hidepid alone. */
bool host__hides_processes(void);

/* Whether the processor's own counters can be sampled. A hypervisor may be slow to say. */
bool host__has_counters(void);

static inline bool host__can(const struct host *host, int capability)
{
	return host->capabilities >> capability & 1;
}
