#include "capture/diagnose.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* Debian's and Ubuntu's kernels add a level at which even CAP_PERFMON is not enough. */
#define PARANOID_ADMIN_ONLY 3

__attribute__((format(printf, 3, 4))) static bool found(struct finding *finding, const char *cure,
							const char *cause, ...)
{
	va_list args;

	va_start(args, cause);
	vsnprintf(finding->cause, sizeof(finding->cause), cause, args);
	va_end(args);
	finding->cure = cure;
	return true;
}

static bool can_or_admin(const struct host *host, int capability)
{
	return host__can(host, capability) || host__can(host, CAP_SYS_ADMIN);
}

static bool is_privileged(const struct host *host)
{
	return !host->user_namespace && can_or_admin(host, CAP_BPF) &&
	       can_or_admin(host, CAP_PERFMON);
}

static bool is_too_paranoid(const struct host *host)
{
	return host->perf_refusal == -EACCES && host->paranoid >= PARANOID_ADMIN_ONLY &&
	       !host__can(host, CAP_SYS_ADMIN);
}

static bool find_capabilities(const struct host *host, struct finding *finding)
{
	bool bpf = can_or_admin(host, CAP_BPF), perfmon = can_or_admin(host, CAP_PERFMON);

	if (bpf && perfmon)
		return false;
	return found(finding, "run it with sudo, or: sudo setcap cap_bpf,cap_perfmon=ep PROGRAM",
		     "tracing needs CAP_BPF and CAP_PERFMON, and this process %s",
		     bpf ? "lacks CAP_PERFMON" : (perfmon ? "lacks CAP_BPF" : "has neither"));
}

static bool find_refusal(const char *call, int refusal, struct finding *finding)
{
	if (refusal == -ENOSYS)
		return found(finding, "allow it in the seccomp filter, or use a kernel that has it",
			     "there is no %s system call here", call);
	return refusal &&
	       found(finding, "allow it in the seccomp filter or the security module's policy",
		     "the %s system call is refused (%s)", call, strerror(-refusal));
}

static bool find_other_users(const struct host *host, struct finding *finding)
{
	if (host__can(host, CAP_SYS_PTRACE))
		return false;
	return found(finding, "add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
		     "/proc may refuse the maps and files of other users' processes");
}

static bool find_mapped_files(const struct host *host, struct finding *finding)
{
	bool links = can_or_admin(host, CAP_CHECKPOINT_RESTORE);
	bool files = host__can(host, CAP_DAC_READ_SEARCH) || host__can(host, CAP_DAC_OVERRIDE);

	if (!links)
		return found(finding,
			     files ? "add CAP_CHECKPOINT_RESTORE"
				   : "add CAP_CHECKPOINT_RESTORE and CAP_DAC_READ_SEARCH",
			     "a library that was deleted or replaced cannot be read");
	return !files && found(finding, "add CAP_DAC_READ_SEARCH",
			       "other users' private binaries cannot be read");
}

static bool find_kernel_addresses(const struct host *host, struct finding *finding)
{
	if (host->kernel_addresses)
		return false;
	if (host->kptr_restrict >= 2)
		return found(finding, "sudo sysctl kernel.kptr_restrict=1",
			     "kernel.kptr_restrict is %d, which hides the kernel's addresses",
			     host->kptr_restrict);
	if (!host__can(host, CAP_SYSLOG))
		return found(finding, "add CAP_SYSLOG",
			     "/proc/kallsyms hides the kernel's addresses from this process");
	return found(finding, "run it where /proc/kallsyms is not masked",
		     "/proc/kallsyms gives no addresses");
}

