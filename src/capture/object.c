#include "capture/object.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"
#include "bpf/messages.h"
#include "capture/kernel_types.h"
#include "capture/parallel_load.h"
#include "synthtrace.skel.h"
#include "kernel_iterator.skel.h"
#include "runtimes.skel.h"

_Static_assert(offsetof(struct runtimes_bpf__rodata, settings) ==
			       offsetof(struct synthtrace_bpf__rodata, settings) &&
		       sizeof(struct runtimes_bpf__bss) == sizeof(struct synthtrace_bpf__bss),
	       "the hooks of runtimes must leave the globals where they are");

struct loading {
	const struct capture_config *config;
	enum object_kind kind;
	configure_fn configure;
	void *context;
	struct synthtrace_bpf *skel;
	struct parallel_load *loads;
	struct kernel_types *types;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	return level == LIBBPF_DEBUG ? 0 : vdprintf(STDERR_FILENO, format, args);
}

void object__set_verbose(bool verbose)
{
	libbpf_set_print(verbose ? print_libbpf : NULL);
}

/* Every object has the maps, programs and globals of the plain one, so its skeleton fits all. */
static int open_object(struct loading *loading, const char *btf_path)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = btf_path);
	struct bpf_object_skeleton *skeleton;
	int ret;

	synthtrace_bpf__destroy(loading->skel);
	loading->skel = calloc(1, sizeof(*loading->skel));
	ret = loading->skel ? synthtrace_bpf__create_skeleton(loading->skel) : -ENOMEM;
	if (ret)
		return ret;
	skeleton = loading->skel->skeleton;
	if (loading->kind == OBJECT_KERNEL_ITERATOR)
		skeleton->data = (void *)kernel_iterator_bpf__elf_bytes(&skeleton->data_sz);
	if (loading->kind == OBJECT_RUNTIMES)
		skeleton->data = (void *)runtimes_bpf__elf_bytes(&skeleton->data_sz);
	ret = bpf_object__open_skeleton(skeleton, &options);
	return ret ?: loading->configure(loading->skel, loading->context);
}

/* With -v, libbpf shows the verifier's words. Calls of kernel functions need its descriptors. */
static int defer(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	const struct loading *loading = (const struct loading *)cookie;

	if (loading->config->verbose || loading->kind == OBJECT_KERNEL_ITERATOR)
		return 0;
	return parallel_load__defer(loading->loads, program, options);
}

/*
 * libbpf would read all of the kernel's BTF only to find an iterator's function. It does not for a
 * program that is to attach to another program, so ours claim that until the moment of loading.
 */
static int claim_other_target(struct bpf_program *program, long cookie)
{
	return bpf_program__set_attach_target(program, INT32_MAX, NULL);
}

static int aim_iterator(struct bpf_program *program, struct bpf_prog_load_opts *options,
			long cookie)
{
	char function[64];

	snprintf(function, sizeof(function), "bpf_iter_%s",
		 strchr(bpf_program__section_name(program), '/') + 1);
	options->attach_prog_fd = 0;
	options->attach_btf_id =
		kernel_types__function(((const struct loading *)cookie)->types, function);
	return options->attach_btf_id ? defer(program, options, cookie) : -ESRCH;
}

/* 1 if the extract could not be made. */
static int load_with_extract(struct loading *loading, int fd)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, iterators, .cookie = (long)loading,
		    .prog_setup_fn = claim_other_target, .prog_prepare_load_fn = aim_iterator);
	int handler, ret;
	char path[32];

	handler = libbpf_register_prog_handler("iter+", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER,
					       &iterators);
	if (handler < 0)
		return 1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	ret = open_object(loading, path);
	/* A program with file capabilities may not open its own descriptors by name. */
	if (!ret &&
	    (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) ||
	     kernel_types__extract(loading->types, bpf_object__btf(loading->skel->obj), fd)))
		ret = 1;
	ret = ret ?: synthtrace_bpf__load(loading->skel);
	libbpf_unregister_prog_handler(handler);
	return ret;
}

static int load(struct loading *loading)
{
	const char *btf_path = loading->config->btf_path;
	int fd, ret;

	loading->types = btf_path ? NULL : kernel_types__open();
	fd = loading->types ? memfd_create("btf", MFD_CLOEXEC) : -1;
	ret = fd >= 0 ? load_with_extract(loading, fd) : 1;
	io__close(&fd);
	kernel_types__free(loading->types);
	if (ret > 0)
		ret = open_object(loading, btf_path) ?: synthtrace_bpf__load(loading->skel);
	return ret;
}

int object__load(const struct capture_config *config, enum object_kind kind, configure_fn configure,
		 void *context, struct synthtrace_bpf **skel, struct parallel_load *loads)
{
	struct loading loading = {config, kind, configure, context, .loads = loads};
	LIBBPF_OPTS(libbpf_prog_handler_opts, deferred, .cookie = (long)&loading,
		    .prog_prepare_load_fn = defer);
	int handlers[2], ret;

	/* libbpf before 1.3 corrupts its heap when its last handler goes, so this one stays. */
	if (libbpf_register_prog_handler("synthtrace", BPF_PROG_TYPE_UNSPEC, 0, NULL) < 0)
		return -ENOMEM;
	handlers[0] =
		libbpf_register_prog_handler("raw_tp+", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &deferred);
	handlers[1] =
		libbpf_register_prog_handler("perf_event", BPF_PROG_TYPE_PERF_EVENT, 0, &deferred);
	ret = load(&loading) ?: parallel_load__run(loads);
	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
		if (handlers[i] >= 0)
			libbpf_unregister_prog_handler(handlers[i]);
	*skel = loading.skel;
	return ret;
}
