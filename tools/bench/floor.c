/*
 * What the kernel itself charges for a job, measured with BPF programs that do nothing.
 *
 * `floor walk` visits every task and mapping in this PID namespace, and prints "SECONDS 0".
 * `floor hook COMMAND...` runs it with a program on mmap_lock_released.
 *
 * Exits with 77 if this kernel lacks the iterators or the tracepoint.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

static int need(int result, const char *what)
{
	if (result < 0)
		errx(77, "%s: %s", what, strerror(-result));
	return result;
}

static int load_nothing(enum bpf_prog_type type, const struct bpf_prog_load_opts *options)
{
	const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
					   {.code = BPF_JMP | BPF_EXIT}};

	return need(bpf_prog_load(type, "floor", "GPL", nothing, ARRAY_SIZE(nothing), options),
		    "load");
}

static uint64_t time_iterator(const char *name)
{
	const struct bpf_prog_load_opts options = {
		.sz = sizeof(options),
		.expected_attach_type = BPF_TRACE_ITER,
		.attach_btf_id = need(libbpf_find_vmlinux_btf_id(name, BPF_TRACE_ITER), name),
	};
	int program = load_nothing(BPF_PROG_TYPE_TRACING, &options);
	int link = need(bpf_link_create(program, 0, BPF_TRACE_ITER, NULL), name);
	int iterator = need(bpf_iter_create(link), name);
	uint64_t began = clock__now();
	char byte;

	while (read(iterator, &byte, 1) < 0)
		if (errno != EAGAIN)
			err(1, "%s", name);
	return clock__now() - began;
}

int main(int argc, char **argv)
{
	int link;

	if (argc == 2 && !strcmp(argv[1], "walk")) {
		uint64_t time = time_iterator("task") + time_iterator("task_vma");

		printf("%.9f 0\n", (double)time / NS_PER_SEC);
		return 0;
	}
	if (argc < 3 || strcmp(argv[1], "hook"))
		errx(2, "usage: floor walk | floor hook COMMAND...");
	link = bpf_raw_tracepoint_open("mmap_lock_released",
				       load_nothing(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL));
	fcntl(need(link, "mmap_lock_released"), F_SETFD, 0);
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