bool diagnose__find(const struct host *host, enum obstacle obstacle, struct finding *finding)
{
	switch (obstacle) {
	case OBSTACLE_USER_NAMESPACE:
		return host->user_namespace &&
		       found(finding, "run it on the host, or in a container that has none",
			     "CAP_BPF and CAP_PERFMON do not count inside a user namespace");
	case OBSTACLE_CAPABILITIES:
		return find_capabilities(host, finding);
	case OBSTACLE_BPF_REFUSED:
		return is_privileged(host) && find_refusal("bpf", host->bpf_refusal, finding);
	case OBSTACLE_LOCKDOWN:
		return host->lockdown &&
		       found(finding, "boot with lockdown=integrity",
			     "lockdown=confidentiality forbids BPF to read the kernel's memory");
	case OBSTACLE_OLD_KERNEL:
		return !host->ring_buffer && found(finding, "use Linux 5.10 or later",
						   "this kernel has no BPF ring buffer");
	case OBSTACLE_NO_BTF:
		return !host->btf && found(finding, "mount /sys, or give this kernel's: --btf FILE",
					   "there is no BTF at /sys/kernel/btf/vmlinux");
	case OBSTACLE_PARANOID:
		return is_too_paranoid(host) &&
		       found(finding, "sudo sysctl kernel.perf_event_paranoid=2, or use -F 0",
			     "kernel.perf_event_paranoid is %d, at which samples need CAP_SYS_ADMIN",
			     host->paranoid);
	case OBSTACLE_PERF_REFUSED:
		return is_privileged(host) && !is_too_paranoid(host) &&
		       find_refusal("perf_event_open", host->perf_refusal, finding);
	case OBSTACLE_MEMLOCK:
		return is_privileged(host) && !host->bpf_refusal &&
		       host->memlock != HOST_UNLIMITED &&
		       found(finding,
			     "raise it (ulimit -l), add CAP_SYS_RESOURCE, or lower --buffer",
			     "this kernel charges BPF to RLIMIT_MEMLOCK, which is %" PRIu64 " KiB",
			     host->memlock / 1024);
	case OBSTACLE_HIDEPID:
		return host->hidepid &&
		       found(finding, "add CAP_SYS_PTRACE, or join the mount's gid= group",
			     "/proc is mounted with hidepid, and hides other users' processes");
	case OBSTACLE_OTHER_USERS:
		return find_other_users(host, finding);
	case OBSTACLE_MAPPED_FILES:
		return find_mapped_files(host, finding);
	case OBSTACLE_KERNEL_ADDRESSES:
		return find_kernel_addresses(host, finding);
	case OBSTACLE_COUNT:
		break;
	}
	return false;
}

/* An obstacle that stands is not blamed for an error that it cannot cause. */
static bool can_cause(const struct host *host, enum obstacle obstacle, int code)
{
	bool denied = code == -EPERM || code == -EACCES;

	switch (obstacle) {
	case OBSTACLE_USER_NAMESPACE:
	case OBSTACLE_CAPABILITIES:
		return denied;
	case OBSTACLE_BPF_REFUSED:
		return code == host->bpf_refusal;
	case OBSTACLE_LOCKDOWN:
		return denied || code == -EINVAL;
	case OBSTACLE_OLD_KERNEL:
		return code == -EINVAL;
	case OBSTACLE_NO_BTF:
		return code == -ESRCH || code == -ENOENT;
	case OBSTACLE_PARANOID:
	case OBSTACLE_PERF_REFUSED:
		return code == host->perf_refusal;
	case OBSTACLE_MEMLOCK:
		return code == -EPERM;
	default:
		return false;
	}
}

int diagnose__explain(const struct host *host, int code, const char *step, struct error *err)
{
	struct finding finding;

	for (enum obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
		if (can_cause(host, obstacle, code) && diagnose__find(host, obstacle, &finding))
			return error__set(err, code, "%s; %s", finding.cause, finding.cure);
	return error__system(err, code, "%s", step);
}

int diagnose__start_failure(int code, const char *step, struct error *err)
{
	struct host host;

	host__probe(&host);
	return diagnose__explain(&host, code, step, err);
}

int diagnose__btf_file(const char *path, struct error *err)
{
	libbpf_print_fn_t print;
	struct btf *btf;

	if (access(path, R_OK))
		return error__system(err, -errno, "cannot read the BTF file '%s'", path);
	print = libbpf_set_print(NULL);
	btf = btf__parse(path, NULL);
	libbpf_set_print(print);
	if (!btf)
		return error__set(err, -EINVAL, "'%s' holds no BTF, neither raw nor as ELF", path);
	btf__free(btf);
	return 0;
}
