/*
 * Linked into synthtrace-faults, by --wrap, so that the shipped program has no switch for tests.
 *
 *	SYNTHTRACE_HOOKS	the only kind of hooks that loads, such as kernel-iterator or proc
 *	SYNTHTRACE_DROP_HOOK	a tracepoint that gets no hook, such as sched_process_fork
 *	SYNTHTRACE_BREAK_WALKER	if set, the programs misread the kernel's tree of mappings
 *	SYNTHTRACE_HOLD_RUNTIMES	a path; the hooks of runtimes load once that exists
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/capture.h"
#include "capture/programs.h"

typeof(programs__load) __real_programs__load, __wrap_programs__load;
typeof(programs__load_runtimes) __real_programs__load_runtimes, __wrap_programs__load_runtimes;
typeof(btf__add_field) __real_btf__add_field, __wrap_btf__add_field;
typeof(bpf_raw_tracepoint_open) __real_bpf_raw_tracepoint_open, __wrap_bpf_raw_tracepoint_open;

int __wrap_programs__load(const struct capture_config *config, struct variant variant,
			  struct programs **programs)
{
	const char *wanted = getenv("SYNTHTRACE_HOOKS");

	if (!wanted || !strcmp(wanted, capture__hooks_name(variant.hooks)))
		return __real_programs__load(config, variant, programs);
	*programs = NULL;
	/* The kinds after the portable hooks are tried only once the tree has been misread. */
	return strcmp(wanted, capture__hooks_name(HOOKS_PORTABLE)) ? -EPROTO : -EOPNOTSUPP;
}

int __wrap_programs__load_runtimes(struct programs *programs, uint32_t wanted)
{
	const char *path = getenv("SYNTHTRACE_HOLD_RUNTIMES");

	while (path && access(path, F_OK))
		usleep(1000);
	return __real_programs__load_runtimes(programs, wanted);
}

/* Misplaces, in the extract of the kernel's BTF, a field that each kind of tree is walked by. */
int __wrap_btf__add_field(struct btf *btf, const char *name, int type, __u32 bit_offset,
			  __u32 bit_size)
{
	if (getenv("SYNTHTRACE_BREAK_WALKER") &&
	    (!strcmp(name, "pivot") || !strcmp(name, "vm_next")))
		bit_offset += 64;
	return __real_btf__add_field(btf, name, type, bit_offset, bit_size);
}

int __wrap_bpf_raw_tracepoint_open(const char *tracepoint, int program_fd)
{
	const char *dropped = getenv("SYNTHTRACE_DROP_HOOK");

	/* The caller needs a descriptor to close. */
	if (dropped && !strcmp(dropped, tracepoint))
		return dup(program_fd);
	return __real_bpf_raw_tracepoint_open(tracepoint, program_fd);
}
